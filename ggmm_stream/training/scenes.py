"""Trials of strangers: held-out speakers who enrol and visit at simulated sites that they share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggmm_stream.audio import RATE, channels
from ggmm_stream.features.cepstra import TELEPHONE
from ggmm_stream.features.front_end import windows_of
from ggmm_stream.recognition.background import Background
from ggmm_stream.recognition.calibration import SIZES
from ggmm_stream.recognition.evidence import Evidence
from ggmm_stream.recognition.methods import Method
from ggmm_stream.recognition.panel import Panel, entry_for
from ggmm_stream.recognition.speech import MIN_SOUND_S, Heard
from ggmm_stream.training.corpus import Corpus, Voice

VISIT_WINDOWS = 5
SMALL_SCENE, LARGE_SCENE = 24, SIZES[-1] + 1  # people


@dataclass(frozen=True, eq=False)
class Scene:
    """Everyone at one site visits. The members are those people, and then others who enrolled elsewhere."""

    collection: str  # empty if its people are of several
    trials: np.ndarray  # (visitors, looks, members, terms); the looks are each window, then the first two, three, ...
    strangers: np.ndarray  # (visitors, members): False where the two are one person
    continuations: np.ndarray  # (rows, 3): log seconds of a turn and of its next window, and their cosine


class Stage:
    def __init__(self, corpus: Corpus, background: Background, method: Method, rng: np.random.Generator) -> None:
        self._corpus, self._background, self._method, self._rng = corpus, background, method, rng

    def scenes(self, n_small: int, n_large: int) -> Iterator[Scene]:
        """Small scenes draw on one collection, since neighbours tend to share an accent, an age and a script."""
        everyone = self._corpus.held_out
        apart = self._draw(everyone, LARGE_SCENE)
        elsewhere = [(voice, self._enrol(self._hear(voice, self._site(i)))) for i, voice in enumerate(apart)]
        names = sorted({voice.collection for voice in everyone})
        groups = [[voice for voice in everyone if voice.collection == name] for name in names]
        groups = [group for group in groups if len(group) >= SMALL_SCENE] or [everyone]
        for number in range(n_small):
            cycle, group = divmod(number, len(groups))
            yield self._scene(self._draw(groups[group], SMALL_SCENE), self._site(cycle), elsewhere)
        for number in range(n_large):
            yield self._scene(self._draw(everyone, LARGE_SCENE), self._site(number), elsewhere)

    def _draw(self, voices: list[Voice], count: int) -> list[Voice]:
        return [voices[i] for i in self._rng.permutation(len(voices))[:count]]

    def _site(self, number: int) -> channels.Site | None:
        """Half are rooms, a quarter are close microphones, and a quarter leave each recording as it is."""
        return None if number % 4 == 3 else self._corpus.site(self._rng, distant=number % 2 == 0, noise_s=30)

    def _hear(self, voice: Voice, site: channels.Site | None) -> list[Heard]:
        """One recording serves as a person's enrolment and, in its first windows, as their visit to the others."""
        samples = voice.excerpt(self._rng.choice([10, 20, 20, 20, 40]), self._rng.random())
        samples = np.pad(samples, (int(max(self._rng.uniform(-1, 1.4), 0) * RATE), 0))  # few start on the window grid
        if site:
            samples = site.hear(samples, self._rng)
        if self._background.band is TELEPHONE and self._rng.random() < 0.7:
            samples = channels.through_line(samples, self._rng)
        return [Heard(window, self._background) for window in windows_of(samples) if window.active_s >= MIN_SOUND_S]

    def _enrol(self, speech: list[Heard]) -> dict[str, Any]:
        brief = self._rng.random() < 0.1
        return entry_for(Evidence(speech[:3] if brief else speech), self._method)

    def _scene(self, voices: list[Voice], site: channels.Site | None, elsewhere: list[tuple[Voice, Any]]) -> Scene:
        heard = [(voice, speech) for voice in voices if len(speech := self._hear(voice, site)) >= VISIT_WINDOWS]
        members = [(voice, self._enrol(speech)) for voice, speech in heard] + elsewhere
        panel = Panel({str(i): entry for i, (_, entry) in enumerate(members)}, self._method)
        trials, continuations = [], []
        for _, speech in heard:
            alone = [Evidence([part]) for part in speech[:VISIT_WINDOWS]]
            turns = alone[:1] + [Evidence(speech[:count]) for count in range(2, VISIT_WINDOWS + 1)]
            trials.append([panel.trial(look) for look in alone + turns[1:]])
            continuations += [
                (np.log(turn.seconds), np.log(window.seconds), turn.voiceprint.cosine(window.voiceprint))
                for turn, window in zip(turns, alone[1:], strict=False)
            ]
        strangers = [[visitor is not member for member, _ in members] for visitor, _ in heard]
        collections = {voice.collection for voice in voices}
        name = collections.pop() if len(collections) == 1 else ""
        return Scene(name, *map(np.array, (trials, strangers, continuations)))
