"""The voices, galleries and audio that the rows share. Each is made when it is first needed."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import soundfile
import soxr
from scipy import signal
from support import voices

from ggmm_stream import Config, Gallery, Roster
from ggmm_stream.audio import RATE
from ggmm_stream.audio.folders import folder_tree
from ggmm_stream.speakers.names import folder_of
from timing.measure import command_cpu
from timing.peers import CamPlusPlus, Mixtures

WINDOW = 2 * RATE
ENROLMENT, VISIT = 20 * RATE, 10 * RATE


@dataclass(frozen=True)
class Size:
    voices: int  # really enrolled
    slow_voices: int  # the same, for the methods whose models are slow to build
    visitors: int  # members who speak, and as many strangers
    repeats: int
    crowds: tuple[int, int]
    files: int
    microphones: int
    calls: int
    live_s: int
    hours: float


FULL = Size(100, 20, 12, 5, (1000, 10_000), 2000, microphones=24, calls=200, live_s=24, hours=24)
QUICK = Size(4, 3, 2, 1, (200, 400), 200, microphones=2, calls=4, live_s=4, hours=0.1)


class Stage:
    def __init__(self, folder, size, speakers, embedding_model):
        self.folder, self.size, self.embedding_model = folder, size, embedding_model
        self._speakers, self._crowds = speakers, {}
        self.description = "The voices are " + ("recorded." if speakers else "variations of three synthetic ones.")
        # An empty configuration file of our own hides the user's and the system's.
        os.environ.update(XDG_CONFIG_HOME=str(folder), XDG_RUNTIME_DIR=str(folder))
        (folder / "ggmm-stream").mkdir()
        (folder / "ggmm-stream/config.toml").touch()

    @cached_property
    def _originals(self):
        """The recordings of the members and of the strangers. Each person's first is the one to enrol."""
        if not self._speakers:
            people = [[voices.enrolment(voice), voices.speech(voice)] for voice in voices.VOICES]
        else:
            people = [paths for paths in folder_tree(self._speakers).values() if len(paths) > 1]
            assert len(people) > 1, "--speakers needs at least two people with two recordings each"
        n_strangers = min(self.size.visitors, max(1, len(people) // 3))
        return people[:-n_strangers], people[-n_strangers:]

    def enrolment(self, number):
        return _voice(self._originals[0], number, 0)[:ENROLMENT]

    def visit(self, number, stranger=False):
        return np.resize(_voice(self._originals[stranger], number, 1), VISIT)

    @cached_property
    def visits(self):
        """Members and strangers by turns."""
        return [self.visit(number, stranger) for number in range(self.size.visitors) for stranger in (False, True)]

    @cached_property
    def talk(self):
        return np.concatenate(self.visits)

    @cached_property
    def room_noise(self):
        """Rumble, mains hum and hiss, at about -50 dB."""
        hiss = np.random.default_rng(0).normal(0, 5e-4, len(self.talk))
        hum = 2e-3 * np.sin(2 * np.pi * 50 * np.arange(len(hiss)) / RATE)
        return (signal.lfilter([1], [1, -0.98], hiss) + hum + hiss).astype(np.float32)

    def save(self, name, samples):
        path = self.folder / f"{name}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples.clip(-1, 1), RATE, "PCM_16")
        return path

    @cached_property
    def enrolled(self):
        """The gallery that `enroll --from-dir` makes of all the voices, and the CPU time that it took."""
        for number in range(self.size.voices):
            self.save(f"voices/{number}/enrolment", self.enrolment(number))
        path = self.folder / "enrolled"
        Roster(Gallery(path))  # compiles, if this is a first run
        return path, command_cpu("enroll", "--from-dir", self.folder / "voices", "--gallery", path)

    def gallery(self, count=100):
        if count not in self._crowds:
            self._crowds[count] = self.crowd(f"crowd-{count}", count, self.size.voices)
        return self._crowds[count]

    def crowd(self, name, count, n_voices, config=None):
        """A new gallery of `count`: `n_voices` enrolled ones, then hard links to those of them who never visit."""
        source, gallery = self.enrolled[0], Gallery(self.folder / name)
        gallery.path.mkdir()
        shutil.copy(source / "gallery.json", gallery.path)
        for number in range(n_voices):
            shutil.copytree(source / folder_of(str(number)), gallery.path / folder_of(str(number)))
        Roster(gallery, config or Config())  # builds any missing models, which the links then share
        absent = range(self.size.visitors, n_voices)
        for number in range(n_voices, count):
            original, twin = (gallery.path / folder_of(str(n)) for n in (absent[number % len(absent)], number))
            shutil.copytree(original, twin, copy_function=os.link)
        return gallery

    @cached_property
    def cam(self):
        return self.embedding_model and CamPlusPlus(self.embedding_model)

    @cached_property
    def cam_s(self):
        return self.cam and self.cam.cost(self.talk.reshape(-1, WINDOW))

    @cached_property
    def mixtures_s(self):
        return Mixtures(map(self.enrolment, range(self.size.slow_voices))).cost(self.talk.reshape(-1, WINDOW))


def _voice(people, number, recording):
    """When the people run out, they come round again with another pitch, pace and timbre."""
    samples = voices.samples(people[number % len(people)][recording])
    if number < len(people):
        return samples
    rng = np.random.default_rng(number)
    samples = soxr.resample(samples, RATE * (1 + rng.choice([-1, 1]) * rng.uniform(0.08, 0.25)), RATE)
    timbre = signal.firwin2(65, np.linspace(0, 1, 20), 10 ** (rng.uniform(-8, 8, 20) / 20))
    samples = np.convolve(samples, timbre.astype(np.float32), "same")
    return samples * np.float32(0.7 / abs(samples).max())
