"""The noise floor, and the frames that stand out from it. Only ratios count, so level does not matter."""

import numpy as np

from ggmm_stream.jit import kernel

BLOCK = 8  # frames averaged before the minimum is taken
MINIMUM_BIAS = 1.8  # steady noise lies this far above its quietest block
MUTED = 1e-9  # a frame with less energy is digital silence, which says nothing of the noise
OVER_NOISE = 2.8  # mean ratio of energy to noise, over the filters, in an active frame
UNDER_MEAN = 3e-3  # an active frame has at least this share of the mean frame's energy
MIN_RUN = 4  # frames; anything shorter is a click
HANGOVER = 8  # frames on each side, which hold the weak consonants


@kernel
def noise_floor(energies: np.ndarray) -> np.ndarray:
    """Return each filter's noise energy, from its quietest stretch in `energies`, (frames, filters)."""
    n_filters = energies.shape[1]
    floor, block = np.full(n_filters, np.inf, np.float32), np.empty(n_filters, np.float32)
    for start in range(0, len(energies) - BLOCK + 1, BLOCK):
        block[:] = 0
        muted = False
        for t in range(start, start + BLOCK):
            total = np.float32(0)
            for b in range(n_filters):
                block[b] += energies[t, b]
                total += energies[t, b]
            muted = muted or bool(total < MUTED)
        if not muted:
            for b in range(n_filters):
                floor[b] = min(floor[b], block[b] * np.float32(MINIMUM_BIAS / BLOCK))
    return floor


@kernel
def active_frames(energies: np.ndarray, noise: np.ndarray, under_mean: float) -> np.ndarray:
    """Return which frames belong to a sound that rises above `noise`, and has that share of the mean energy."""
    n_frames, n_filters = energies.shape
    totals, ratios, inverse = np.empty(n_frames, np.float32), np.empty(n_frames, np.float32), 1 / noise
    for t in range(n_frames):
        total = ratio = np.float32(0)
        for b in range(n_filters):
            total += energies[t, b]
            ratio += energies[t, b] * np.float32(inverse[b])
        totals[t], ratios[t] = total, ratio / n_filters
    least = under_mean * totals.sum() / max(n_frames, 1)
    active, run = np.zeros(n_frames, np.bool_), 0
    for t in range(n_frames):
        run = run + 1 if ratios[t] > OVER_NOISE and totals[t] > least else 0
        if run >= MIN_RUN:
            active[max(t + 1 - MIN_RUN - HANGOVER, 0) : t + 1 + HANGOVER] = True
    return active
