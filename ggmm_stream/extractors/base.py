"""What an extractor does. Nothing outside this folder depends on which ones there are, but for the model's list."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ggmm_stream.features.ubm import SegmentFeatures

Arrays = dict[str, Any]
Scorer = Callable[[Any], np.ndarray]  # from an embedding to a raw score for each speaker; larger is likelier


class Extractor(ABC):
    name: ClassVar[str]
    weight: ClassVar[float]  # of its raw score in a fusion
    channel_share: ClassVar[float] = 0.0  # of that score, which a shared room or microphone could have earned
    is_costly: ClassVar[bool] = False  # if so, it hears only the segments that are wanted in full

    @abstractmethod
    def statistics(self, features: SegmentFeatures) -> Any:
        """Return what one segment says of the voice, in a form that adds up with `+`."""

    @abstractmethod
    def embedding(self, statistics: Any) -> Any:
        """Turn the summed statistics of some speech into what is compared."""

    @abstractmethod
    def speaker_model(self, embedding: Any) -> Arrays:
        """Return what is cached of an enrolment."""

    @abstractmethod
    def recall(self, model: Arrays) -> Any:
        """Turn a speaker's model back into an embedding, so that it can be scored against other speakers."""

    @abstractmethod
    def scorer(self, models: Sequence[Arrays]) -> Scorer:
        """Return a function that scores against all of these speakers at once."""


class CosineExtractor(Extractor):
    """Its embeddings have length 1, so two stretches of speech can be compared without enrolling either."""

    @abstractmethod
    def cosine(self, a: Any, b: Any) -> float: ...

    def warning_signs(self, parts: Sequence[SegmentFeatures], embedding: Any) -> list[float]:
        """Return measures of an enrolment that tell whether a device, more than a voice, has shaped its embedding."""
        return []


def unit(vector: np.ndarray) -> np.ndarray:
    """Scale to length 1. Zeros stay zeros, which score 0 against everyone."""
    return vector / (np.sqrt(vector @ vector) + np.float32(1e-9))
