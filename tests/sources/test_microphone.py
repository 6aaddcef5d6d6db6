"""Choosing and opening a device. PulseAudio refuses no format and never overflows, so a stand-in plays those cards."""

import json
import shutil
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from support.command import ggmm
from support.virtual_mic import VirtualMic

from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.base import InputState
from ggmm_stream.sources.microphone import Microphone
from ggmm_stream.sources.recorder import BLOCK_S


@pytest.fixture
def cards(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("stereo_card.py"), tmp_path / "sounddevice.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return lambda *names, **more: monkeypatch.setenv("CARDS", json.dumps({"names": names, **more}))


def record(microphone, count=1, **options):
    with closing(microphone.blocks(**options)) as blocks:
        return np.concatenate(list(islice(blocks, count)))


def test_a_card_that_offers_only_48_khz_stereo_is_converted_and_its_overflow_is_a_gap(cards):
    cards("USB Audio: - (hw:1,0)")
    gaps = []
    tone = record(Microphone(), 8, on_gap=lambda: gaps.append(True))[4000:20000]
    assert np.abs(np.fft.rfft(tone)).argmax() == 440
    assert tone.max() == pytest.approx(0.5, abs=0.01)  # it is on the right channel only
    assert gaps == [True]


def test_a_channel_can_be_chosen(cards):
    cards("USB Audio: - (hw:1,0)")
    assert [bool(record(Microphone("", channel)).any()) for channel in (1, 2)] == [False, True]
    with pytest.raises(GgmmError, match="has no channel 3, only 2"):
        record(Microphone("", 3))


def test_a_48_khz_card_fills_a_window_with_whole_blocks_so_that_no_decision_waits_for_the_next(cards):
    cards("USB Audio: - (hw:1,0)")
    input_state = InputState("mic")
    blocks = []
    input_state.up = lambda detail: (blocks.append(input_state.own_stream.take().samples), input_state.stopping.set())
    Microphone().capture(input_state)
    assert list(map(len, blocks)) == [BLOCK_S * 48_000]


def test_capture_returns_to_the_same_device_and_to_no_other(cards):
    cards("Door (hw:1,0)", "Door lobby (hw:2,0)", default=0)
    microphone = Microphone()
    record(microphone)
    cards("Door lobby (hw:2,0)", default=0)
    with pytest.raises(GgmmError, match="no microphone matches 'Door'"):
        record(microphone)
    cards("Door lobby (hw:2,0)", "Door (hw:3,0)", default=0)
    record(microphone)
    assert microphone.device == "Door"


def test_a_choice_that_is_unclear_or_busy_is_explained(cards):
    cards("USB (hw:1,0)", "USB (hw:2,0)")
    for wanted in ("", "usb"):
        with pytest.raises(GgmmError, match=r"name one of 'USB \(hw:1,0\)', 'USB \(hw:2,0\)'"):
            record(Microphone(wanted))
    assert len(record(Microphone("hw:2")))
    cards("USB (hw:1,0)", busy=True)
    with pytest.raises(GgmmError, match="is it busy"):
        record(Microphone())


@pytest.mark.parametrize(
    ("driver", "message"), [("raise OSError", "libportaudio2"), ("import os; os._exit(139)", "driver crashed")]
)
def test_a_missing_or_crashing_driver_is_an_error_like_any_other(cards, tmp_path, driver, message):
    (tmp_path / "sounddevice.py").write_text(driver)
    with pytest.raises(GgmmError, match=message):
        record(Microphone())


def test_the_only_microphone_is_used_though_it_is_not_the_default(monkeypatch):
    with VirtualMic() as mic:
        for name, value in mic.env.items():
            monkeypatch.setenv(name, value)
        assert "(default)" in next(line for line in ggmm("devices").stdout.splitlines() if "mic:default" in line)
        (mic.home / "alsa.conf").write_text("pcm.default { type hw card 31 }\npcm.door { type pulse }\n")
        monkeypatch.setenv("ALSA_CONFIG_PATH", str(mic.home / "alsa.conf"))
        microphone = Microphone()
        assert len(record(microphone, rate=None)) == BLOCK_S * 48_000
        assert microphone.device == "door"


def test_a_stereo_microphone_with_one_channel_inverted_is_heard(monkeypatch):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(60 * 16_000) / 16_000)
    with VirtualMic(channels=2) as mic:
        for name, value in mic.env.items():
            monkeypatch.setenv(name, value)
        mic.play(np.column_stack([tone, -tone]), wait=False)
        with closing(Microphone().blocks()) as blocks:
            assert any(block.max() > 0.45 for block in islice(blocks, 50))
