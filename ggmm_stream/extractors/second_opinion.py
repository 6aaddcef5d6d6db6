"""The second opinion: a large speaker-embedding model, such as CAM++, run through sherpa-onnx."""

import subprocess
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.errors import GgmmError
from ggmm_stream.extractors.base import Arrays, Extractor, Scorer, unit
from ggmm_stream.features.mel import HOP
from ggmm_stream.features.mfcc import TELEPHONE, WIDE, Band
from ggmm_stream.features.ubm import SegmentFeatures

WEIGHT = 3.0  # against the built-in network's cosine
SAME_MODEL = 0.999  # the cosine of two signatures; exports of one model differ in their bytes, but not by more

_TRY_LOADING = (
    "import sys, sherpa_onnx as s; s.SpeakerEmbeddingExtractor(s.SpeakerEmbeddingExtractorConfig(model=sys.argv[1]))"
)


class Embedder:
    def __init__(self, path: Path) -> None:
        if not find_spec("sherpa_onnx"):
            raise GgmmError("embedding_model needs sherpa-onnx; install ggmm-stream with its second-opinion extra")
        if not path.is_file():
            raise GgmmError(f"embedding_model: there is no file {path}; download the model first")
        # sherpa-onnx ends the whole process when it dislikes a model, so another process meets it first.
        if subprocess.run([sys.executable, "-P", "-c", _TRY_LOADING, path], capture_output=True).returncode:
            raise GgmmError(f"embedding_model: {path} is not a speaker-embedding model in sherpa-onnx's format")
        import sherpa_onnx

        config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(path), num_threads=1)
        self._extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
        self.signature = self(_fixed_signal())
        self._path = path

    def digest(self) -> str:
        """Tell apart models that have no known signature. It reads the whole file."""
        return f"{zlib.crc32(self._path.read_bytes()):08x}"

    def __call__(self, samples: np.ndarray, band: Band = WIDE) -> np.ndarray:
        """Return a unit vector for 16 kHz `samples`, or zeros if the model has no finite answer."""
        if band is TELEPHONE:
            samples = _telephone_band(samples)
        stream = self._extractor.create_stream()
        stream.accept_waveform(RATE, samples * np.float32(0.5 / abs(samples).max()))
        stream.input_finished()
        vector = np.array(self._extractor.compute(stream), np.float32)
        length = np.linalg.norm(vector)
        return vector / length if 0 < length < np.inf else np.zeros_like(vector)

    def has(self, signature: np.ndarray) -> bool:
        return signature.shape == self.signature.shape and bool(signature @ self.signature > SAME_MODEL)


@dataclass(frozen=True, eq=False)
class SecondOpinion(Extractor):
    name, weight, is_costly = "second-opinion", WEIGHT, True

    band: Band
    embedder: Embedder
    centre: np.ndarray  # the mean embedding of all voices. Taking it off leaves strangers less in common

    def statistics(self, features: SegmentFeatures) -> np.ndarray:
        segment = features.segment
        samples = segment.samples[segment.span.start * HOP : segment.span.stop * HOP]
        return (self.embedder(samples, self.band) - self.centre) * np.float32(segment.active_s)

    def embedding(self, statistics: np.ndarray) -> np.ndarray:
        return unit(statistics)

    def speaker_model(self, embedding: np.ndarray) -> Arrays:
        return {"vector": embedding}

    def recall(self, model: Arrays) -> np.ndarray:
        return np.asarray(model["vector"])

    def scorer(self, models: Sequence[Arrays]) -> Scorer:
        return np.array([model["vector"] for model in models]).dot


def _telephone_band(samples: np.ndarray) -> np.ndarray:
    """Make wideband speech comparable with a line's, and rid a line of any false treble."""
    hz = np.fft.rfftfreq(len(samples), 1 / RATE)
    inside = np.minimum((hz - TELEPHONE.low_hz) / 100, (TELEPHONE.high_hz - hz) / 200)
    return np.fft.irfft(np.fft.rfft(samples) * (inside + 0.5).clip(0, 1)).astype(np.float32)


def _fixed_signal() -> np.ndarray:
    """A gliding, pulsing buzz over a fast sweep that fills the gaps between its harmonics."""
    seconds = np.arange(2 * RATE) / RATE
    harmonics = np.arange(1, 31)
    buzz = 1 / harmonics @ np.sin(2 * np.pi * np.outer(harmonics, 110 * seconds + 30 * seconds**2))
    sweep = np.sin(2 * np.pi * 400_000 * (seconds % 0.01) ** 2)
    return (buzz * (1.1 + np.sin(2 * np.pi * 3 * seconds)) + 0.05 * sweep).astype(np.float32)
