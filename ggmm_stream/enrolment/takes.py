"""The usable speech in one recording, and what to tell the user about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.scoring.background import Model
from ggmm_stream.scoring.speech import find_speech
from ggmm_stream.speakers.record import MAX_SECONDS

CLEAN_DB = 25  # speech this far above the noise is called clean
NOISY_DB = 15
_CLIPPED_SHARE = 0.01  # of samples near the peak; natural speech has a few in a thousand


@dataclass(frozen=True)
class Take:
    label: str  # how messages name it
    samples: np.ndarray  # without long pauses and other sounds
    seconds: float  # of speech
    snr_db: float
    narrowband: bool
    clipped: bool
    shortened: bool = False

    @classmethod
    def of(cls, label: str, recording: np.ndarray, model: Model | None = None) -> "Take":
        speech = find_speech(recording, model)
        if not speech.seconds:
            return cls(label, recording[:0].copy(), 0.0, 0.0, narrowband=False, clipped=False)
        samples = _amplified(speech.samples)
        take = cls(label, samples, speech.seconds, speech.snr_db, speech.narrowband, _is_clipped(samples))
        return take.ending(MAX_SECONDS * RATE)

    def ending(self, length: int) -> "Take":
        """Keep the last `length` samples."""
        if length >= len(self.samples):
            return self
        seconds = self.seconds * length / len(self.samples)
        return replace(self, samples=self.samples[-length:].copy(), seconds=seconds, shortened=True)

    def faults(self) -> list[str]:
        """Return each fault with its remedy, worded to follow the label."""
        if not self.seconds:
            return ["no speech found, so it was left out"]
        found = {
            "clipped; lower the input gain or step back from the microphone, and record again": self.clipped,
            "noisy; move closer to the microphone or find a quieter moment, and record again": self.snr_db < NOISY_DB,
            "telephone quality; for use at a microphone, add a recording made at 16 kHz or more": self.narrowband,
        }
        return [fault for fault, present in found.items() if present]


def fair_share(lengths: Sequence[int], room: int) -> int:
    """Return the greatest cap on each length that makes them all fit in `room`."""
    for done, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - done)
        if length > share:
            return share
        room -= length
    return max(lengths)


def _amplified(samples: np.ndarray) -> np.ndarray:
    """Lift a quiet recording clear of 16-bit rounding. A power of two changes nothing else."""
    _, exponent = np.frexp(np.abs(samples).max())
    return np.ldexp(samples, max(-int(exponent), 0))


def _is_clipped(samples: np.ndarray) -> bool:
    """Look for a crowded peak at any level, since a recording may have been turned down after it clipped."""
    size = np.abs(samples)
    return bool(np.mean(size > 0.9 * np.quantile(size, 0.999)) > _CLIPPED_SHARE)
