"""Plays training sounds through simulated sites, and analyses them in one band."""

from collections.abc import Callable

import numpy as np

from ggmm_stream.audio import channels
from ggmm_stream.features.cepstra import TELEPHONE, Band
from ggmm_stream.features.front_end import Window, windows_of
from ggmm_stream.scoring.speech import MIN_SOUND_S
from ggmm_stream.training.corpus import Corpus, Voice

EXCERPT_S = 8


class Studio:
    def __init__(self, corpus: Corpus, band: Band, rng: np.random.Generator) -> None:
        self.corpus, self.band, self.rng = corpus, band, rng
        count = max(len(self.corpus.voices) // 4, 10)
        self._sites = [[self.corpus.site(self.rng, distant=d) for _ in range(count)] for d in (False, True)]

    def play(self, samples: np.ndarray, take: int) -> list[Window]:
        """Take 0 is the recording as it is, 1 is through another microphone, and later ones are across rooms."""
        if take:
            sites = self._sites[1 if take > 1 else 0]
            samples = sites[self.rng.integers(len(sites))].hear(samples, self.rng)
        if self.band is TELEPHONE and self.rng.random() < 0.8:  # wideband audio is scored in this band too
            samples = channels.through_line(samples, self.rng)
        return [window for window in windows_of(samples) if window.active_s >= MIN_SOUND_S]

    def takes(self, voice: Voice) -> list[list[Window]]:
        """Return four hearings of one voice, with other words where there are enough."""
        return [self.play(voice.excerpt(EXCERPT_S, place), take) for take, place in enumerate((0, 1, 1 / 3, 2 / 3))]

    def frames(self, count: int, features: Callable[[Window], np.ndarray]) -> np.ndarray:
        """Return about `count` frames, as many from each voice."""
        voices, rng = self.corpus.voices, self.rng
        heard = (self.play(voice.excerpt(4, rng.random()), int(rng.integers(4))) for voice in voices)
        frames = (np.vstack([features(window) for window in windows]) for windows in heard if windows)
        return np.vstack([rng.permutation(own)[: -(-count // len(voices))] for own in frames])
