"""A list of extractors, scored together against some speakers in one band."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ggmm_stream.extractors.base import Arrays, CosineExtractor, Extractor
from ggmm_stream.extractors.channel import ChannelExtractor
from ggmm_stream.features.mfcc import Band
from ggmm_stream.scoring.speech import Speech

HALF_SURE_S = 5  # scores grow with the speech behind them, and have come about half way at this length


class Column(IntEnum):
    """Of a trial: the raw scores, and the conditions that move a stranger's."""

    RANK = 0  # with every extractor at its full weight, which best tells the speakers apart
    SCORE = 1  # less what a shared microphone could have earned, which best tells them from strangers
    LIKENESS = 2  # of the two channels
    HEARD = 3  # how much speech there is, from 0 to 1
    ENROLLED = 4
    CONSISTENCY = 5  # how well the enrolment's halves agree: whatever marks both, a room too, raises it
    UNLIKE_NOISE = 6
    UNLIKE_LINE = 7  # one side came by telephone, and the other did not


@dataclass(frozen=True, eq=False)
class Fusion:
    band: Band
    extractors: Sequence[Extractor]  # their weighted sum is the raw score
    comparers: Sequence[CosineExtractor]  # these say how alike two stretches of speech are
    channel: ChannelExtractor

    def similarity(self, a: Speech, b: Speech) -> float:
        """Return the weighted mean of the comparers' cosines."""
        total = sum(each.weight * each.cosine(a.embedding(each), b.embedding(each)) for each in self.comparers)
        return total / sum(each.weight for each in self.comparers)

    def enrol(self, speech: Speech) -> Arrays:
        """Return all that is kept of one speaker in this band, from two segments or more."""
        speech = speech.heard_in_full()
        comparer = max(self.comparers, key=lambda each: each.channel_share)
        consistency = comparer.cosine(*(Speech(speech.parts[first::2]).embedding(comparer) for first in (0, 1)))
        models = {each.name: each.speaker_model(speech.embedding(each)) for each in (*self.extractors, self.channel)}
        signs = [sign for each in self.comparers for sign in each.warning_signs(speech.parts, speech.embedding(each))]
        return models | {
            "conditions": np.array([_amount(speech), consistency, speech.by_telephone], np.float32),
            "signs": np.array([_amount(speech), consistency, *signs, 1], np.float32),
        }


class FusedScorer:
    def __init__(self, fusion: Fusion, speakers: Sequence[Arrays]) -> None:
        """`speakers` are results of `fusion.enrol`."""
        self._channel = channel = fusion.channel
        self._scorers = {each: each.scorer([speaker[each.name] for speaker in speakers]) for each in fusion.extractors}
        self._likeness = channel.scorer([speaker[channel.name] for speaker in speakers])
        self._noises = np.array([speaker[channel.name]["noise"] for speaker in speakers], np.float32)
        self._blank = np.zeros((len(speakers), len(Column)), np.float32)
        enrolled, consistencies, self._lines = np.array([speaker["conditions"] for speaker in speakers]).T
        self._blank[:, Column.ENROLLED], self._blank[:, Column.CONSISTENCY] = enrolled, consistencies

    def trial(self, speech: Speech) -> np.ndarray:
        """Return a row of `Column`s for each speaker."""
        channel = speech.embedding(self._channel)
        heard = {each: speech.embedding(each) for each in self._scorers if speech.in_full or not each.is_costly}
        rows = self._scored(heard)
        rows[:, Column.LIKENESS] = self._likeness(channel)
        rows[:, Column.HEARD] = _amount(speech)
        rows[:, Column.UNLIKE_NOISE] = np.tanh(abs(self._noises - channel.noise))
        rows[:, Column.UNLIKE_LINE] = abs(self._lines - speech.by_telephone)
        return rows

    def likeness(self, speaker: Arrays) -> np.ndarray:
        """Return how like each speaker's channel that of another enrolment is."""
        return self._likeness(self._channel.recall(speaker[self._channel.name]))

    def scores(self, speaker: Arrays, *, in_full: bool) -> np.ndarray:
        """Return the SCORE of another enrolment against each speaker."""
        heard = {each: each.recall(speaker[each.name]) for each in self._scorers if in_full or not each.is_costly}
        return self._scored(heard)[:, Column.SCORE]

    def _scored(self, embeddings: dict[Extractor, object]) -> np.ndarray:
        rows = self._blank.copy()
        for extractor, embedding in embeddings.items():
            scores = extractor.weight * self._scorers[extractor](embedding)
            rows[:, Column.RANK] += scores
            rows[:, Column.SCORE] += (1 - extractor.channel_share) * scores
        return rows


def _amount(speech: Speech) -> float:
    return speech.seconds / (speech.seconds + HALF_SURE_S)
