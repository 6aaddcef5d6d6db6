import shutil
import sys

import pytest
from support import pages, programs, voices
from support.command import ggmm, run
from support.scenes import by_phone, calibrated, decide, hiss, named, quiet, said

from ggmm_stream import Config, Gallery, Roster
from ggmm_stream.extractors.second_opinion import Embedder
from ggmm_stream.scoring.model_files import SHIPPED, ModelFiles


@pytest.fixture(scope="module")
def roster(enrolled_once, tmp_path_factory):
    gallery = shutil.copytree(enrolled_once, tmp_path_factory.mktemp("fused") / "gallery")
    return Roster(Gallery(gallery), Config(embedding_model=programs.embedder()))


@pytest.fixture
def questions(monkeypatch):
    asked, embed = [], Embedder.__call__
    monkeypatch.setattr(Embedder, "__call__", lambda self, *sound: asked.append(sound) or embed(self, *sound))
    return asked


def test_nobody_enrols_again_for_either_band(roster):
    for voice, expected in (("john", {"john"}), ("ljspeech", {"ljspeech"}), ("cori", set())):
        assert named(decide(roster, said(voice))) == expected
        assert named(decide(roster, by_phone(said(voice)), rate=8000)) == expected


def test_the_model_is_asked_only_while_there_is_speech_and_an_open_question(roster, questions):
    decide(roster, quiet(4), hiss(4, 0.05))
    assert not questions
    assert [decision.speaker for decision in decide(roster, said("john"))] == ["john"] * 5
    assert 1 <= len(questions) <= 2


def test_a_settled_answer_does_not_pass_to_a_stranger(roster):
    decisions = decide(roster, said("ljspeech", 0, 7), said("cori", 0, 9))
    assert named(decisions[:3]) == {"ljspeech"}
    assert not named(decisions[4:])


def test_the_model_is_recognised_by_its_output_and_not_by_its_bytes(gallery, tmp_path):
    another_export = tmp_path / "export.onnx"
    another_export.write_bytes(programs.embedder().read_bytes() + b"\x32\x04note")  # protobuf: a doc_string
    assert Roster(Gallery(tmp_path / "none"), Config(embedding_model=another_export)).model.is_calibrated


def test_another_model_names_nobody_until_it_is_calibrated(gallery, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    stored = ModelFiles(folder).read("second-opinion")
    stored["wide"]["signature"] = stored["wide"]["signature"][::-1].copy()  # calibrated for some other model
    ModelFiles(folder).write("second-opinion", stored)
    roster = Roster(Gallery(gallery), Config(model=folder, embedding_model=programs.embedder()))
    assert "calibrate" in roster.site("mic").fault
    assert {decision.reason for decision in decide(roster, said("john"))} == {"this input is not calibrated"}

    calibrated(roster, "mic", 0.0)
    assert not roster.site("mic").fault
    assert named(decide(roster, said("john"))) == {"john"}
    assert not named(decide(roster, said("john"), site="gate"))


@pytest.mark.parametrize(
    "content, cause", [(None, "there is no file"), (b"<html>", "is not a speaker-embedding model")]
)
def test_a_missing_or_wrong_file_is_one_clear_line(gallery, tmp_path, content, cause):
    if content:
        (tmp_path / "model.onnx").write_bytes(content)
    (tmp_path / "config.toml").write_text('embedding_model = "model.onnx"')
    result = ggmm(
        "--config", tmp_path / "config.toml", "run", "--gallery", gallery, "--input", voices.speech("john"), check=False
    )
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_the_documented_setting_works(gallery, tmp_path):
    (tmp_path / "config.toml").write_text(pages.block_with("docs/second-opinion.md", "embedding_model ="))
    (tmp_path / "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx").symlink_to(programs.embedder())
    result = ggmm("--config", tmp_path / "config.toml", "identify", "--gallery", gallery, voices.speech("john"))
    assert "identified john" in result.stdout


def test_without_the_setting_nothing_extra_is_imported(gallery):
    code = "import sys, ggmm_stream as g; g.Identifier(g.Gallery(sys.argv[1])); print('sherpa_onnx' in sys.modules)"
    assert run(sys.executable, "-c", code, gallery).stdout == "False\n"
