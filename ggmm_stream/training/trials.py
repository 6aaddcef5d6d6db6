"""Trials of strangers: held-out speakers who enrol and visit at simulated sites that they share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.extractors.base import Arrays
from ggmm_stream.features.mfcc import TELEPHONE
from ggmm_stream.features.segmenter import segments_of
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.features.vad import Vad
from ggmm_stream.recognition.turn import VISIT_SEGMENTS
from ggmm_stream.scoring.fusion import FusedScorer, Fusion
from ggmm_stream.scoring.normalisation import GALLERY_SIZES
from ggmm_stream.scoring.speech import Speech
from ggmm_stream.training.augmentation import Augmenter, Place
from ggmm_stream.training.broken_devices import broken_device
from ggmm_stream.training.corpus import Voice

CROWD = GALLERY_SIZES[-1] + 3  # of each kind in a scene, at most
N_UNLIKE_HERE, FEW = 3, 6
SMALLEST_COLLECTION = 12  # that gets scenes of its own
AMPLE_COLLECTION = 40  # a smaller one gets fewer scenes, or its few pairs of like voices would set the threshold
SCENES_PER_POOL = 50  # after which those who enrolled elsewhere do so again
BRIEF = 0.1  # the share who enrol with the least speech allowed
NOISE_CHANGES = 0.12  # the share who come while another noise is on
CONFIRMED = 0.1  # the share of scenes whose people enrolled elsewhere, and had a few phrases confirmed here

# The looks at a visit, as slices of its segments: each window, the growing turn, a last phrase, and all that was said.
LOOKS = (
    *(slice(first, first + 1) for first in range(VISIT_SEGMENTS)),
    *(slice(count) for count in range(2, VISIT_SEGMENTS + 1)),
    slice(3, VISIT_SEGMENTS),
    slice(None),
)
WINDOW_LOOKS, LONGER_LOOKS = slice(VISIT_SEGMENTS), slice(VISIT_SEGMENTS, None)
# A visit is judged after each window, and as three utterances: segments 1 and 2, then 3, then 4 and 5.
VISIT_LOOKS = [0, *range(VISIT_SEGMENTS, 2 * VISIT_SEGMENTS - 1), 2, 2 * VISIT_SEGMENTS - 1]


class Kind(IntEnum):
    """Where someone enrolled, and whether they are of the visitors' own collection."""

    HERE = 0
    UNLIKE_HERE = 1
    AWAY = 2
    UNLIKE_AWAY = 3


@dataclass(frozen=True, eq=False)
class Scene:
    """The visitors are the first of the enrolled: those of the kind HERE."""

    collection: str  # of the visitors
    kinds: np.ndarray  # (enrolled,)
    trials: np.ndarray  # (visitors, LOOKS, enrolled, columns)
    strangers: np.ndarray  # (visitors, enrolled): False where the two are one person
    scores: np.ndarray  # (enrolled, enrolled): of one enrolment against another
    likeness: np.ndarray  # the same, of their channels
    signs: np.ndarray  # (enrolled, signs): of a broken device
    continuations: np.ndarray  # (rows, 3): the seconds of a turn and of its next segment, and their similarity


