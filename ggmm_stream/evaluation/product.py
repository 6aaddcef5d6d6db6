"""The product's trials: who scores best in each clip, and whom it would name in each visit."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np

from ggmm_stream.evaluation.experiment import Experiment, Subjects
from ggmm_stream.evaluation.measures import Figures, Trials, percent, rate
from ggmm_stream.evaluation.split import Person, cut
from ggmm_stream.features.segmenter import WINDOW_S
from ggmm_stream.recognition.turn import VISIT_S
from ggmm_stream.recognition.utterance import Spoken

PHRASE_S = 2.5
PHRASE_FIGURES = ("phrases_known", "phrases_of_strangers", "claims_accepted", "false_claims_accepted")
HALVES = ("even", "odd")  # each person is a member of one and a stranger to the other


@dataclass
class Outcome:
    """One person's. Each list of visits has only those that hold speech."""

    problems: list[str]
    clips: list[np.ndarray | None] = field(default_factory=list)  # everyone's scores
    leading: list[list[bool]] = field(default_factory=list)  # whether they scored best, after each window of a visit
    as_member: list[set[str]] = field(default_factory=list)  # the names given in a visit
    as_stranger: list[set[str]] = field(default_factory=list)
    phrases: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))  # by PHRASE_FIGURES
    thresholds: list[float] = field(default_factory=list)  # of clips


def evaluate_product(subjects: Subjects) -> Figures:
    experiment, names = subjects.experiment, subjects.experiment.names
    for half, label in enumerate(HALVES):
        experiment.copy_gallery(label, without=names[1 - half :: 2])
    outcomes: list[Outcome] = subjects.workers.map("Testing", "people", partial(_hear, experiment), subjects.people)
    trials = Trials.of([[scores for scores in outcome.clips if scores is not None] for outcome in outcomes])
    visits = [(name, given) for name, outcome in zip(names, outcomes, strict=True) for given in outcome.as_member]
    leading = [visit for outcome in outcomes for visit in outcome.leading]
    confusions = Counter(zip(trials.truth[~trials.correct], trials.rivals()[~trials.correct], strict=True))
    return overview(
        subjects, trials, sum(len(o.clips) for o in outcomes), [p for o in outcomes for p in o.problems]
    ) | {
        "method": experiment.config.method + (" with a second opinion" if experiment.config.embedding_model else ""),
        "accuracy": rate(trials.correct),
        "equal_error_rate": trials.equal_error_rate(),
        "false_accept_rate": percent(experiment.config.false_accept_rate),
        "members_known": rate(name in given for name, given in visits),
        "members_misnamed": rate(bool(given - {name}) for name, given in visits),
        "strangers_named": rate(bool(given) for outcome in outcomes for given in outcome.as_stranger),
        **{key: rate(passed for outcome in outcomes for passed in outcome.phrases[key]) for key in PHRASE_FIGURES},
        "threshold": trials.operating_point(float(np.median([each for o in outcomes for each in o.thresholds]))),
        "by_population": trials.by_population(),
        "by_length": [
            {"seconds": (n + 1) * WINDOW_S} | rate(visit[n] for visit in leading if len(visit) > n)
            for n in range(max(map(len, leading), default=0))
        ],
        "by_person": [
            {
                "name": name,
                "accuracy": rate(trials.correct[trials.truth == place]),
                "known": rate(name in given for given in outcome.as_member),
                "named_as_stranger": rate(map(bool, outcome.as_stranger)),
            }
            for place, (name, outcome) in enumerate(zip(names, outcomes, strict=True))
        ],
        "confusions": [
            {"speaker": names[speaker], "taken_for": names[rival], "clips": count}
            for (speaker, rival), count in confusions.most_common()
        ],
        "det": trials.det(),
        "scores": trials.distributions(),
    }


def overview(subjects: Subjects, trials: Trials, n_clips: int, problems: list[str]) -> Figures:
    """Return what was tried, and what could not be."""
    names = subjects.experiment.names
    if untested := [repr(names[place]) for place in np.setdiff1d(range(len(names)), trials.truth)]:
        problems = [*problems, f"{', '.join(untested)}: enrolled, but no speech was left to test"]
    return {
        "people": len(names),
        "split": asdict(subjects.experiment.split),
        "clips": len(trials.truth),
        "clips_without_speech": n_clips - len(trials.truth),
        "problems": list(dict.fromkeys(subjects.problems + problems)),
    }


def _hear(experiment: Experiment, person: Person) -> Outcome:
    outcome, place = Outcome(person.problems), experiment.names.index(person.name)
    for samples in experiment.split.tests(person):
        decisions = [experiment.decisions(clip)[0] for clip in cut(samples, WINDOW_S)]
        outcome.clips += map(experiment.scores, decisions)
        outcome.thresholds += [decision.threshold for decision in decisions if decision.threshold is not None]
        for phrase in cut(samples, PHRASE_S)[::2]:
            _say(experiment, Spoken.of_recording([phrase], experiment.model.vad), place, outcome.phrases)
        for visit in cut(samples, VISIT_S):
            running = [experiment.scores(decision) for decision in experiment.decisions(visit)]
            if any(scores is not None for scores in running):
                outcome.leading.append(_leading(running, place))
                for names, half in ((outcome.as_member, place % 2), (outcome.as_stranger, 1 - place % 2)):
                    names.append({d.speaker for d in experiment.decisions(visit, HALVES[half]) if d.speaker})
    return outcome


def _say(experiment: Experiment, spoken: Spoken, place: int, passed: dict[str, list[bool]]) -> None:
    """As a stranger to the other half, the speaker claims each of its names in turn."""
    if spoken.speech.parts:
        name, own, other = experiment.names[place], HALVES[place % 2], HALVES[1 - place % 2]
        others = experiment.names[1 - place % 2 :: 2]
        victim = others[(place + len(passed[PHRASE_FIGURES[0]])) % len(others)]
        questions = (own, None), (other, None), (own, name), (other, victim)
        for key, (half, claimed) in zip(PHRASE_FIGURES, questions, strict=True):
            speaker = experiment.answer(spoken, half, claimed).speaker
            passed[key].append(speaker == name if half == own else speaker is not None)


def _leading(running: list[np.ndarray | None], place: int) -> list[bool]:
    """Windows without speech do not count towards a test's length."""
    return [np.count_nonzero(scores >= scores[place]) == 1 for scores in running if scores is not None]
