"""From several channels to one, and from a caller's array to floats."""

import numpy as np

from ggmm_stream.errors import GgmmError

FRAME = 512  # samples for each point of a channel's loudness contour
MEMORY = 2000  # frames, after which the past has faded: a channel may die, or come to life
SAME_SOUND = 0.5  # the least correlation of two contours
AUDIBLE = 0.01  # of the liveliest channel's swing; a channel under this is dead
LIVELY = 0.4  # a contour's swing over its mean: speech has about 1, and steady noise under 0.2
NEARLY_AS_LOUD = 0.25


class Mixer:
    """Keeps the chosen channel (from 1), or else the first good one of those that hold the commonest sound.

    It does not average those, since an inverted or a distant microphone would cancel some of the speech.
    Only different sounds with no majority among them, such as the two sides of a call, are averaged.
    """

    def __init__(self, chosen: int | None = None) -> None:
        self.chosen = chosen
        self._moments = np.zeros((0, 0))  # sums of products of the contours, with a row of ones first
        self._kept: int | None = 0  # None for the average
        self._n_frames = self._n_differing = self._n_tied = 0

    @property
    def is_ambiguous(self) -> bool:
        """Whether, for most of the time so far, no sound has had a majority."""
        return 2 * self._n_tied > self._n_frames

    @property
    def notice(self) -> str:
        """What the user should know, if anything."""
        if 2 * self._n_differing <= self._n_frames:
            return ""
        done = "averaged" if self.is_ambiguous or self._kept is None else f"left out but for channel {self._kept + 1}"
        return f"the channels hold different sounds, and are {done}"

    def mix(self, block: np.ndarray) -> np.ndarray:
        """Take float32 samples of shape (channels, n) and return n."""
        if self.chosen:
            return block[self.chosen - 1].copy()
        if len(block) == 1:
            return block[0]
        if len(self._moments) != len(block) + 1:
            self._moments, self._kept = np.zeros((len(block) + 1,) * 2), 0
        if n_frames := block.shape[1] // FRAME:
            contours = block[:, : n_frames * FRAME].reshape(len(block), n_frames, FRAME)[:, :, ::3].std(axis=2)
            rows = np.vstack([np.ones(n_frames), np.nan_to_num(contours)])
            self._moments = self._moments * np.exp(-n_frames / MEMORY) + rows @ rows.T
            self._choose(n_frames)
        return block.mean(axis=0) if self._kept is None else block[self._kept].copy()

    def _choose(self, n_frames: int) -> None:
        means = self._moments[0, 1:] / self._moments[0, 0]
        covariance = self._moments[1:, 1:] / self._moments[0, 0] - np.outer(means, means)
        swings = np.sqrt(covariance.diagonal().clip(0))
        lively = (swings > LIVELY * means) & (swings > AUDIBLE * swings.max())
        if not lively.any():  # nobody is speaking, so any channel that is not dead will do
            self._kept = int((means >= NEARLY_AS_LOUD * means.max()).argmax())
            return
        same = (covariance > SAME_SOUND * np.outer(swings, swings)) & lively & lively[:, None]
        commonest = same[same.sum(axis=1).argmax()]
        differing = bool((lively & ~commonest).any())
        tied = differing and 2 * commonest.sum() <= lively.sum()
        good = commonest & (swings >= NEARLY_AS_LOUD * swings[commonest].max())
        self._kept = None if tied else int(good.argmax())
        self._n_frames += n_frames
        self._n_differing += n_frames * differing
        self._n_tied += n_frames * bool(tied)


def mono_floats(samples: np.ndarray) -> np.ndarray:
    samples = np.asarray(samples)
    if samples.ndim == 2 and samples.shape[1] == 1:  # as sounddevice gives them
        samples = samples[:, 0]
    if samples.ndim != 1 or not (samples.dtype.kind == "f" or samples.dtype == np.int16):
        raise GgmmError(f"expected one channel of floats or int16, not {samples.dtype} of shape {samples.shape}")
    return samples if samples.dtype.kind == "f" else samples * np.float32(1 / 32768)
