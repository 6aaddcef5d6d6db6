"""From several channels to one."""

import numpy as np

_INVERTED = -0.5  # correlation below which a channel is taken to be wired the other way round
_CHECK_EVERY = 16_000  # samples; a check costs several times what mixing a live block does


class Mixer:
    """Averages channels, first turning over any that would cancel the others."""

    def __init__(self, channels: int) -> None:
        self._covariance = np.zeros((channels, channels))
        self._weights = np.full(channels, 1 / channels, np.float32)
        self._until_check = 0

    def mix(self, block: np.ndarray) -> np.ndarray:
        """Take float32 samples of shape (channels, n) and return n."""
        if len(block) == 1:
            return block[0]
        if self._until_check <= 0:
            self._check_polarity(block)
            self._until_check = _CHECK_EVERY
        self._until_check -= block.shape[1]
        return self._weights @ block

    def _check_polarity(self, block: np.ndarray) -> None:
        glimpse = block[:, ::7]
        centred = glimpse - glimpse.mean(axis=1, keepdims=True)
        self._covariance += centred @ centred.T
        power = self._covariance.diagonal()
        loudest = power.argmax()
        inverted = self._covariance[loudest] < _INVERTED * np.sqrt(power * power[loudest])
        signs = np.where(inverted, -1, 1) * np.sign(self._weights[loudest])  # a change of the loudest must not click
        self._weights = (signs / len(block)).astype(np.float32)
