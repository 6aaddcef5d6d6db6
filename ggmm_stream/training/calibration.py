"""Fits a Calibration to scenes of strangers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ggmm_stream.recognition.turn import MAX_WINDOWS
from ggmm_stream.scoring.calibration import RATES, SIZES, Calibration, conditions, usual_cosine
from ggmm_stream.scoring.panel import Column
from ggmm_stream.training.scenes import SMALL_SCENE, Scene

VISITS = 20_000  # for each size of gallery and each mix of places
MARGIN = 0.7  # thresholds are set for this share of the rate that they promise
AMPLE_SCENES = 190  # fewer say less about other sites, so they get a wider margin
HOPELESS = 0.03  # the share of scenes left out: the very harshest would set the threshold for all
INHERITED = 0.02  # the share of strangers' windows that may support a member's name
FALSE_CHANGES = 0.03  # the share of one person's windows that may be taken for a new voice
TURN_LOOKS = [0, *range(MAX_WINDOWS, 2 * MAX_WINDOWS - 1)]


@dataclass(frozen=True, eq=False)
class Visits:
    """Strangers' visits to galleries of `size` members, of whom `here` enrolled where the stranger speaks."""

    size: int
    here: int
    n_scenes: int
    raw: np.ndarray  # (visits, looks): the best raw score
    given: np.ndarray  # (visits, looks, conditions)

    @property
    def is_mixed(self) -> bool:
        return 0 < self.here < self.size

    def scores(self, calibration: Calibration) -> np.ndarray:
        return calibration.deviations(self.raw, self.given, self.size)


def fit_calibration(scenes: Sequence[Scene], rng: np.random.Generator) -> Calibration:
    scenes = sorted(scenes, key=_harshness)[: len(scenes) - int(HOPELESS * len(scenes))]
    mixes = [(size, here) for size in SIZES for here in sorted({0, 1, min(size, 3), size})]
    drawn = [visits for mix in mixes if (visits := draw_visits(scenes, *mix, rng))]
    apart, together, *crowds = drawn
    alone = _fit_view([together] * 3 + [apart], len(Column))
    among_peers = _fit_view([visits for visits in crowds if not visits.is_mixed], alone.shape[0])
    views = Calibration(alone, among_peers, np.empty(0), 0.0, _fit_change(scenes))
    support = np.quantile(together.scores(views)[:, 1:MAX_WINDOWS], 1 - INHERITED)
    return replace(views, thresholds=_fit_thresholds(drawn, views), support=float(support))


def _fit_thresholds(drawn: Sequence[Visits], views: Calibration) -> np.ndarray:
    def needed(visits: Visits, n_scenes: int) -> np.ndarray:
        # That every stranger comes to the few who enrolled here is a worst case already.
        margin = (1 if visits.is_mixed else MARGIN) * min(n_scenes / AMPLE_SCENES, 1) ** 0.5
        return tail_quantiles(visits.scores(views)[:, TURN_LOOKS].max(axis=1), margin * np.array(RATES))

    # A large gallery fits only the few large scenes, whose people are of all kinds and so easy to tell apart. Unless
    # the rest is worse, it takes the tail of the largest gallery of one kind, with the margin due to so few scenes.
    crowds = {visits.size: visits for visits in drawn if visits.here == visits.size}
    alike = crowds[max(size for size in crowds if size < SMALL_SCENE)]
    rows = []
    for size in SIZES:
        measured = [needed(v, v.n_scenes) for v in drawn if v.size == size and v.here <= alike.size]
        if size > alike.size:
            measured.append(needed(alike, crowds[size].n_scenes if size in crowds else 1))
            measured += [needed(crowds[size], AMPLE_SCENES)] if size in crowds else []
        rows.append(np.max(measured, axis=0))
    return np.array(rows)


def tail_quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return what each share of `values` exceeds. Past the top 2%, where counts are few, the tail is exponential."""
    knee = np.quantile(values, 0.98)
    tail = knee + (values[values >= knee] - knee).mean() * np.log(0.02 / shares)
    return np.where(shares < 0.02, tail, np.quantile(values, 1 - shares))


def draw_visits(scenes: Sequence[Scene], size: int, here: int, rng: np.random.Generator) -> Visits | None:
    """Return about as many visits from each scene that has enough people, or None if none has."""
    usable = [s for s in scenes if here < len(s.trials) and size - here < s.strangers.shape[1] - len(s.trials)]
    raw, given = [], []
    for scene in usable:
        n_local, n_looks = scene.trials.shape[:2]
        visitors = rng.integers(n_local, size=min(VISITS // len(usable), 10 * n_local))
        order = rng.random((len(visitors), scene.strangers.shape[1])) + ~scene.strangers[visitors]  # oneself last
        local, others = order[:, :n_local].argsort()[:, :here], order[:, n_local:].argsort()[:, : size - here]
        members = np.hstack([local, n_local + others])
        trials = scene.trials[visitors[:, None, None], np.arange(n_looks)[:, None], members[:, None]]
        raw.append(trials[..., Column.SCORE].max(axis=-1))
        given.append(conditions(trials.reshape(-1, size, len(Column)), SIZES[-1]).reshape(len(visitors), n_looks, -1))
    return Visits(size, here, len(usable), np.vstack(raw), np.vstack(given)) if usable else None


def _harshness(scene: Scene) -> float:
    local = slice(len(scene.trials))
    return float(np.quantile(scene.trials[:, -1, local, Column.SCORE][scene.strangers[:, local]], 0.9))


def _fit_view(drawn: Sequence[Visits], n_conditions: int) -> np.ndarray:
    """Fit the mean, then the log deviation, by least squares on the first `n_conditions`.

    Anything more flexible learns the few hundred simulated sites by heart.
    """
    raw = np.concatenate([visits.raw.ravel() for visits in drawn]).astype(float)
    given = np.vstack([visits.given.reshape(visits.raw.size, -1) for visits in drawn]).astype(float)
    view = np.zeros((given.shape[1], 2))
    view[:n_conditions, 0] = np.linalg.lstsq(given[:, :n_conditions], raw)[0]
    errors = raw - given @ view[:, 0]
    spreading = [column for column in Column if column != Column.SHARED_NOISE]  # noise lifts strangers all alike
    view[spreading, 1] = np.linalg.lstsq(given[:, spreading], np.log(abs(errors) + 0.25 * errors.std()))[0]
    view[0, 1] += np.log((errors * np.exp(-given @ view[:, 1])).std())
    return view.astype(np.float32)


def _fit_change(scenes: Sequence[Scene]) -> float:
    log_turn_s, log_window_s, cosines = np.vstack([scene.continuations for scene in scenes]).T
    return float(np.quantile(cosines / usual_cosine(np.exp(log_turn_s), np.exp(log_window_s)), FALSE_CHANGES))
