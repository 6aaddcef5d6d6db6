"""Speech that is taken to be one person's: a turn so far, a single segment, an utterance or an enrolment."""

from collections.abc import Iterable
from functools import cached_property, reduce
from operator import add
from typing import Any

from ggmm_stream.extractors.base import Extractor
from ggmm_stream.features.mfcc import TELEPHONE, WIDE, Band
from ggmm_stream.features.ubm import SegmentFeatures

MOST_IN_FULL = 30  # segments that a costly extractor hears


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

    def heard_in_full(self) -> "Speech":
        """Return the same speech, with costly extractors hearing it too."""
        for part in self.parts[:: -(-len(self.parts) // MOST_IN_FULL)]:
            part.in_full = True
        return Speech(self.parts)

    def embedding(self, extractor: Extractor) -> Any:
        if extractor not in self._embeddings:
            parts = self.in_full if extractor.is_costly else self.parts
            for part in parts:
                if extractor not in part.extracted:
                    part.extracted[extractor] = extractor.statistics(part)
            self._embeddings[extractor] = extractor.embedding(reduce(add, (p.extracted[extractor] for p in parts)))
        return self._embeddings[extractor]
