"""Capture through PulseAudio and PipeWire, both at 48 kHz, keeps its treble and keeps to its own microphone."""

from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from support.pipewire import PipeWire
from support.scenes import RATE, hiss
from support.virtual_mic import VirtualMic

from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.microphone import Microphone


class Pulse(VirtualMic):
    """With the methods of PipeWire."""

    def __init__(self):
        super().__init__(plugged=False)

    def plug(self, name, kind=None):
        super().plug(name, is_card=bool(kind))

    def play(self, samples, name):
        super().play(samples, wait=False, sink=name)


@pytest.fixture(params=[Pulse, PipeWire], ids=["PulseAudio", "PipeWire"])
def server(request, monkeypatch):
    with request.param() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def loud_blocks(microphone, count):
    with closing(microphone.blocks()) as blocks:
        return np.concatenate(
            list(islice((block for block in islice(blocks, 100) if block.std() > 0.01), 1, 1 + count))
        )


def test_the_treble_arrives_whole(server):
    server.plug("door")
    server.play(hiss(40, 0.1), "door")
    power = (abs(np.fft.rfft(loud_blocks(Microphone(), 8)[: 100 * 160].reshape(-1, 160) * np.hanning(160))) ** 2).mean(
        axis=0
    )
    assert 10 * np.log10(power[66:71].mean() / power[10:30].mean()) == pytest.approx(0, abs=1.5)  # 6.6 to 7 kHz


@pytest.mark.parametrize("spare", ["Audio/Sink", None], ids=["loudspeakers", "another microphone"])
def test_an_unplugged_microphone_is_replaced_by_nothing_else(server, spare):
    server.plug("door")
    microphone = Microphone()
    with closing(microphone.blocks()) as blocks:
        next(blocks)
        server.plug("spare", *[spare] * bool(spare))
        server.play(hiss(60, 0.1), "spare")
        server.unplug("door")
        with pytest.raises(GgmmError):
            for block in islice(blocks, 100):
                assert not block.any()
    with pytest.raises(GgmmError):
        next(microphone.blocks())
    server.plug("door")
    server.play(hiss(40, 0.03), "door")
    assert loud_blocks(microphone, 2).std() < 0.05


def test_with_only_loudspeakers_there_is_no_microphone(server):
    server.plug("speakers", "Audio/Sink")
    server.play(hiss(20, 0.1), "speakers")
    with pytest.raises(GgmmError, match="only the loudspeakers"):
        next(Microphone().blocks())


def test_pulse_source_chooses_the_microphone_on_either_server(server, monkeypatch):
    for name in ("hall", "door", "yard"):
        server.plug(name)
    server.play(hiss(40, 0.1), "door")
    monkeypatch.setenv("PULSE_SOURCE", "door.monitor" if isinstance(server, Pulse) else "door")
    assert len(loud_blocks(Microphone(), 4)) == pytest.approx(RATE, abs=RATE / 5)
