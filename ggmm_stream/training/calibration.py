"""Fits a Calibration to scenes of strangers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ggmm_stream.recognition.calibration import RATES, SIZES, Calibration, conditions
from ggmm_stream.recognition.network import Network
from ggmm_stream.training.regression import fit_network, normal_loss
from ggmm_stream.training.scenes import VISIT_WINDOWS, Scene

VISITS = 6000  # for each size of gallery and each mix of places
MARGIN = 0.7  # thresholds are set for this share of the rate that they promise
INHERITED = 0.02  # the share of strangers' windows that may support a member's name
FALSE_CHANGES = 0.03  # the share of one person's windows that may be taken for a new voice
TURN_LOOKS = [0, *range(VISIT_WINDOWS, 2 * VISIT_WINDOWS - 1)]


def fit_calibration(scenes: Sequence[Scene], rng: np.random.Generator) -> Calibration:
    # Some members enrolled where the stranger speaks: none, one, a few, or all.
    mixes = [(size, here) for size in SIZES for here in sorted({0, 1, min(size, 3), size})]
    drawn = {mix: np.array([*_visits(scenes, *mix, rng)]) for mix in mixes}
    drawn = {mix: visits for mix, visits in drawn.items() if len(visits)}

    looks = np.vstack(
        [visits[np.arange(len(visits)), rng.integers(visits.shape[1], size=len(visits))] for visits in drawn.values()]
    )
    strangers = _fit_strangers(looks, rng)

    thresholds = np.full((len(SIZES), len(RATES)), -np.inf)
    for (size, _), visits in drawn.items():
        peaks = _deviations(strangers, visits[:, TURN_LOOKS]).max(axis=1)
        row = SIZES.index(size)
        thresholds[row] = np.maximum(thresholds[row], tail_quantiles(peaks, MARGIN * np.array(RATES)))
    for row in range(1, len(SIZES)):
        if not np.isfinite(thresholds[row]).all():  # too few voices for a gallery of this size
            thresholds[row] = thresholds[row - 1] + 1
    support = np.quantile(_deviations(strangers, drawn[1, 1][:, 1:VISIT_WINDOWS]), 1 - INHERITED)
    return Calibration(strangers, thresholds, float(support), _fit_change(scenes, rng))


def tail_quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return what each share of `values` exceeds. Past the top 2%, where counts are few, the tail is exponential."""
    knee = np.quantile(values, 0.98)
    tail = knee + (values[values >= knee] - knee).mean() * np.log(0.02 / shares)
    return np.where(shares < 0.02, tail, np.quantile(values, 1 - shares))


def _visits(scenes: Sequence[Scene], size: int, here: int, rng: np.random.Generator) -> Iterator[list[list[float]]]:
    """Yield visits to random galleries: for each look, the best raw score and its conditions."""
    usable = [s for s in scenes if here < len(s.trials) and size - here < s.strangers.shape[1] - len(s.trials)]
    for number in range(VISITS if usable else 0):
        scene = usable[number % len(usable)]
        visitor = rng.integers(len(scene.trials))
        members = rng.permutation(np.flatnonzero(scene.strangers[visitor]))
        local = members < len(scene.trials)
        trials = scene.trials[visitor][:, np.r_[members[local][:here], members[~local][: size - here]]]
        yield [[trial[:, 0].max(), *conditions(trial)] for trial in trials]


def _fit_strangers(looks: np.ndarray, rng: np.random.Generator) -> Network:
    unit = looks[:, 0].std()
    fitted = fit_network(looks[:, 1:], normal_loss(looks[:, 0] / unit), n_outputs=2, n_hidden=6, decay=1e-3, rng=rng)
    scale, shift = np.array([unit, 1], np.float32), np.array([0, np.log(unit)], np.float32)
    return replace(fitted, direct=fitted.direct * scale, outer=fitted.outer * scale, bias=fitted.bias * scale + shift)


def _deviations(strangers: Network, looks: np.ndarray) -> np.ndarray:
    expected = strangers(looks[..., 1:])
    return (looks[..., 0] - expected[..., 0]) * np.exp(-expected[..., 1])


def _fit_change(scenes: Sequence[Scene], rng: np.random.Generator) -> Network:
    lengths, cosines = np.hsplit(np.vstack([scene.continuations for scene in scenes]), [2])

    def pinball(bars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope = (bars > cosines) - FALSE_CHANGES
        return slope * (bars - cosines), slope

    return fit_network(lengths, pinball, n_outputs=1, n_hidden=0, decay=0, rng=rng)
