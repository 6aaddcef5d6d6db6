"""The usable speech in one recording, and what to tell the user about it."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.features.mfcc import TELEPHONE
from ggmm_stream.features.segmenter import WINDOW_S, segments_of_blocks
from ggmm_stream.features.vad import Vad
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
    def of(cls, label: str, blocks: Iterable[np.ndarray], vad: Vad) -> "Take":
        """Keep the last segments of a 16 kHz recording that hold speech. Short pauses stay: they show the noise."""
        heard = filter(vad.detect, segments_of_blocks(blocks))
        segments = deque(heard, maxlen=MAX_SECONDS // WINDOW_S + 2)  # a little too much, so that `ending` notices
        if not segments:
            return cls(label, np.empty(0, np.float32), 0.0, 0.0, narrowband=False, clipped=False)
        samples = _amplified(np.concatenate([segment.samples for segment in segments]))
        seconds = sum(segment.active_s for segment in segments)
        snr_db = float(np.median([segment.snr_db(segment.band) for segment in segments]))
        narrowband = 2 * sum(segment.band is TELEPHONE for segment in segments) > len(segments)
        return cls(label, samples, seconds, snr_db, narrowband, _is_clipped(samples)).ending(MAX_SECONDS * RATE)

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
    """Lift a quiet recording clear of 16-bit rounding, and a loud one back into range."""
    peak = np.abs(samples).max()
    return samples if 0.5 <= peak <= 1 else np.ldexp(samples, -int(np.frexp(peak)[1]))  # a power of two is exact


def _is_clipped(samples: np.ndarray) -> bool:
    """Look for a crowded peak at any level, since a recording may have been turned down after it clipped."""
    size = np.abs(samples)
    return bool(np.mean(size > 0.9 * np.quantile(size, 0.999)) > _CLIPPED_SHARE)