class TrialSimulator:
    def __init__(self, people: Mapping[Voice, int], augmenter: Augmenter, vad: Vad, fusion: Fusion) -> None:
        """`people` numbers the person behind each held-out voice."""
        self._people, self._augmenter, self._vad, self._fusion = people, augmenter, vad, fusion
        self._rng = augmenter.rng
        groups = [[v for v in people if v.collection == name] for name in sorted({v.collection for v in people})]
        self._groups = [group for group in groups if len(group) >= SMALLEST_COLLECTION] or [list(people)]

    def scenes(self, count: int) -> Iterator[Scene]:
        """Each has visitors of one collection, since neighbours tend to share an accent, an age and a script."""
        shares = np.cumsum([min(len(group), AMPLE_COLLECTION) for group in self._groups])
        for number in range(count):
            if number % SCENES_PER_POOL == 0:
                away = self._enrolled_elsewhere()
            group = self._groups[np.searchsorted(shares, (number + 0.5) / count * shares[-1])]
            if scene := self._scene(group, self._place(number), away, CROWD):
                yield scene

    def broken_scenes(self, count: int) -> Iterator[Scene]:
        """A few people enrol and visit through a device that makes voices alike."""
        for number in range(count):
            place = replace(self._place(int(self._rng.integers(4))), device=broken_device(self._rng))
            if scene := self._scene(self._groups[number % len(self._groups)], place, {}, FEW):
                yield scene

    def _enrolled_elsewhere(self) -> dict[Voice, Arrays]:
        voices = [voice for group in self._groups for voice in self._draw(group, AMPLE_COLLECTION)]
        heard = ((voice, self._hear(voice, self._place(number))) for number, voice in enumerate(voices))
        return {voice: self._enrol(parts) for voice, parts in heard if len(parts) >= 3}

    def _scene(self, group: list[Voice], place: Place, away: dict[Voice, Arrays], crowd: int) -> Scene | None:
        """Return None if the place is so loud that hardly anyone is heard."""
        unlike = [voice for voice in self._people if voice not in group] or group
        chosen = {Kind.HERE: self._draw(group, crowd), Kind.UNLIKE_HERE: self._draw(unlike, N_UNLIKE_HERE * bool(away))}
        enrolled: list[tuple[Kind, Voice, Arrays]] = []
        is_confirmed, visits = self._rng.random() < CONFIRMED, []
        for kind, voices in chosen.items():
            for voice in voices:
                if len(parts := self._hear(voice, self._in_any_noise(place))) >= VISIT_SEGMENTS:
                    speech = parts[:4] + self._hear(voice, self._place(len(enrolled))) if is_confirmed else parts
                    enrolled.append((kind, voice, self._enrol(speech)))
                    visits += [Speech(parts).heard_in_full().parts] * (kind is Kind.HERE)
        if len(visits) < 2:
            return None
        for kind, voices in ((Kind.AWAY, group), (Kind.UNLIKE_AWAY, unlike)):
            enrolled += [(kind, voice, away[voice]) for voice in self._draw([v for v in voices if v in away], CROWD)]
        kinds, voices, speakers = map(list, zip(*enrolled, strict=True))
        scorer, people = FusedScorer(self._fusion, speakers), np.array([self._people[voice] for voice in voices])
        looks = [[Speech(parts[look]) for look in LOOKS] for parts in visits]
        return Scene(
            collection=group[0].collection,
            kinds=np.array(kinds),
            trials=np.array([[scorer.trial(look) for look in own] for own in looks]),
            strangers=people[: len(visits), None] != people,
            scores=np.array([scorer.scores(speaker, in_full=True) for speaker in speakers]),
            likeness=np.array([scorer.likeness(speaker) for speaker in speakers]),
            signs=np.array([speaker["signs"] for speaker in speakers]),
            continuations=np.array([row for own in looks for row in self._continuations(own)]),
        )

    def _continuations(self, looks: list[Speech]) -> Iterator[tuple[float, float, float]]:
        for turn, latest in zip([looks[0], *looks[LONGER_LOOKS]], looks[WINDOW_LOOKS][1:], strict=False):
            yield turn.seconds, latest.seconds, self._fusion.similarity(turn, latest)

    def _draw(self, voices: list[Voice], count: int) -> list[Voice]:
        return [voices[i] for i in self._rng.permutation(len(voices))[:count]]

    def _place(self, number: int) -> Place:
        return self._augmenter.place(number, lines=self._fusion.band is TELEPHONE)

    def _in_any_noise(self, place: Place) -> Place:
        if not place.site or self._rng.random() > NOISE_CHANGES:
            return place
        snr_db = place.site.snr_db + self._rng.uniform(-3, 12)
        return replace(place, site=replace(place.site, noise=self._augmenter.noise(6), snr_db=snr_db))

    def _hear(self, voice: Voice, place: Place) -> list[SegmentFeatures]:
        """One recording serves as a person's enrolment and as their visit to the others."""
        samples = voice.excerpt(self._rng.choice([10, 20, 20, 20, 40]), self._rng.random())
        samples = np.pad(samples, (int(max(self._rng.uniform(-1, 1.4), 0) * RATE), 0))  # few start on the window grid
        detected = (self._vad.detect(each, self._fusion.band) for each in segments_of(place.hear(samples, self._rng)))
        return list(filter(None, detected))

    def _enrol(self, parts: list[SegmentFeatures]) -> Arrays:
        return self._fusion.enrol(Speech(parts[:3] if self._rng.random() < BRIEF else parts))
