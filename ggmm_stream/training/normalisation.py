"""Fits a ScoreNorm to scenes of strangers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ggmm_stream.recognition.turn import VISIT_SEGMENTS
from ggmm_stream.scoring.fusion import Column
from ggmm_stream.scoring.normalisation import FALSE_ACCEPT_RATES, GALLERY_SIZES, ScoreNorm, conditions, usual_similarity
from ggmm_stream.training.trials import SMALL_SCENE, Scene

VISITS = 20_000  # for each size of gallery and each mix of places
MARGIN = 0.7  # thresholds are set for this share of the rate that they promise
AMPLE_SCENES = 190  # fewer say less about other sites, so they get a wider margin
HOPELESS = 0.03  # the share of scenes left out: the very harshest would set the threshold for all
INHERITED = 0.02  # the share of strangers' segments that may support a speaker's name
FALSE_CHANGES = 0.03  # the share of one person's segments that may be taken for a new voice
TURN_LOOKS = [0, *range(VISIT_SEGMENTS, 2 * VISIT_SEGMENTS - 1)]


@dataclass(frozen=True, eq=False)
class Visits:
    """Strangers' visits to galleries of `size` speakers, of whom `here` enrolled where the stranger speaks."""

    size: int
    here: int
    n_scenes: int
    raw: np.ndarray  # (visits, looks): the best raw score
    given: np.ndarray  # (visits, looks, conditions)

    @property
    def is_mixed(self) -> bool:
        return 0 < self.here < self.size

    def scores(self, norm: ScoreNorm) -> np.ndarray:
        return norm.deviations(self.raw, self.given, self.size)


def fit_norm(scenes: Sequence[Scene], rng: np.random.Generator) -> ScoreNorm:
    scenes = sorted(scenes, key=_harshness)[: len(scenes) - int(HOPELESS * len(scenes))]
    mixes = [(size, here) for size in GALLERY_SIZES for here in sorted({0, 1, min(size, 3), size})]
    drawn = [visits for mix in mixes if (visits := draw_visits(scenes, *mix, rng))]
    apart, together, *crowds = drawn
    alone = _fit_view([together] * 3 + [apart], with_peers=False)
    among_peers = _fit_view([visits for visits in crowds if not visits.is_mixed], with_peers=True)
    given = np.vstack([visits.given.reshape(visits.raw.size, -1) for visits in drawn])
    limits = np.array([given.min(axis=0), given.max(axis=0)])
    # What raises the bar must never stop doing so.
    limits[1, [Column.SHARED_NOISE, Column.CHANNEL_PART, len(Column)]] = np.inf  # the last is the runners-up
    views = ScoreNorm(alone, among_peers, limits, np.empty(0), np.zeros(len(GALLERY_SIZES)), 0.0, *_fit_change(scenes))
    support = np.quantile(together.scores(views)[:, 1:VISIT_SEGMENTS], 1 - INHERITED)
    return replace(_with_thresholds(views, drawn), support=float(support))


def _with_thresholds(views: ScoreNorm, drawn: Sequence[Visits]) -> ScoreNorm:
    def needed(norm: ScoreNorm, visits: Visits, n_scenes: int) -> np.ndarray:
        # That every stranger comes to the few who enrolled here is a worst case already.
        margin = (1 if visits.is_mixed else MARGIN) * min(n_scenes / AMPLE_SCENES, 1) ** 0.5
        return tail_quantiles(visits.scores(norm)[:, TURN_LOOKS].max(axis=1), margin * np.array(FALSE_ACCEPT_RATES))

    # A large gallery fits only the few large scenes, whose people are of all kinds and so easy to tell apart. So it
    # takes at least the threshold of the largest gallery of one kind. The margin due to so few scenes goes on the view
    # among peers, which is the one that holds a crowd back; on both views it would shut the speakers out too.
    crowds = {visits.size: visits for visits in drawn if visits.here == visits.size}
    alike = crowds[max(size for size in crowds if size < SMALL_SCENE)]
    least = needed(views, alike, alike.n_scenes)
    n_scenes = [crowds[size].n_scenes if size in crowds else 1 for size in GALLERY_SIZES]
    caution = [(needed(views, alike, count) - least).mean() for count in n_scenes]
    cautious = replace(views, caution=np.where(np.array(GALLERY_SIZES) > alike.size, caution, 0))
    rows = []
    for size in GALLERY_SIZES:
        measured = [
            needed(cautious, v, v.n_scenes if v.here <= alike.size else AMPLE_SCENES) for v in drawn if v.size == size
        ]
        rows.append(np.max([*measured, least] if size > alike.size else measured, axis=0))
    return replace(cautious, thresholds=np.array(rows))


