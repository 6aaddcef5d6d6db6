"""The paper's experiment: every system of its Table 1, on the same frames of the same clips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from ggmm_stream.evaluation import baselines
from ggmm_stream.evaluation.experiment import Experiment, Subjects
from ggmm_stream.evaluation.measures import Figures, Trials, rate
from ggmm_stream.evaluation.product import overview
from ggmm_stream.evaluation.split import Person, cut
from ggmm_stream.extractors.base import Scorer
from ggmm_stream.extractors.paper import LIMITS, N_DELTAS, fit_speaker, paper_features
from ggmm_stream.features.mfcc import WIDE
from ggmm_stream.features.segmenter import WINDOW_S
from ggmm_stream.mixture.density import shape_from_ratio
from ggmm_stream.scoring.speech import Speech

Frames = Sequence[np.ndarray]
PLOTTED = {"c1": 1, "c4": 4, "c15": 15 + N_DELTAS, "delta c1": 1 + N_DELTAS}  # columns of `paper_features`


@dataclass(frozen=True)
class System:
    key: str
    title: str
    published: float | None  # per cent correct in the paper's Table 1
    score: Callable[[Frames, Frames], np.ndarray]  # from enrolments and clips to (clips, people)


def _each(fit: Callable[[np.ndarray], baselines.Density]) -> Callable[[Frames, Frames], np.ndarray]:
    return partial(baselines.own_models, fit)


SYSTEMS = (
    System("single", "One Gaussian (GC)", 67.3, _each(baselines.single_gaussian)),
    System("tied", "Tied mixture (TGMM)", 80.2, baselines.tied_mixture),
    System("global", "Global variance (GMM-gv)", 89.7, _each(baselines.global_variance)),
    System("nodal", "Nodal variance (GMM-nv)", 94.6, _each(baselines.nodal_variance)),
    System("truncated-k-means", "Truncated, k-means (our reading)", 96.4, _each(baselines.truncated_k_means)),
    System("truncated", "Truncated, hierarchical (our reading)", 97.1, _each(baselines.truncated_hierarchical)),
    System("gaussian", "Gaussian: GG with shape 2", None, _each(partial(baselines.fixed_shape, 2.0))),
    System("laplace", "Laplace: GG with shape 1", None, _each(partial(baselines.fixed_shape, 1.0))),
    System("paper", "GG mixture, the paper's method", 97.8, _each(fit_speaker)),
)


@dataclass
class Material:
    """One person's."""

    problems: list[str]
    enrolment: np.ndarray
    clips: list[np.ndarray] = field(default_factory=list)  # the frames of each that holds speech
    mixture_scores: list[np.ndarray] = field(default_factory=list)  # the supervector's, without the network's
    default_scores: list[np.ndarray] = field(default_factory=list)
    n_clips: int = 0


def compare_systems(subjects: Subjects) -> Figures:
    people: list[Material] = subjects.workers.map(
        "Analysing", "people", partial(_gather, subjects.experiment), subjects.people
    )
    default = Trials.of([person.default_scores for person in people])
    enrolments, clips = [person.enrolment for person in people], [clip for person in people for clip in person.clips]
    scores = subjects.workers.map("Comparing", "systems", partial(_score, enrolments, clips), SYSTEMS)
    rows = [(s.key, s.title, s.published, own) for s, own in zip(SYSTEMS, scores, strict=True)]
    rows.append(("mixture", "Adapted GG mixture alone", None, np.array([s for p in people for s in p.mixture_scores])))
    rows.append(("adapted", "The same with the network: the default", None, default.scores))
    trials = {key: Trials(_standardised(own), default.truth) for key, *_, own in rows}
    return overview(
        subjects, default, sum(p.n_clips for p in people), [text for p in people for text in p.problems]
    ) | {
        "systems": [
            {
                "key": key,
                "title": title,
                "published": published,
                "accuracy": rate(trials[key].correct),
                "lead_over_gaussian": trials[key].lead_over(trials["gaussian"]),
                "equal_error_rate": trials[key].equal_error_rate(),
                "by_population": trials[key].by_population(),
                "det": trials[key].det(),
            }
            for key, title, published, _ in rows
        ],
        "histograms": _histograms(enrolments),
    }


def _gather(experiment: Experiment, person: Person) -> Material:
    vad, extractor = experiment.model.vad, experiment.model.supervectors[WIDE]
    enrolment = _enrolment(experiment, person.name)
    material = Material(person.problems, np.vstack([paper_features(part.segment, WIDE) for part in enrolment.parts]))
    for clip in (clip for samples in experiment.split.tests(person) for clip in cut(samples, WINDOW_S)):
        material.n_clips += 1
        if (scores := experiment.scores(experiment.decisions(clip)[0])) is not None:
            speech = Speech(vad.speech_in([clip]))
            material.default_scores.append(scores)
            material.mixture_scores.append(_mixture_scorer(experiment)(speech.embedding(extractor)))
            material.clips.append(paper_features(speech.parts[0].segment, WIDE))
    return material


def _enrolment(experiment: Experiment, name: str) -> Speech:
    return Speech(experiment.model.vad.speech_in(experiment.gallery().record(name).enrolled()))


@cache
def _mixture_scorer(experiment: Experiment) -> Scorer:
    extractor = experiment.model.supervectors[WIDE]
    embeddings = (_enrolment(experiment, name).embedding(extractor) for name in experiment.names)
    return extractor.scorer([extractor.speaker_model(embedding) for embedding in embeddings])


def _score(enrolments: Frames, clips: Frames, system: System) -> np.ndarray:
    return system.score(enrolments, clips)


def _standardised(scores: np.ndarray) -> np.ndarray:
    """One threshold on raw likelihoods would mostly measure the clip. No clip's ranking changes."""
    return (scores - scores.mean(axis=1, keepdims=True)) / (scores.std(axis=1, keepdims=True) + 1e-9)


def _histograms(enrolments: Frames) -> list[Figures]:
    """Each person's frames are in their own mean and deviation, or differences between people would set the shape."""
    frames = np.vstack([(own - own.mean(axis=0)) / (own.std(axis=0) + 1e-9) for own in enrolments])
    edges = np.linspace(-5, 5, 61)
    return [
        {
            "feature": name,
            "edges": edges.round(4).tolist(),
            "density": (np.histogram(frames[:, column], edges)[0] / len(frames) / np.diff(edges)).round(6).tolist(),
            "shape": round(float(shape_from_ratio(abs(frames[:, column]).mean() ** 2, LIMITS.shapes)), 2),
        }
        for name, column in PLOTTED.items()
    ]
