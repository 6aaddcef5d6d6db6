"""Voice activity detection (VAD): tells speech from the other sounds that rise above the noise, such as music."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ggmm_stream.features.mfcc import Band
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.segmenter import segments_of
from ggmm_stream.features.ubm import SegmentFeatures, Ubm

MIN_SOUND_S = 0.25  # less than any word, with its hangover


@dataclass(frozen=True, eq=False)
class Classifier:
    """Logistic regression with one small hidden layer. It gives log odds."""

    direct: np.ndarray  # (inputs, 1)
    inner: np.ndarray  # (inputs, hidden)
    inner_bias: np.ndarray
    outer: np.ndarray  # (hidden, 1)
    bias: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.direct + np.tanh(inputs @ self.inner + self.inner_bias) @ self.outer + self.bias


@dataclass(frozen=True, eq=False)
class Vad:
    ubms: Mapping[Band, Ubm]
    classifiers: Mapping[Band, Classifier]

    def detect(self, segment: Segment, band: Band | None = None) -> SegmentFeatures | None:
        """Return the segment's features if it holds speech. It is judged in its own band unless another is given."""
        if segment.active_s < MIN_SOUND_S:
            return None
        features, band = SegmentFeatures(segment, self.ubms), band or segment.band
        return features if self.classifiers[band](traits(features, band)) > 0 else None

    def speech_in(self, recordings: Iterable[np.ndarray]) -> Iterator[SegmentFeatures]:
        """Yield the segments of 16 kHz recordings that hold speech."""
        return filter(None, (self.detect(segment) for samples in recordings for segment in segments_of(samples)))


def traits(features: SegmentFeatures, band: Band) -> np.ndarray:
    """Return what the classifier judges by: which sounds occur, how they vary, and how well speech explains them."""
    segment, (frames, statistics) = features.segment, features.aligned(band)
    average = np.full(len(frames), 1 / len(frames), np.float32)
    mean = average @ frames
    spread = np.log(np.maximum(average @ (frames * frames) - mean * mean, 1e-3))
    overall = [max(statistics.log_likelihood / len(frames), -150), segment.active_s, min(segment.snr_db(band), 60)]
    return np.concatenate([np.sqrt(statistics.counts * average[0]), mean, spread, overall], dtype=np.float32)
