"""Fits a Calibration to scenes of strangers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ggmm_stream.scoring.fusion import Column
from ggmm_stream.scoring.normalisation import (
    FALSE_ACCEPT_RATES,
    GALLERY_SIZES,
    RAISING,
    Calibration,
    ScoreNorm,
    conditions,
    discount,
    fit,
    usual_similarity,
)
from ggmm_stream.training.trials import LONGER_LOOKS, N_UNLIKE_HERE, VISIT_LOOKS, WINDOW_LOOKS, Kind, Scene

VISITS = 12_000  # for each mix
FITTED_LOOKS = 20_000  # of those visits, to which the weights are fitted
LOOK_RATE = 0.005  # about the share of single looks that pass at the default rate
ROUNDS, STEP = 6, 1.5
MARGIN = 0.7  # thresholds are set for this share of the rate that they promise
ONE_CROWD = 2  # times the rate, which the visitors of any one collection may reach
AMPLE_SCENES = 190  # fewer say less about other sites, so they get a wider margin
HOPELESS = 0.03  # the share of scenes left out: the very harshest would set the threshold for all
SMOOTHING = 0.05  # deviations over which a hinge is rounded
BROKEN_COST = 20  # a stranger's excess over the bar at a broken site, against a discount as large at a sound one
N_OTHERS = 8  # voices in a site's own cohort
COUNTABLE = 0.005  # a rarer share of visits rests on too few pairs of voices to be counted
FALSE_CHANGES = 0.03  # the share of one person's segments that may be taken for a new voice


@dataclass(frozen=True)
class Mix:
    """A kind of gallery. The first member is the one who is claimed."""

    members: tuple[Kind, ...]
    others: tuple[Kind, ...] = ()  # who are never named

    @property
    def is_mixed(self) -> bool:
        """That every stranger comes to the few who enrolled here is a worst case already."""
        return Kind.HERE in self.members and len(set(self.members)) > 1


@dataclass(frozen=True, eq=False)
class Visits:
    """Strangers' visits to one kind of gallery. A visit gets a name if any of its looks does."""

    size: int
    share: float  # of the false accept rate, that these visits may use
    raw: np.ndarray  # (visits, looks): the candidate's score
    given: np.ndarray  # (visits, looks, conditions)

    def highest(self, norm: ScoreNorm) -> np.ndarray:
        return np.asarray(norm.deviations(self.raw, self.given).max(axis=1))

    def thresholds(self, norm: ScoreNorm) -> np.ndarray:
        return tail_quantiles(self.highest(norm), self.share * np.array(FALSE_ACCEPT_RATES))


def fit_calibration(scenes: Sequence[Scene], broken: Sequence[Scene], rng: np.random.Generator) -> Calibration:
    scenes = sorted(scenes, key=_harshness)[: len(scenes) - int(HOPELESS * len(scenes))]
    doubt = min(len(scenes) / AMPLE_SCENES, 1) ** 0.5
    suspicion, visits, claims = _fit_suspicion(scenes, broken, rng), [], []
    for mix, own, share in _cases(scenes):
        if drawn := draw_visits(own, mix, suspicion, rng, claimed=False):
            visits.append(Visits(len(mix.members), doubt * share, *(each[:, VISIT_LOOKS] for each in drawn)))
        if drawn := draw_visits(own, mix, suspicion, rng, claimed=True):
            for looks in (WINDOW_LOOKS, LONGER_LOOKS):  # a claim has one look, and short or long it keeps to the rate
                single = (each[:, looks].reshape(-1, 1, *each.shape[2:]) for each in drawn)
                claims.append(Visits(1, doubt * share, *single))
    return Calibration(_fit_norm(visits), _fit_norm(claims), suspicion, *_fit_change(scenes))


