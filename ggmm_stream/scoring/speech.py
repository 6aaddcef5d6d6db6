"""Speech that is taken to be one person's: a turn so far, a single segment, or an enrolment."""

from collections.abc import Iterable
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ggmm_stream.extractors.base import Extractor
from ggmm_stream.features.mfcc import TELEPHONE, WIDE, Band
from ggmm_stream.features.ubm import SegmentFeatures


class Speech:
    """Segments whose statistics are added up."""

    def __init__(self, parts: Iterable[SegmentFeatures] = ()) -> None:
        self.parts = list(parts)
        self.seconds = sum(part.segment.active_s for part in self.parts)
        self.in_full = [part for part in self.parts if part.in_full]  # the parts that costly extractors hear
        self._embeddings: dict[Extractor, Any] = {}

    @cached_property
    def by_telephone(self) -> float:
        """The share of it that came over a line."""
        return sum(part.segment.band is TELEPHONE for part in self.parts) / len(self.parts)

    @property
    def band(self) -> Band:
        """The widest band that all of it fills."""
        return TELEPHONE if self.by_telephone else WIDE

    def noise(self, band: Band) -> np.ndarray:
        """Return the mean of the segments' `relative_noise`."""
        segments = (part.segment for part in self.parts)
        return reduce(add, (each.relative_noise(band) * (each.active_s / self.seconds) for each in segments))

    def embedding(self, extractor: Extractor) -> Any:
        if extractor not in self._embeddings:
            parts = self.in_full if extractor.is_costly else self.parts
            for part in parts:
                if extractor not in part.extracted:
                    part.extracted[extractor] = extractor.statistics(part)
            self._embeddings[extractor] = extractor.embedding(reduce(add, (p.extracted[extractor] for p in parts)))
        return self._embeddings[extractor]
