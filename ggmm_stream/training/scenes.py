"""Trials of strangers: held-out speakers who enrol and visit at simulated sites that they share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggmm_stream.audio import RATE, channels
from ggmm_stream.features.cepstra import TELEPHONE
from ggmm_stream.features.front_end import windows_of
from ggmm_stream.recognition.turn import MAX_WINDOWS
from ggmm_stream.scoring.background import Background
from ggmm_stream.scoring.calibration import SIZES
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.methods import Method
from ggmm_stream.scoring.panel import Panel, entry_for
from ggmm_stream.scoring.speech import MIN_SOUND_S, Heard
from ggmm_stream.training.corpus import Corpus, Voice

SMALL_SCENE, LARGE_SCENE = 24, SIZES[-1] + 20  # people
BRIEF = 0.1  # the share who enrol with the least speech allowed


@dataclass(frozen=True, eq=False)
class Scene:
    """Everyone at one site visits. The members are those people, and then others who enrolled elsewhere."""

    trials: np.ndarray  # (visitors, looks, members, columns); the looks are each window, then the first two, three, ...
    strangers: np.ndarray  # (visitors, members): False where the two are one person
    continuations: np.ndarray  # (rows, 3): log seconds of a turn and of its next window, and their cosine


@dataclass(frozen=True)
class Place:
    site: channels.Site | None  # None leaves each recording as it is
    line: int | None  # the seed of a telephone line


class Stage:
    def __init__(self, corpus: Corpus, background: Background, method: Method, rng: np.random.Generator) -> None:
        self._corpus, self._background, self._method, self._rng = corpus, background, method, rng

    def scenes(self, n_small: int, n_large: int) -> Iterator[Scene]:
        """Small scenes draw on one collection, since neighbours tend to share an accent, an age and a script."""
        everyone = self._corpus.held_out
        apart = self._draw(everyone, LARGE_SCENE)
        heard = ((voice, self._hear(voice, self._place(number))) for number, voice in enumerate(apart))
        elsewhere = [(voice, self._enrol(speech)) for voice, speech in heard if len(speech) >= 3]
        names = sorted({voice.collection for voice in everyone})
        groups = [[voice for voice in everyone if voice.collection == name] for name in names]
        groups = [group for group in groups if len(group) >= SMALL_SCENE] or [everyone]
        for number in range(n_small):
            cycle, group = divmod(number, len(groups))
            yield self._scene(self._draw(groups[group], SMALL_SCENE), self._place(cycle), elsewhere)
        for number in range(n_large):
            yield self._scene(self._draw(everyone, LARGE_SCENE), self._place(number), elsewhere)

    def _draw(self, voices: list[Voice], count: int) -> list[Voice]:
        return [voices[i] for i in self._rng.permutation(len(voices))[:count]]

    def _place(self, number: int) -> Place:
        """Half are rooms, a quarter are close microphones, and a quarter leave each recording as it is."""
        site = None if number % 4 == 3 else self._corpus.site(self._rng, distant=number % 2 == 0, noise_s=30)
        wideband = self._background.band is not TELEPHONE or self._rng.random() < 0.4
        return Place(site, None if wideband else int(self._rng.integers(2**32)))

    def _hear(self, voice: Voice, place: Place) -> list[Heard]:
        """One recording serves as a person's enrolment and, in its first windows, as their visit to the others."""
        samples = voice.excerpt(self._rng.choice([10, 20, 20, 20, 40]), self._rng.random())
        samples = np.pad(samples, (int(max(self._rng.uniform(-1, 1.4), 0) * RATE), 0))  # few start on the window grid
        if place.site:
            samples = place.site.hear(samples, self._rng)
        if place.line is not None:
            samples = channels.through_line(samples, np.random.default_rng(place.line))
        sounds = [Heard(window, self._background) for window in windows_of(samples) if window.active_s >= MIN_SOUND_S]
        return [heard for heard in sounds if heard.is_speech()]

    def _enrol(self, speech: list[Heard]) -> dict[str, Any]:
        entry = entry_for(Evidence(speech), self._method)  # in any case, so that a second opinion hears all of it
        return entry_for(Evidence(speech[:3]), self._method) if self._rng.random() < BRIEF else entry

    def _scene(self, voices: list[Voice], place: Place, elsewhere: list[tuple[Voice, Any]]) -> Scene:
        heard = [(voice, speech) for voice in voices if len(speech := self._hear(voice, place)) >= MAX_WINDOWS]
        members = [(voice, self._enrol(speech)) for voice, speech in heard] + elsewhere
        panel = Panel([entry for _, entry in members], self._method)
        trials, continuations = [], []
        for _, speech in heard:
            alone = [Evidence([part]) for part in speech[:MAX_WINDOWS]]
            turns = alone[:1] + [Evidence(speech[:count]) for count in range(2, MAX_WINDOWS + 1)]
            trials.append([panel.trial(look) for look in alone + turns[1:]])
            continuations += [
                (np.log(turn.seconds), np.log(window.seconds), turn.voiceprint.cosine(window.voiceprint))
                for turn, window in zip(turns, alone[1:], strict=False)
            ]
        strangers = [[visitor is not member for member, _ in members] for visitor, _ in heard]
        return Scene(*map(np.array, (trials, strangers, continuations)))
