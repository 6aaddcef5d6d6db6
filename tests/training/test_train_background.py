import re
import shlex

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from support import pages, programs, voices
from support.command import ggmm
from support.scenes import RATE, decide, disguised, hiss, said

from ggmm_stream import Config, Gallery, GgmmError, Roster
from ggmm_stream.extractors.network import Network
from ggmm_stream.scoring.model_files import ModelFiles
from ggmm_stream.training.normalisation import fit_bar, tail_quantiles
from ggmm_stream.training.vad import fit_classifier


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "corpus"
    for voice in voices.VOICES:
        for number, speed in enumerate(np.geomspace(0.7, 1.4, 21)):
            (home := folder / "speakers" / f"{voice}{number}").mkdir(parents=True)
            soundfile.write(home / "a.wav", disguised(said(voice, number / 2, 18), speed)[: 11 * RATE], RATE)
    (folder / "noise").mkdir()
    soundfile.write(
        folder / "noise/knocks.wav", hiss(20, 0.2) * np.exp(-20 * (np.arange(20 * RATE) / RATE % 0.7)), RATE
    )
    return folder


@pytest.mark.timeout(900)
def test_the_cards_command_builds_a_seeded_model_that_works(corpus, gallery):
    command = [*shlex.split(pages.blocks("models/README.md", "Rebuild", "sh")[0])[1:], "--components", 8]
    ggmm(*command, "--only", "background", "--only", "adapted", cwd=corpus.parent)
    folder = corpus.parent / "models"
    roster = Roster(Gallery(gallery), Config(model=folder))
    for member in voices.MEMBERS:
        scores = decide(roster, said(member), scores=True)[-1].scores
        assert max(scores, key=scores.get) == member

    assert (folder / "network.safetensors").read_bytes() == ModelFiles().path("network").read_bytes()
    first = (folder / "background.safetensors").read_bytes()
    ggmm(*command, "--only", "background", cwd=corpus.parent)
    assert (folder / "background.safetensors").read_bytes() == first
    with pytest.raises(GgmmError, match=r"cannot read the model .*paper"):
        Roster(Gallery(gallery), Config(model=folder, method="paper"))


@pytest.mark.timeout(900)
def test_a_network_learns_from_a_teacher_and_a_stopped_run_resumes(corpus, tmp_path):
    programs.pytorch()
    rng, shapes = np.random.default_rng(0), [(5, 80, 96), (3, 96, 96), (3, 96, 96), (1, 96, 96), (1, 96, 128)]
    shapes += [(1, 256, 256), (1, 256, 256)]
    weights = {f"w{n}": rng.normal(0, (shape[0] * shape[1]) ** -0.5, shape) for n, shape in enumerate(shapes)}
    np.savez(tmp_path / "teacher.npz", **weights, **{f"b{n}": np.zeros(shape[2]) for n, shape in enumerate(shapes)})
    (tmp_path / "corpus").symlink_to(corpus)
    command = [*shlex.split(pages.blocks("models/README.md", "The network", "sh")[0])[1:], "--only", "network"]

    def train(n_examples):
        log = ggmm(*command, "--examples", n_examples, cwd=tmp_path).stderr
        return [(int(seen), float(loss)) for seen, loss in re.findall(r"(\d+) examples.*frames ([\d.]+)", log)]

    ((first, early),), ((second, later),) = train(1920), train(3840)
    assert (first, second) == (1920, 3840) and later < 0.95 * early
    assert train(3840) == []  # nothing is left to do
    assert np.isfinite(
        Network(ModelFiles(tmp_path / "models").read("network")["layers"])(np.ones((99, 64), "f4"))
    ).all()


def test_a_file_that_is_no_teacher_is_refused(corpus, tmp_path):
    programs.pytorch()
    teacher = corpus / "noise/knocks.wav"
    result = ggmm(
        "train-background", corpus, "--output", tmp_path, "--teacher", teacher, "--only", "network", check=False
    )
    assert (result.returncode, "is not a teacher" in result.stderr) == (1, True)


def test_a_small_corpus_is_refused(corpus, tmp_path):
    (tmp_path / "speakers").mkdir()
    (tmp_path / "speakers/one").symlink_to(corpus / "speakers/john0")
    result = ggmm("train-background", tmp_path, "--output", tmp_path / "model", check=False)
    assert result.returncode == 1
    assert "training needs 60 speakers" in result.stderr


def test_a_classifier_without_hidden_units_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    inputs = rng.normal(3, 2, (500, 3)).astype(np.float32)
    labels = inputs @ [1, -1, 0.2] + rng.logistic(size=500) > 0
    classifier = fit_classifier(inputs, labels, n_hidden=0, decay=0, rng=rng)
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(inputs, labels).decision_function(inputs)
    assert_allclose(classifier(inputs)[:, 0], expected, atol=0.05)


def test_the_bar_with_equal_costs_is_scikit_learns_quantile_regression():
    rng = np.random.default_rng(0)
    inputs = rng.normal(3, 2, (3000, 2))
    targets = inputs @ [0.02, -0.01] + rng.exponential(0.2 + 0.01 * inputs[:, 0])
    expected = QuantileRegressor(quantile=0.9, alpha=0).fit(inputs, targets)
    weights = fit_bar(np.c_[inputs, np.ones(3000)], targets, np.full(3000, 10))
    assert_allclose(weights, [*expected.coef_, expected.intercept_], atol=0.015)


def test_tail_quantiles_of_an_exponential_are_recovered():
    shares = np.array([0.2, 0.01, 0.0001])
    assert_allclose(
        tail_quantiles(np.random.default_rng(0).exponential(size=20_000), shares), -np.log(shares), rtol=0.06
    )