def _fit_suspicion(sound: Sequence[Scene], broken: Sequence[Scene], rng: np.random.Generator) -> np.ndarray:
    """Return the weights of a discount that is small at sound sites, and keeps strangers out at broken ones."""
    usual_signs = np.vstack([scene.signs[: len(scene.trials)] for scene in sound]).astype(float)
    raw, given = draw_visits(sound, Mix((Kind.HERE,)), np.zeros(usual_signs.shape[1]), rng, claimed=True)
    bar = fit_bar(given.reshape(raw.size, -1), raw.ravel(), np.full(raw.size, 1 / LOOK_RATE))
    rows = np.vstack([scene.trials.swapaxes(1, 2)[scene.strangers] for scene in broken])  # (pairs, looks, columns)
    no_cohort = np.zeros((*rows.shape[:2], 0))
    excesses = rows[..., Column.SCORE] - conditions(rows, no_cohort, no_cohort, 1) @ bar
    signs = np.vstack([scene.signs[scene.strangers.nonzero()[1]] for scene in broken])[(excesses > 0).nonzero()[0]]
    cost, unit, excesses = BROKEN_COST / excesses.size, SMOOTHING * raw.std(), excesses[excesses > 0]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        taken, left = usual_signs @ weights, excesses / unit - signs @ weights
        slopes = expit(taken) @ usual_signs / len(taken) - cost * expit(left) @ signs
        return np.logaddexp(0, taken).mean() + cost * np.logaddexp(0, left).sum(), slopes

    return np.asarray(minimize(loss, np.zeros(usual_signs.shape[1]), jac=True).x * unit, np.float32)


def _cases(scenes: Sequence[Scene]) -> Iterator[tuple[Mix, Sequence[Scene], float]]:
    """Yield each kind of gallery, the scenes in which it is tried, and the share of the rate that it may use."""
    for mix in dict.fromkeys(_mixes()):
        yield mix, scenes, 1 if mix.is_mixed else MARGIN
    # An average over all people says little of a crowd who share an accent, an age or their words.
    for collection in sorted({scene.collection for scene in scenes}):
        for size in GALLERY_SIZES:
            yield Mix((Kind.HERE,) * size), [s for s in scenes if s.collection == collection], ONE_CROWD * MARGIN


