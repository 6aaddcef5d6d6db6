"""Stands in for sounddevice: the cards in $CARDS, which take only 48 kHz stereo and overflow once."""

import json
import os
from types import SimpleNamespace

import numpy as np

CARDS = json.loads(os.environ["CARDS"])
default = SimpleNamespace(device=(CARDS.get("default", -1), -1))


class PortAudioError(Exception):
    pass


def query_devices():
    shape = {"max_input_channels": 2, "default_samplerate": 48_000.0}
    return [{"name": name, "index": index, **shape} for index, name in enumerate(CARDS["names"])]


class RawInputStream:
    def __init__(self, samplerate, blocksize, device, channels, dtype, latency):
        if CARDS.get("busy") or (samplerate, channels) != (48_000, 2):
            raise PortAudioError("Device unavailable" if CARDS.get("busy") else "Invalid sample rate", -9997)
        self.samplerate, self.blocksize, self.channels = samplerate, blocksize, channels

    def start(self):
        self._read = 0

    def read(self, frames):
        tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(self._read, self._read + frames) / self.samplerate)
        self._read += frames
        return np.column_stack([0 * tone, tone]).astype(np.float32).tobytes(), self._read == 2 * frames
