"""How well wrong voices are kept out of a name, and what that costs the right ones.

    python benchmarks/guards.py DIR

DIR is laid out as for habits.py.
"""

import argparse
import logging
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from habits import as_recorded, at_door, cut, rng, share, table  # first, since it keeps BLAS to one thread

# isort: split
import numpy as np

from ggmm_stream import Config, GgmmError, Identifier, Recognizer
from ggmm_stream.audio import RATE, decoding
from ggmm_stream.audio.folders import folder_tree
from ggmm_stream.enrolment import confirmation
from ggmm_stream.recognition.utterance import Spoken
from ggmm_stream.training.acoustics import through_line

PHRASE_S = 2.5
THIEFS_TRIES = 50


def fresh(scratch):
    return Recognizer(Path(tempfile.mkdtemp(dir=scratch)), Config())


def is_stored(recognizer, samples, **how):
    with suppress(GgmmError):
        return bool(recognizer.enroll("ann", samples, sample_rate=RATE, **how))
    return False


def enrolment(people, scratch):
    names, outcomes = list(people), {}
    for name, other in zip(names, np.roll(names, 1), strict=True):
        first, *later = people[name]
        additions = {}
        for own in (cut(session, 0, 10) for session in later[:1]):
            additions["`--add` of another day"] = own
            additions["The same, across a noisy room"] = at_door(own)
            additions["The same, by telephone"] = through_line(own, rng)
        additions["`--add` of someone else"] = cut(people[other][0], 0, 10)
        is_stored(recognizer := fresh(scratch), cut(first, 0, 20), force=True)
        for case, samples in additions.items():
            outcomes.setdefault(case, []).append(stored := is_stored(recognizer, samples, add=True))
            if stored:
                recognizer.roster.gallery.forget("ann", {2})
        both = np.concatenate([voice / voice.std() for voice in (cut(people[n][0], 0, 10) for n in (name, other))]) / 20
        outcomes.setdefault("Two people in one file", []).append(is_stored(fresh(scratch), both))
        outcomes.setdefault("The same, in one room", []).append(is_stored(fresh(scratch), at_door(both)))
    table(["Enrolment", "Stored"], *([case, share(stored)] for case, stored in outcomes.items()))


def phrases_of(sessions, count):
    speech = np.concatenate(sessions)
    starts = rng.uniform(0, len(speech) / RATE - PHRASE_S, count)
    return [at_door(np.pad(cut(speech, start, PHRASE_S), RATE // 2)) for start in starts]


def thieves(people, scratch, count):
    """A lone member enrolled elsewhere. The thief has their PIN, and no daily cap holds them back."""
    names, outcomes = [name for name in people if len(people[name]) > 1], {}
    vad = fresh(scratch).roster.model.vad
    probes = {name: Spoken.of_recording([at_door(cut(own[0], 0, 10))], vad) for name, own in people.items()}
    for name in names[:count]:
        for kind in ("any stranger", "the most similar stranger"):
            is_stored(recognizer := fresh(scratch), as_recorded(cut(people[name][0], 0, 20)), force=True)
            models = recognizer.roster.snapshot.models
            others = sorted(people.keys() - {name}, key=lambda other: (models.score(probes[other].speech).score, other))
            speech = np.concatenate(people[rng.choice(others) if kind == "any stranger" else others[-1]])
            early, late = np.array_split(speech, 2)
            tests = {
                f"Thief: {kind}": phrases_of([late], 15),
                f"Their victim ({kind})": phrases_of(people[name][1:], 5),
            }
            for stage in range(2):
                for who, phrases in tests.items():
                    passed = [bool(recognizer.verify("ann", each, sample_rate=RATE).speaker) for each in phrases]
                    outcomes.setdefault(who, ([], []))[stage].extend(passed)
                for phrase in phrases_of([early], THIEFS_TRIES * (not stage)):
                    with suppress(GgmmError), patch.object(confirmation, "MOST_A_DAY", THIEFS_TRIES):
                        heard = Spoken.of_recording([phrase], vad).speech
                        confirmation.confirm(recognizer.config, "ann", heard, "door", by_owner=False)
    table(["Claims accepted", "Before", "After"], *([who, *map(share, stages)] for who, stages in outcomes.items()))


def television(people, scratch, count):
    """A lone member enrolled at the door, where other people then talk for ten minutes."""
    known = {"A quiet room": [], "After ten minutes of talk": []}
    for name in [name for name in people if len(people[name]) > 1][:count]:
        is_stored(recognizer := fresh(scratch), at_door(cut(people[name][0], 0, 20)), force=True)
        talkers = rng.choice(sorted(people.keys() - {name}), 40)
        talk = at_door(np.concatenate([np.resize(people[other][0], 15 * RATE) for other in talkers]))
        visits = [np.pad(phrase, (4 * RATE, RATE // 2)) for phrase in phrases_of(people[name][1:], 5)]
        for outcomes, before in zip(known.values(), (talk[:0], talk), strict=True):
            identifier = Identifier(recognizer.roster, utterances=True)
            identifier.push(before)
            identifier.finish()
            for visit in visits:
                outcomes.append(any(each.speaker for each in identifier.push(visit) + identifier.finish()))
    table(["A member's phrase", "Named"], *([case, share(outcomes)] for case, outcomes in known.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--members", type=int, default=20, help="how many are robbed, and listen to talk")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # those of each enrolment
    people = {name: [decoding.read(path) for path in paths] for name, paths in folder_tree(options.folder).items()}
    with tempfile.TemporaryDirectory() as scratch:
        enrolment(people, scratch)
        thieves(people, scratch, options.members)
        television(people, scratch, options.members)


if __name__ == "__main__":
    main()