def _mixes() -> Iterator[Mix]:
    here, unlike_here, away, unlike_away = ((kind,) for kind in Kind)
    for size in GALLERY_SIZES:
        starts = (
            here * size,
            away * size,
            here,
            here * 3,
            here + away * (size // 2),
            here + unlike_here * N_UNLIKE_HERE,
        )
        for start in (*starts, away + here * size):
            yield Mix((start + unlike_away * size)[:size])
    for size in (1, 2, 5):
        for members, others in ((here, here), (here, unlike_away), (away, here)):
            yield Mix(members * size, others * N_OTHERS)


def draw_visits(
    scenes: Sequence[Scene], mix: Mix, suspicion: np.ndarray, rng: np.random.Generator, *, claimed: bool
) -> tuple[np.ndarray, ...]:
    """Return the `raw` and `given` of as many visits from each scene that has enough people, if any has."""
    wanted, raw, given = np.array(mix.members + mix.others), [], []
    for scene in scenes:
        visitors = rng.integers(len(scene.trials), size=VISITS // len(scenes))
        if (voices := _draw_voices(scene, visitors, wanted, rng)) is not None:
            trials = scene.trials[visitors[:, None], :, voices].swapaxes(1, 2)  # (visits, looks, voices, columns)
            places = trials[..., : 1 if claimed else len(mix.members), Column.RANK].argmax(axis=-1)[..., None]
            others = np.arange(len(wanted) - 1) + (np.arange(len(wanted) - 1) >= places)
            row = np.take_along_axis(trials, places[..., None], axis=2)[:, :, 0]
            candidates, cohort = (np.take_along_axis(voices[:, None], each, axis=2) for each in (places, others))
            scores = np.take_along_axis(trials[..., Column.SCORE], others, axis=2) + scene.scores[candidates, cohort]
            fits = fit(scene.likeness[candidates, cohort])
            raw.append(row[..., Column.SCORE] - discount(scene.signs, suspicion)[candidates[..., 0]])
            given.append(conditions(row, scores, fits, 1 if claimed else len(mix.members)))
    order = rng.permutation(sum(map(len, raw)))
    return tuple(np.vstack(each)[order] for each in (raw, given) if each)


def _draw_voices(scene: Scene, visitors: np.ndarray, kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Return (visitors, kinds): other people of those kinds, or None if the scene has too few."""
    voices = np.empty((len(visitors), len(kinds)), int)
    for kind in np.unique(kinds):
        usable = scene.strangers & (scene.kinds == kind)
        if usable.sum(axis=1).min() < (count := np.count_nonzero(kinds == kind)):
            return None
        voices[:, kinds == kind] = (rng.random(usable[visitors].shape) - usable[visitors]).argsort()[:, :count]
    return voices


def _fit_norm(drawn: Sequence[Visits]) -> ScoreNorm:
    """Find the bar that is lowest on average while every kind of gallery keeps to the rate.

    In each round, the strangers who pass it cost more in the kinds that came out worst. The bar is linear in the
    conditions, since anything more flexible learns the few hundred simulated sites by heart.
    """
    raw = np.concatenate([visits.raw.ravel()[:FITTED_LOOKS] for visits in drawn])
    given = np.vstack([visits.given.reshape(visits.raw.size, -1)[:FITTED_LOOKS] for visits in drawn])
    counts = [min(visits.raw.size, FITTED_LOOKS) for visits in drawn]
    limits, costs = np.array([given.min(axis=0), given.max(axis=0)]), np.ones(len(drawn))
    sizes, usual_rate = np.array([visits.size for visits in drawn]), FALSE_ACCEPT_RATES.index(0.01)
    for _ in range(ROUNDS):
        weights = fit_bar(given, raw, np.repeat(costs, counts) / LOOK_RATE)
        errors = raw - given @ weights
        weights[-1] += errors.mean()
        norm = ScoreNorm(weights.astype(np.float32), limits, float(errors.std()), np.empty(0), 0.0)
        needed = np.array([visits.thresholds(norm) for visits in drawn])
        for same_size in sizes == np.unique(sizes)[:, None]:  # each size has a threshold of its own
            costs[same_size] *= np.exp(STEP * needed[same_size, usual_rate])
            costs[same_size] /= costs[same_size].mean()
    limits[1, RAISING] = np.where(weights[list(RAISING)] > 0, np.inf, limits[1, RAISING])
    thresholds = [needed[sizes == min(size, sizes.max())].max(axis=0) for size in GALLERY_SIZES]
    usual = max(float(norm.deviations(visits.raw, visits.given).mean()) for visits in drawn)
    return replace(norm, thresholds=np.array(thresholds), usual=usual)


def fit_bar(inputs: np.ndarray, scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the weights that minimise the mean of the bar plus each score's cost times its excess over the bar.

    With equal costs, that is quantile regression for the top share 1 / cost. The last input must be 1.
    """
    means, spreads = inputs.mean(axis=0), inputs.std(axis=0) + 0.01
    means[-1], spreads[-1] = 0, 1
    scaled, goals = (inputs - means) / spreads, scores / scores.std()
    start = np.r_[np.zeros(len(means) - 1), np.quantile(goals, 0.99)]
    high = goals > np.quantile(goals, 0.5)  # the others never come near the bar
    scaled, goals, costs = scaled[high].astype(float), goals[high], costs[high] / len(scores)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        excesses = (goals - scaled @ weights) / SMOOTHING
        slopes = -(costs * expit(excesses)) @ scaled
        slopes[-1] += 1  # the other inputs have a mean of 0
        return weights[-1] + SMOOTHING * costs @ np.logaddexp(0, excesses), slopes

    weights = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x * scores.std() / spreads
    weights[-1] -= means @ weights
    return np.asarray(weights)


def tail_quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return what each share of `values` exceeds. Where they are too few to count, the tail is exponential."""
    knee = np.quantile(values, 0.98)
    counted = np.maximum(shares, COUNTABLE)
    return np.quantile(values, 1 - counted) + (values[values >= knee] - knee).mean() * np.log(counted / shares)


def _harshness(scene: Scene) -> float:
    local = slice(len(scene.trials))
    return float(np.quantile(scene.trials[:, -1, local, Column.RANK][scene.strangers[:, local]], 0.9))


def _fit_change(scenes: Sequence[Scene]) -> tuple[float, float]:
    """Return a Calibration's `half_sure_s` and `change`."""
    turn_s, segment_s, similarities = np.vstack([scene.continuations for scene in scenes]).T
    half_sure_s = min(
        np.geomspace(0.5, 30, 60), key=lambda s: abs(similarities - usual_similarity(turn_s, segment_s, s)).mean()
    )
    shares = similarities / usual_similarity(turn_s, segment_s, half_sure_s)
    return float(half_sure_s), float(np.quantile(shares, FALSE_CHANGES))
