"""What one would use instead. Each finds the best of 100 speakers for one window, and decides nothing more."""

from itertools import cycle, islice

import numpy as np

from ggmm_stream.audio import RATE
from timing.measure import seconds_of

ENROLLED = 100
COMPONENTS, COEFFICIENTS = 16, 12


class Peer:
    def cost(self, sources, read=lambda window: window):
        """CPU seconds for each of `sources`, which `read` turns into a window."""
        self.best(np.random.default_rng(0).normal(0, 0.1, 2 * RATE).astype(np.float32))
        return seconds_of(lambda: [self.best(read(source)) for source in sources]) / len(sources)


class CamPlusPlus(Peer):
    def __init__(self, path):
        import sherpa_onnx

        config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(path), num_threads=1)
        self._extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
        self._enrolled = np.random.default_rng(0).normal(size=(ENROLLED, self._extractor.dim)).astype(np.float32)

    def best(self, window):
        stream = self._extractor.create_stream()
        stream.accept_waveform(RATE, window)
        stream.input_finished()
        return np.argmax(self._enrolled @ np.array(self._extractor.compute(stream), np.float32))


class Mixtures(Peer):
    """scikit-learn's diagonal Gaussian mixtures on python_speech_features."""

    def __init__(self, enrolments):
        from python_speech_features import mfcc
        from sklearn.mixture import GaussianMixture

        self._features = lambda samples: mfcc(samples, RATE, numcep=COEFFICIENTS)
        fitted = [
            GaussianMixture(COMPONENTS, covariance_type="diag", random_state=0).fit(self._features(samples))
            for samples in enrolments
        ]
        self._enrolled = list(islice(cycle(fitted), ENROLLED))

    def best(self, window):
        frames = self._features(window)
        return np.argmax([mixture.score(frames) for mixture in self._enrolled])
