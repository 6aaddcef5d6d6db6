"""Trials of strangers: held-out speakers who enrol and visit at simulated sites that they share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ggmm_stream.audio import RATE
from ggmm_stream.extractors.base import Arrays
from ggmm_stream.features.mfcc import TELEPHONE, WIDE
from ggmm_stream.features.segmenter import segments_of
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.recognition.turn import VISIT_SEGMENTS
from ggmm_stream.scoring.fusion import FusedScorer, Fusion
from ggmm_stream.scoring.model import Background
from ggmm_stream.scoring.normalisation import GALLERY_SIZES
from ggmm_stream.scoring.speech import Speech
from ggmm_stream.training.augmentation import Augmenter, Site
from ggmm_stream.training.corpus import Corpus, Voice
from ggmm_stream.training.devices import Device, random_device, sound_device

SMALL_SCENE, LARGE_SCENE = 24, GALLERY_SIZES[-1] + 20  # people, at most
SMALLEST_COLLECTION = 16  # that gets scenes of its own
BRIEF = 0.1  # the share who enrol with the least speech allowed
ONE_PERSON = 1.3  # two names are one person if they are this much more alike than the halves of a recording usually are
MOST_PAIRS = 0.01  # the share of pairs that may be; a model too weak to tell voices apart would join everyone


@dataclass(frozen=True, eq=False)
class Scene:
    """Everyone at one site visits. The enrolled are those people, and then others who enrolled elsewhere."""

    trials: np.ndarray  # (visitors, looks, enrolled, columns); the looks are each segment, then the first 2, 3, ...
    strangers: np.ndarray  # (visitors, enrolled): False where the two are one person
    continuations: np.ndarray  # (rows, 3): the seconds of a turn and of its next segment, and their similarity


@dataclass(frozen=True)
class Place:
    site: Site | None  # None leaves each recording as it is
    device: Device


def people_behind(voices: list[Voice], background: Background) -> dict[Voice, int]:
    """Number the people. Public corpora hold some under two names, and such a pair would pass for strangers."""
    extractor = background.supervectors[WIDE]
    heard = {voice: list(background.vad.speech_in([voice.excerpt(10, 0)])) for voice in voices}
    heard = {voice: parts for voice, parts in heard.items() if len(parts) > 1}
    halves = [[Speech(parts[first::2]).embedding(extractor) for first in (0, 1)] for parts in heard.values()]
    embeddings = [Speech(parts).embedding(extractor) for parts in heard.values()]
    score = extractor.scorer([extractor.speaker_model(embedding) for embedding in embeddings])
    cosines = np.array([score(embedding) for embedding in embeddings])
    usual = np.median([extractor.cosine(*pair) for pair in halves])
    bar = max(ONE_PERSON * usual, np.quantile(cosines[np.triu_indices(len(cosines), 1)], 1 - MOST_PAIRS))
    groups = connected_components(cosines > bar, directed=False)[1]
    return {voice: -1 - number for number, voice in enumerate(voices)} | dict(zip(heard, groups, strict=True))


class TrialSimulator:
    def __init__(
        self, corpus: Corpus, background: Background, fusion: Fusion, rng: np.random.Generator, *, faulty_devices: bool
    ) -> None:
        self._held_out, self._augmenter = corpus.held_out, Augmenter(corpus, rng)
        self._vad, self._fusion, self._rng = background.vad, fusion, rng
        self._device = random_device if faulty_devices else sound_device
        self._people = people_behind(corpus.held_out, background)

    def scenes(self, n_small: int, n_large: int) -> Iterator[Scene]:
        """Small scenes draw on one collection, since neighbours tend to share an accent, an age and a script."""
        everyone = self._held_out
        apart = self._draw(everyone, LARGE_SCENE)
        heard = ((voice, self._hear(voice, self._place(number))) for number, voice in enumerate(apart))
        elsewhere = [(voice, self._enrol(parts)) for voice, parts in heard if len(parts) >= 3]
        names = sorted({voice.collection for voice in everyone})
        groups = [[voice for voice in everyone if voice.collection == name] for name in names]
        groups = [group for group in groups if len(group) >= SMALLEST_COLLECTION] or [everyone]
        plans = [(groups[number % len(groups)], SMALL_SCENE, number // len(groups)) for number in range(n_small)]
        for voices, count, number in plans + [(everyone, LARGE_SCENE, number) for number in range(n_large)]:
            if scene := self._scene(self._draw(voices, count), self._place(number), elsewhere):
                yield scene

    def _draw(self, voices: list[Voice], count: int) -> list[Voice]:
        return [voices[i] for i in self._rng.permutation(len(voices))[:count]]

    def _place(self, number: int) -> Place:
        """Half are rooms, a quarter are close microphones, and a quarter leave each recording as it is."""
        site = None if number % 4 == 3 else self._augmenter.site(distant=number % 2 == 0, noise_s=30)
        narrowband = self._fusion.band is TELEPHONE and self._rng.random() < 0.6
        return Place(site, self._device(self._rng, narrowband=narrowband))

    def _hear(self, voice: Voice, place: Place) -> list[SegmentFeatures]:
        """One recording serves as a person's enrolment and, in its first segments, as their visit to the others."""
        samples = voice.excerpt(self._rng.choice([10, 20, 20, 20, 40]), self._rng.random())
        samples = np.pad(samples, (int(max(self._rng.uniform(-1, 1.4), 0) * RATE), 0))  # few start on the window grid
        if place.site:
            samples = place.site.hear(samples, self._rng)
        detected = (self._vad.detect(segment, self._fusion.band) for segment in segments_of(place.device(samples)))
        return list(filter(None, detected))

    def _enrol(self, parts: list[SegmentFeatures]) -> Arrays:
        enrolled = self._fusion.enrol(Speech(parts))  # in any case, so that costly extractors hear all of it
        return self._fusion.enrol(Speech(parts[:3])) if self._rng.random() < BRIEF else enrolled

    def _scene(self, voices: list[Voice], place: Place, elsewhere: list[tuple[Voice, Arrays]]) -> Scene | None:
        """Return None if the place is so loud that hardly anyone is heard."""
        heard = [(voice, parts) for voice in voices if len(parts := self._hear(voice, place)) >= VISIT_SEGMENTS]
        if len(heard) < 2:
            return None
        enrolled = [(voice, self._enrol(parts)) for voice, parts in heard] + elsewhere
        scorer = FusedScorer(self._fusion, [speaker for _, speaker in enrolled])
        trials, continuations = [], []
        for _, parts in heard:
            alone = [Speech([part]) for part in parts[:VISIT_SEGMENTS]]
            turns = alone[:1] + [Speech(parts[:count]) for count in range(2, VISIT_SEGMENTS + 1)]
            trials.append([scorer.trial(look) for look in alone + turns[1:]])
            continuations += [
                (turn.seconds, latest.seconds, self._fusion.similarity(turn, latest))
                for turn, latest in zip(turns, alone[1:], strict=False)
            ]
        strangers = [[self._people[visitor] != self._people[other] for other, _ in enrolled] for visitor, _ in heard]
        return Scene(*map(np.array, (trials, strangers, continuations)))
