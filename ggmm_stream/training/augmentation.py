"""Random sites at which to hear the corpus: a room, a microphone and a noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.features.mfcc import TELEPHONE, Band
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.segmenter import segments_of
from ggmm_stream.features.vad import MIN_SOUND_S
from ggmm_stream.training import acoustics
from ggmm_stream.training.corpus import Corpus, Voice
from ggmm_stream.training.devices import Device, random_device

MEASURED_ROOMS = 0.6  # the share of rooms that come from the corpus, if it has any; the others are simulated
MEASURED_MICROPHONES = 0.3
EXCERPT_S = 8


@dataclass(frozen=True)
class Site:
    """A place where people speak: a response, a noise, and how far under the speech that noise lies."""

    response: np.ndarray
    noise: np.ndarray
    snr_db: float

    def hear(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        speech = acoustics.convolve(samples, self.response)
        noise = np.resize(np.roll(self.noise, rng.integers(len(self.noise))), len(speech))
        heard = speech / (speech.std() + 1e-9) + noise * np.float32(10 ** (-self.snr_db / 20) / (noise.std() + 1e-9))
        return heard * np.float32(0.5 / abs(heard).max())


@dataclass(frozen=True)
class Place:
    site: Site | None  # None leaves each recording in its own room
    device: Device

    def hear(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.device(self.site.hear(samples, rng) if self.site else samples)


@dataclass(frozen=True, eq=False)
class Augmenter:
    corpus: Corpus
    rng: np.random.Generator

    def place(self, number: int, *, lines: bool) -> Place:
        """Half of all numbers give rooms, a quarter close microphones, and a quarter only a device."""
        site = None if number % 4 == 3 else self.site(distant=number % 2 == 0, noise_s=20)
        return Place(site, random_device(self.rng, narrowband=lines and self.rng.random() < 0.6))

    def site(self, *, distant: bool, noise_s: float = 5) -> Site:
        """Return a microphone close to the mouth, or one across a noisy room."""
        snr_db = self.rng.uniform(10, 30) if distant else self.rng.uniform(18, 50)
        return Site(self.response(distant=distant), self.noise(noise_s), snr_db)

    def response(self, *, distant: bool) -> np.ndarray:
        """Return the impulse response of a microphone, and of a room too if the speaker is `distant`."""
        rng, corpus = self.rng, self.corpus
        if corpus.microphones and rng.random() < MEASURED_MICROPHONES:
            microphone = self._any(corpus.microphones)[: acoustics.TAPS]
        else:
            microphone = acoustics.microphone(rng)
        if not distant:
            return microphone
        if corpus.rooms and rng.random() < MEASURED_ROOMS:
            return acoustics.convolve(acoustics.at_a_distance(self._any(corpus.rooms), rng), microphone)
        return acoustics.convolve(acoustics.room(rng), microphone)

    def noise(self, seconds: float) -> np.ndarray:
        """Return steady noise, babble, tones or a recorded sound."""
        rng, length = self.rng, int(seconds * RATE)
        if (kind := rng.random()) < 0.3:
            return acoustics.coloured_noise(rng, length)
        if kind < 0.55:
            chosen = rng.integers(len(self.corpus.voices), size=rng.integers(5, 12))
            talkers = (self.corpus.voices[i].excerpt(seconds, rng.random()) for i in chosen)
            return np.sum([np.resize(talker, length) / (talker.std() + 1e-6) for talker in talkers], axis=0)
        sound = acoustics.tones(rng, length) if kind < 0.6 else self.sound(length)
        return sound + acoustics.coloured_noise(rng, length) * (0.1 * sound.std() + 1e-6)

    def sound(self, length: int) -> np.ndarray:
        sound = self._any(self.corpus.sounds)
        start = self.rng.integers(max(len(sound) - length, 1))
        return np.resize(sound[start : start + length], length)

    def _any(self, recordings: list[np.ndarray]) -> np.ndarray:
        return recordings[self.rng.integers(len(recordings))]


class AugmentedCorpus:
    """The training voices at a fixed pool of sites, cut into segments for one band."""

    def __init__(self, corpus: Corpus, band: Band, rng: np.random.Generator) -> None:
        self.voices, self.band, self.rng, self.augmenter = corpus.voices, band, rng, Augmenter(corpus, rng)
        count = max(len(corpus.voices) // 4, 10)
        self._sites = [[self.augmenter.site(distant=distant) for _ in range(count)] for distant in (False, True)]

    def play(self, samples: np.ndarray, take: int) -> list[Segment]:
        """Take 0 is the recording as it is, 1 is through another microphone, and later ones are across rooms."""
        rng = self.rng
        if take:
            sites = self._sites[1 if take > 1 else 0]
            samples = sites[rng.integers(len(sites))].hear(samples, rng)
        narrowband = self.band is TELEPHONE and rng.random() < 0.8  # wideband audio is scored in that band too
        if take or narrowband:
            samples = random_device(rng, narrowband=narrowband)(samples)
        return [segment for segment in segments_of(samples) if segment.active_s >= MIN_SOUND_S]

    def takes(self, voice: Voice) -> list[list[Segment]]:
        """Return four hearings of one voice, with other words where there are enough."""
        return [self.play(voice.excerpt(EXCERPT_S, place), take) for take, place in enumerate((0, 1, 1 / 3, 2 / 3))]

    def frames(self, count: int, features: Callable[[Segment], np.ndarray]) -> np.ndarray:
        """Return about `count` frames, as many from each voice."""
        voices, rng = self.voices, self.rng
        heard = (self.play(voice.excerpt(4, rng.random()), int(rng.integers(4))) for voice in voices)
        frames = (np.vstack([features(segment) for segment in segments]) for segments in heard if segments)
        return np.vstack([rng.permutation(own)[: -(-count // len(voices))] for own in frames])
