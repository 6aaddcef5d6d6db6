"""Says in plain words why speakers are turned away, and what would help."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from ggmm_stream.recognition.history import History
from ggmm_stream.recognition.policy import Policy, Verdict
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.site import Site
from ggmm_stream.scoring.fusion import Column
from ggmm_stream.scoring.normalisation import CLEARLY_UNLIKE
from ggmm_stream.scoring.speech import Speech

ENOUGH_FITTING = 1.0  # other voices from a speaker's site
MOST_LOOKED_AT = 20  # speakers
CLOSE = 1.0  # deviations
AMPLE_SPEECH_S, AMPLE_ENROLMENT_S = 2.0, 15
NOISY_DB = 15


def site_advice(site: Site, names: Sequence[str]) -> str:
    """Return what would help, if most of these speakers are held to the strict threshold."""
    alone = [site.speakers.n_fitting(name) < ENOUGH_FITTING for name in names[:MOST_LOOKED_AT]]
    if 2 * sum(alone) <= len(alone):
        return ""
    return (
        "few other voices were recorded alike, so the threshold is strict; enrol or confirm three more people "
        "through the same microphone, or use `ggmm-stream calibrate`"
    )


def explain(
    roster: Roster, typed: str, speech: Speech, site_name: str, history: History, origin: list[str]
) -> list[str]:
    """Return sentences on whether this speech passes as that speaker. `origin` names it as `confirm` would."""
    name, site = roster.gallery.enrolled_name(typed), roster.site(site_name)
    if name not in site.speakers.places or site.fault:
        return [f"{name} cannot be named: {site.fault or '; '.join(roster.problems)}."]
    if not speech.parts:
        return ["No speech was heard. Check the microphone's level with `ggmm-stream status`."]
    policy = Policy(site, history, roster.config.false_accept_rate)
    claim, naming = policy.on_utterance(speech, name, counts=False), policy.on_utterance(speech, counts=False)
    lines = [f"As a claim to be {name}, this speech {_outcome(claim, name)}."]
    if naming.table and naming.table.candidate != name:
        lines.append(f"It is more like {naming.table.candidate}, and with no claim it {_outcome(naming, name)}.")
    else:
        lines.append(f"It is more like {name} than anyone else, and with no claim it {_outcome(naming, name)}.")
    if claim.speaker and naming.speaker == name:
        return lines
    learn = f"If it was {name}, have it learnt: ggmm-stream confirm {shlex.join([name, *origin])}"
    return [*lines, *_obstacles(roster, site, speech, claim, history), learn]


def _outcome(verdict: Verdict, name: str) -> str:
    assert verdict.table
    figures = f"it scores {verdict.table.score:.1f} and needs {verdict.threshold:.1f}"
    if verdict.speaker:
        return f"passes{f' as {verdict.speaker}' * (verdict.speaker != name)}: {figures}"
    if verdict.shortfall <= 0 or verdict.status == "too_short":
        return f"is turned away ({verdict.reason}): {figures}"
    return f"{'comes close' if verdict.shortfall < CLOSE else 'falls far short'}: {figures}"


def _obstacles(roster: Roster, site: Site, speech: Speech, claim: Verdict, history: History) -> Iterator[str]:
    assert claim.table
    name, row = claim.table.candidate, claim.table.row
    add = f"ggmm-stream enroll --add {shlex.quote(name)}, with a recording or with --source"
    snr_db = np.median([part.segment.snr_db(part.segment.band) for part in speech.parts])
    enrolled_s = roster.snapshot.speakers[name].seconds
    if speech.seconds < AMPLE_SPEECH_S:
        yield f"There was too little speech: {speech.seconds:.1f} s. Ask for a whole sentence."
    if snr_db < NOISY_DB:
        yield f"There was noise: the speech was {snr_db:.0f} dB above it. Have them stand closer to the microphone."
    if row[Column.UNLIKE_LINE] > 0.5 or row[Column.LIKENESS] < CLEARLY_UNLIKE:
        yield f"{name} enrolled through another microphone, room or line. Add speech from this one: {add}."
    if enrolled_s < AMPLE_ENROLMENT_S:
        yield f"The enrolment is thin, at {enrolled_s:.0f} s. Add more: {add}."
    if history.utterance_tries.share(name) < 1:
        yield "Many near misses at this name have raised the threshold. That fades within about ten minutes."
    if site.shift > 0:
        yield f"This input's calibration raised the threshold by {site.shift:.1f}."
    if advice := site_advice(site, [name]):
        yield f"{advice[0].upper()}{advice[1:]}."
