"""Tells speech from the other sounds that rise above the noise: music, animals, machines."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ggmm_stream.features.cepstra import TELEPHONE, Band
from ggmm_stream.features.front_end import Window, windows_of
from ggmm_stream.mixture.statistics import Statistics
from ggmm_stream.scoring.background import Background, Model, load_model

MIN_SOUND_S = 0.25  # less than any word, with its hangover


class Heard:
    """One window of sound, measured against one band's background."""

    def __init__(self, window: Window, background: Background) -> None:
        self.window, self.background = window, background
        self.frames = window.features(background.band)
        self.statistics = background.align(self.frames)
        self.noise = window.relative_noise(background.band)
        self.memo: dict[object, Any] = {}  # what has been worked out from it, by whom

    def is_speech(self) -> bool:
        return bool(
            self.background.detector(traits(self.window, self.background.band, self.frames, self.statistics)) > 0
        )

    def against(self, background: Background) -> "Heard":
        if background is not self.background and background not in self.memo:
            self.memo[background] = Heard(self.window, background)
        return self.memo.get(background, self)


def traits(window: Window, band: Band, frames: np.ndarray, statistics: Statistics) -> np.ndarray:
    """Return what the detector judges by: which sounds occur, how they vary, and how well speech explains them."""
    average = np.full(len(frames), 1 / len(frames), np.float32)
    mean = average @ frames
    spread = np.log(np.maximum(average @ (frames * frames) - mean * mean, 1e-3))
    overall = [max(statistics.log_likelihood / len(frames), -150), window.active_s, min(window.snr_db(band), 60)]
    return np.concatenate([np.sqrt(statistics.counts * average[0]), mean, spread, overall], dtype=np.float32)


def hear(window: Window, model: Model) -> Heard | None:
    """Return `window` measured in its own band, or None unless it holds speech."""
    if window.active_s < MIN_SOUND_S:
        return None
    heard = Heard(window, model.backgrounds[window.band])
    return heard if heard.is_speech() else None


def speech_in(recordings: list[np.ndarray], model: Model) -> list[Heard]:
    return [heard for samples in recordings for window in windows_of(samples) if (heard := hear(window, model))]


@dataclass(frozen=True)
class Speech:
    samples: np.ndarray  # without the windows that hold no speech; short pauses stay, since they show the noise
    seconds: float
    snr_db: float
    narrowband: bool


def find_speech(samples: np.ndarray, model: Model | None = None) -> Speech:
    """Measure the speech in a 16 kHz recording."""
    windows = [heard.window for heard in speech_in([samples], model or load_model())]
    if not windows:
        return Speech(samples[:0], 0.0, 0.0, False)
    return Speech(
        np.concatenate([window.samples for window in windows]),
        sum(window.active_s for window in windows),
        float(np.median([window.snr_db(window.band) for window in windows])),
        2 * sum(window.band is TELEPHONE for window in windows) > len(windows),
    )
