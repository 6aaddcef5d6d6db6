"""A list of extractors, scored together against all the speakers of one band."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ggmm_stream.extractors.base import Arrays, CosineExtractor, Extractor
from ggmm_stream.features.mfcc import Band
from ggmm_stream.scoring.speech import Speech

MOST_IN_FULL = 30  # segments of an enrolment that a costly extractor hears


class Column(IntEnum):
    """Of a trial: the raw score, and the conditions that move a stranger's."""

    SCORE = 0
    LOG_HEARD_S = 1
    LOG_ENROLLED_S = 2
    CONSISTENCY = 3  # how well the enrolment's halves agree: whatever marks both, a room too, raises it
    SHARED_NOISE = 4
    UNLIKE_NOISE = 5  # this and the next are signs that the speech was not heard where the speaker enrolled
    UNLIKE_LINE = 6
    CHANNEL_PART = 7  # of the score: see `Extractor.channel_share`


@dataclass(frozen=True, eq=False)
class Fusion:
    band: Band
    extractors: Sequence[Extractor]  # their weighted sum is the raw score
    comparers: Sequence[CosineExtractor]  # these say how alike two stretches of speech are

    def similarity(self, a: Speech, b: Speech) -> float:
        """Return the weighted mean of the comparers' cosines."""
        total = sum(each.weight * each.cosine(a.embedding(each), b.embedding(each)) for each in self.comparers)
        return total / sum(each.weight for each in self.comparers)

    def enrol(self, speech: Speech) -> Arrays:
        """Return all that is kept of one speaker in this band, from two segments or more."""
        for part in speech.parts[:: -(-len(speech.parts) // MOST_IN_FULL)]:
            part.in_full = True
        speech = Speech(speech.parts)
        comparer = max(self.comparers, key=lambda each: each.channel_share)
        consistency = comparer.cosine(*(Speech(speech.parts[first::2]).embedding(comparer) for first in (0, 1)))
        return {each.name: each.speaker_model(speech.embedding(each)) for each in self.extractors} | {
            "conditions": np.array([np.log(speech.seconds), consistency, speech.by_telephone], np.float32),
            "noise": speech.noise(self.band),
        }


class FusedScorer:
    def __init__(self, fusion: Fusion, speakers: Sequence[Arrays]) -> None:
        """`speakers` are results of `fusion.enrol`."""
        self._band = fusion.band
        self._scorers = {each: each.scorer([speaker[each.name] for speaker in speakers]) for each in fusion.extractors}
        self._log_seconds, self._consistencies, self._lines = np.array([s["conditions"] for s in speakers]).T
        self._noises = np.array([speaker["noise"] for speaker in speakers], np.float32)

    def trial(self, speech: Speech) -> np.ndarray:
        """Return a row of `Column`s for each speaker."""
        noises, noise = self._noises, speech.noise(self._band)
        rows, average = np.zeros((len(noises), len(Column)), np.float32), np.full_like(noise, 1 / len(noise))
        for extractor, score in self._scorers.items():
            if speech.in_full or not extractor.is_costly:
                scores = extractor.weight * score(speech.embedding(extractor))
                rows[:, Column.SCORE] += scores
                rows[:, Column.CHANNEL_PART] += extractor.channel_share * scores
        rows[:, Column.LOG_HEARD_S] = np.log(speech.seconds)
        rows[:, Column.LOG_ENROLLED_S] = self._log_seconds
        rows[:, Column.CONSISTENCY] = self._consistencies
        rows[:, Column.SHARED_NOISE] = np.minimum(noises, noise) @ average
        rows[:, Column.UNLIKE_NOISE] = np.tanh(abs(noises - noise) @ average)
        rows[:, Column.UNLIKE_LINE] = abs(self._lines - speech.by_telephone)
        return rows
