"""No cache and no calibration outlives the code or the model that made it."""

import shutil

import numpy as np
import pytest
import safetensors.numpy
from support.scenes import decide, named, said

from ggmm_stream import Config, Gallery, GgmmError, Roster
from ggmm_stream.extractors import supervector
from ggmm_stream.packing import pack, unpack
from ggmm_stream.scoring.model import Model
from ggmm_stream.scoring.model_files import SHIPPED, ModelFiles


@pytest.fixture
def files(tmp_path):
    return ModelFiles(shutil.copytree(SHIPPED, tmp_path / "model"))


@pytest.mark.parametrize(
    "constant",
    [
        "features.mel.PRE_EMPHASIS",
        "features.mfcc.FLOOR",
        "features.ubm.SOFTNESS",
        "extractors.supervector.RELEVANCE",
        "extractors.network.WEIGHT",
        "extractors.second_opinion.WEIGHT",
    ],
)
def test_code_with_another_constant_refuses_the_model_and_names_it(monkeypatch, constant):
    monkeypatch.setattr(f"ggmm_stream.{constant}", 0.123)
    with pytest.raises(GgmmError, match=f"calibrated with another {constant}; run train-background"):
        Model(None, "adapted", None)


def test_a_new_constant_makes_every_cache_stale(monkeypatch):
    before = Model(None, "adapted", None).tag
    monkeypatch.setattr(supervector, "NEW_WEIGHT", 2, raising=False)
    assert Model(None, "adapted", None).tag != before


def test_a_calibration_of_another_network_is_refused(files):
    network = files.read("network")
    network["wide"]["centre"] = network["wide"]["centre"] + 1
    files.write("network", network)
    with pytest.raises(GgmmError, match="another network; run train-background --only adapted"):
        Model(files.folder, "adapted", None)


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "damaged"), (safetensors.numpy.save({"version": np.array(99)}), "another release")]
)
def test_a_damaged_or_foreign_file_is_named(files, data, cause):
    files.path("network").write_bytes(data)
    with pytest.raises(GgmmError, match=f"network.safetensors .*{cause}"):
        Model(files.folder, "adapted", None)


def test_caches_are_rebuilt_for_another_model_and_nobody_enrols_again(gallery, files):
    Roster(Gallery(gallery))
    calibration = files.read("adapted")
    calibration["wide"]["calibration"]["change"] += 0.01
    files.write("adapted", calibration)
    built = []
    roster = Roster(Gallery(gallery), Config(model=files.folder), lambda done, total: built.append(done))
    assert built == [1, 2]
    assert named(decide(roster, said("john"))) == {"john"}


def test_packing_keeps_nested_maps_of_numbers_and_arrays():
    columns = np.arange(6, dtype=np.int8).reshape(2, 3).T
    tree = unpack(pack({"a.b": {"count": 3, "share": 0.1, "columns": columns}}))
    assert np.array_equal(tree["a.b"].pop("columns"), columns)
    assert tree == {"a.b": {"count": 3, "share": 0.1}}