def tail_quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return what each share of `values` exceeds. Past the top 2%, where counts are few, the tail is exponential."""
    knee = np.quantile(values, 0.98)
    tail = knee + (values[values >= knee] - knee).mean() * np.log(0.02 / shares)
    return np.where(shares < 0.02, tail, np.quantile(values, 1 - shares))


def draw_visits(scenes: Sequence[Scene], size: int, here: int, rng: np.random.Generator) -> Visits | None:
    """Return about as many visits from each scene that has enough people, or None if none has."""
    usable = [s for s in scenes if _has_strangers(s, here, size - here)]
    raw, given = [], []
    for scene in usable:
        n_local, n_looks = scene.trials.shape[:2]
        visitors = rng.integers(n_local, size=min(VISITS // len(usable), 10 * n_local))
        order = rng.random((len(visitors), scene.strangers.shape[1])) + ~scene.strangers[visitors]  # oneself last
        local, others = order[:, :n_local].argsort()[:, :here], order[:, n_local:].argsort()[:, : size - here]
        enrolled = np.hstack([local, n_local + others])
        trials = scene.trials[visitors[:, None, None], np.arange(n_looks)[:, None], enrolled[:, None]]
        raw.append(trials[..., Column.SCORE].max(axis=-1))
        given.append(
            conditions(trials.reshape(-1, size, len(Column)), GALLERY_SIZES[-1]).reshape(len(visitors), n_looks, -1)
        )
    return Visits(size, here, len(usable), np.vstack(raw), np.vstack(given)) if usable else None


def _has_strangers(scene: Scene, here: int, elsewhere: int) -> bool:
    """Say whether every visitor is a stranger to so many who enrolled at the site, and so many who did not."""
    local, others = np.hsplit(scene.strangers, [len(scene.trials)])
    return bool(local.sum(axis=1).min() >= here and others.sum(axis=1).min() >= elsewhere)


def _harshness(scene: Scene) -> float:
    local = slice(len(scene.trials))
    return float(np.quantile(scene.trials[:, -1, local, Column.SCORE][scene.strangers[:, local]], 0.9))


def _fit_view(drawn: Sequence[Visits], *, with_peers: bool) -> np.ndarray:
    """Fit the mean, then the log deviation, by least squares.

    Anything more flexible learns the few hundred simulated sites by heart.
    """
    raw = np.concatenate([visits.raw.ravel() for visits in drawn]).astype(float)
    given = np.vstack([visits.given.reshape(visits.raw.size, -1) for visits in drawn]).astype(float)
    view = np.zeros((given.shape[1], 2))
    view[Column.CHANNEL_PART, 0] = not with_peers  # set, not fitted: it is a part of the very score to be predicted
    # Those who enrolled elsewhere are of all collections, so a line on one side would seem to mean unlike people.
    unused = [Column.CHANNEL_PART] if with_peers else [Column.CHANNEL_PART, Column.UNLIKE_LINE]
    fitted = [n for n in range(len(view) if with_peers else len(Column)) if n not in unused]
    view[fitted, 0] = np.linalg.lstsq(given[:, fitted], raw - given @ view[:, 0])[0]
    errors = raw - given @ view[:, 0]
    spreading = [c for c in Column if c not in (*unused, Column.SHARED_NOISE)]  # noise lifts strangers all alike
    view[spreading, 1] = np.linalg.lstsq(given[:, spreading], np.log(abs(errors) + 0.25 * errors.std()))[0]
    view[0, 1] += np.log((errors * np.exp(-given @ view[:, 1])).std())
    return view.astype(np.float32)


def _fit_change(scenes: Sequence[Scene]) -> tuple[float, float]:
    """Return a ScoreNorm's `half_sure_s` and `change`."""
    turn_s, segment_s, similarities = np.vstack([scene.continuations for scene in scenes]).T
    half_sure_s = min(
        np.geomspace(0.5, 30, 60), key=lambda s: abs(similarities - usual_similarity(turn_s, segment_s, s)).mean()
    )
    return float(half_sure_s), float(
        np.quantile(similarities / usual_similarity(turn_s, segment_s, half_sure_s), FALSE_CHANGES)
    )
