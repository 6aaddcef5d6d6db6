"""From several channels to one."""

import numpy as np

_INVERTED = -0.5  # correlation below which a channel is taken to be wired the other way round


class Mixer:
    """Averages channels, first turning over any that would cancel the others."""

    def __init__(self, channels: int) -> None:
        self._covariance = np.zeros((channels, channels))
        self._weights = np.full(channels, 1 / channels, np.float32)

    def mix(self, block: np.ndarray) -> np.ndarray:
        """Take float32 samples of shape (channels, n) and return n."""
        if len(block) == 1:
            return block[0]
        glimpse = block[:, ::7]
        centred = glimpse - glimpse.mean(axis=1, keepdims=True)
        self._covariance += centred @ centred.T
        power = self._covariance.diagonal()
        loudest = power.argmax()
        inverted = self._covariance[loudest] < _INVERTED * np.sqrt(power * power[loudest])
        signs = np.where(inverted, -1, 1) * np.sign(self._weights[loudest])  # a change of the loudest must not click
        self._weights = (signs / len(block)).astype(np.float32)
        return self._weights @ block
