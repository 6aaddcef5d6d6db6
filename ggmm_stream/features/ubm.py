"""The universal background model (UBM): one GG mixture for all voices, in each band."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ggmm_stream.features.mfcc import Band
from ggmm_stream.features.segment import Segment
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.statistics import Aligner, Statistics

SOFTNESS = 1.5  # neighbouring features are not independent, so plain responsibilities are too sure
REACH = 6.0  # nats below a frame's best component; those further off would get under 2% of its share


@dataclass(frozen=True, eq=False)
class Ubm:
    band: Band
    mixture: Mixture

    @cached_property
    def align(self) -> Aligner:
        """Shares frames out by the coarse spectrum, which says what is spoken; the fine one says more of who speaks."""
        return Aligner(self.mixture, 2 * self.band.n_coarse, SOFTNESS, REACH)


class SegmentFeatures:
    """A segment, and all that has been worked out from it. Each thing is worked out once, when it is first needed."""

    def __init__(self, segment: Segment, ubms: Mapping[Band, Ubm]) -> None:
        self.segment = segment
        self.in_full = False  # whether costly extractors may hear it too
        self.extracted: dict[object, Any] = {}  # each extractor's statistics
        self._ubms = ubms
        self._aligned: dict[Band, tuple[np.ndarray, Statistics]] = {}

    def aligned(self, band: Band) -> tuple[np.ndarray, Statistics]:
        """Return the MFCCs of the active frames, and their statistics against that band's UBM."""
        if band not in self._aligned:
            frames = self.segment.mfcc(band)
            self._aligned[band] = frames, self._ubms[band].align(frames)
        return self._aligned[band]
