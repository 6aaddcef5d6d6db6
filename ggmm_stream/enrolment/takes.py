"""The usable speech in one recording, and what to tell the user about it."""

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ggmm_stream.features.mfcc import TELEPHONE
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.segmenter import WINDOW_S, segments_of_blocks
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.features.vad import Vad
from ggmm_stream.speakers.record import MAX_SECONDS
from ggmm_stream.text import clock

CLEAN_DB = 25  # speech this far above the noise is called clean
NOISY_DB = 15
_CLIPPED_SHARE = 0.01  # of samples near the peak; natural speech has a few in a thousand


@dataclass(frozen=True, eq=False)
class Take:
    label: str  # how messages name it
    starts: dict[SegmentFeatures, float]  # each window that holds speech, and the second at which it starts
    shortened: bool = False

    @classmethod
    def of(cls, label: str, blocks: Iterable[np.ndarray], vad: Vad) -> "Take":
        """Keep the last windows of a 16 kHz recording that hold speech. Short pauses stay: they show the noise."""
        return cls.of_windows(label, map(vad.detect, segments_of_blocks(blocks)))

    @classmethod
    def of_windows(cls, label: str, windows: Iterable[SegmentFeatures | None]) -> "Take":
        heard = ((part, float(number * WINDOW_S)) for number, part in enumerate(windows) if part)
        kept = deque(heard, maxlen=(most := MAX_SECONDS // WINDOW_S) + 1)
        return cls(label, dict(list(kept)[-most:]), shortened=len(kept) > most)

    @property
    def parts(self) -> list[SegmentFeatures]:
        return list(self.starts)

    @property
    def seconds(self) -> float:
        """Of speech."""
        return sum(segment.active_s for segment in self._segments)

    @property
    def length(self) -> int:
        return sum(len(segment.samples) for segment in self._segments)

    @property
    def snr_db(self) -> float:
        return float(np.median([segment.snr_db(segment.band) for segment in self._segments]))

    @cached_property
    def samples(self) -> np.ndarray:
        """Without long pauses and other sounds."""
        return amplified(np.concatenate([segment.samples for segment in self._segments]))

    def ending(self, length: int) -> "Take":
        """Keep the last windows that fit in `length` samples, and at least one."""
        lengths = itertools.accumulate(len(segment.samples) for segment in reversed(self._segments))
        surplus = self.parts[: -max(sum(total <= length for total in lengths), 1)]
        return replace(self.without(surplus), shortened=True) if surplus else self

    def without(self, parts: Collection[SegmentFeatures]) -> "Take":
        return replace(self, starts={part: start for part, start in self.starts.items() if part not in parts})

    def where(self, parts: Collection[SegmentFeatures]) -> str:
        """Return the times at which some of its windows lie, such as "0:04 to 0:10"."""
        spans: list[list[float]] = []
        for start, end in ((s, s + part.segment.duration_s) for part, s in self.starts.items() if part in parts):
            if spans and start <= spans[-1][1] + WINDOW_S:
                spans[-1][1] = end
            else:
                spans.append([start, end])
        return " and ".join(f"{clock(start)} to {clock(end)}" for start, end in spans)

    def faults(self) -> list[str]:
        """Return each fault with its remedy, worded to follow the label."""
        if not self.starts:
            return ["no speech found, so it was left out"]
        narrowband = 2 * sum(segment.band is TELEPHONE for segment in self._segments) > len(self.starts)
        found = {
            "clipped; lower the input gain or step back from the microphone, and record again": _is_clipped(
                self.samples
            ),
            "noisy; move closer to the microphone or find a quieter moment, and record again": self.snr_db < NOISY_DB,
            "telephone quality; for use at a microphone, add a recording made at 16 kHz or more": narrowband,
        }
        return [fault for fault, present in found.items() if present]

    @property
    def _segments(self) -> list[Segment]:
        return [part.segment for part in self.starts]


def shared_out(takes: Sequence[Take], room: int) -> list[Take]:
    """Shorten the longest takes until all fit in `room` samples."""
    share = fair_share([take.length for take in takes], room)
    return [take.ending(share) for take in takes]


def fair_share(lengths: Sequence[int], room: int) -> int:
    """Return the greatest cap on each length that makes them all fit in `room`."""
    for done, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - done)
        if length > share:
            return share
        room -= length
    return max(lengths)


def amplified(samples: np.ndarray) -> np.ndarray:
    """Lift a quiet recording clear of 16-bit rounding, and a loud one back into range."""
    peak = np.abs(samples).max()
    return samples if 0.5 <= peak <= 1 else np.ldexp(samples, -int(np.frexp(peak)[1]))  # a power of two is exact


def _is_clipped(samples: np.ndarray) -> bool:
    """Look for a crowded peak at any level, since a recording may have been turned down after it clipped."""
    size = np.abs(samples)
    return bool(np.mean(size > 0.9 * np.quantile(size, 0.999)) > _CLIPPED_SHARE)
