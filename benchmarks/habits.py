"""How recognition depends on what people do: short phrases, longer enrolment, talking at once, trying for long.

    python benchmarks/habits.py DIR

DIR holds <name>/<sessions>: twenty people or more, each with 40 s in the first, and ten with two more sessions.
People are enrolled ten at a time, and the others are their strangers.
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1")  # before NumPy is imported; idle threads spin

import numpy as np

from ggmm_stream import Gallery, Identifier, Recognizer, Roster
from ggmm_stream.audio import RATE, decoding
from ggmm_stream.audio.folders import folder_tree
from ggmm_stream.training import acoustics
from ggmm_stream.training.augmentation import Site

HOUSEHOLD = 10
rng = np.random.default_rng(0)
DOOR = Site(
    acoustics.convolve(acoustics.room(rng), acoustics.microphone(rng)), acoustics.coloured_noise(rng, 30 * RATE), 20
)


def cut(samples, start_s, seconds):
    return samples[int(start_s * RATE) : int((start_s + seconds) * RATE)]


def as_recorded(samples):
    return samples + rng.normal(0, 0.003 * samples.std(), len(samples)).astype(np.float32)  # no room is dead silent


def at_door(samples):
    return DOOR.hear(samples, rng)


def households(enrolments, scratch):
    names = list(enrolments)
    for start in range(0, len(names) - HOUSEHOLD + 1, HOUSEHOLD):
        gallery = Gallery(Path(tempfile.mkdtemp(dir=scratch)))
        for name in names[start : start + HOUSEHOLD]:
            Recognizer(gallery.path).enroll(name, *enrolments[name], sample_rate=RATE, force=True)
        yield Roster(gallery)


def namings(roster, samples):
    identifier = Identifier(roster, utterances=True)
    return [decision for decision in identifier.push(samples) + identifier.finish() if decision.speaker]


def share(outcomes):
    return f"{100 * np.mean(outcomes):.1f}% of {len(outcomes)}"


def table(*rows):
    print(*("| " + " | ".join(map(str, row)) + " |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])), sep="\n")
    print(flush=True)


def phrases(people, scratch):
    """One phrase at a random offset from the window grid, with quiet before and after."""
    plain, door = (
        list(households({name: [hear(cut(sessions[0], 0, 20))] for name, sessions in people.items()}, scratch))
        for hear in (as_recorded, at_door)
    )
    rows = []
    for seconds in (1.5, 2, 3, 5, 8):
        known, delays, strangers = [[], [], []], [], []
        for column, (rosters, hear) in enumerate([(plain, as_recorded), (plain, as_recorded), (door, at_door)]):
            for roster, stranger_roster in zip(rosters, rosters[1:] + rosters[:1], strict=True):
                for name, _ in itertools.product(roster.names, range(3)):
                    sources = people[name][1:] if column else [people[name][0][20 * RATE :]]
                    if not sources:
                        continue
                    source, offset_s = sources[rng.integers(len(sources))], rng.uniform(0, 2)
                    phrase = cut(source, rng.uniform(0, max(len(source) / RATE - seconds, 0)), seconds)
                    visit = hear(np.pad(phrase, (int(offset_s * RATE), 2 * RATE)))
                    ends = [decision.end_s for decision in namings(roster, visit) if decision.speaker == name]
                    known[column].append(bool(ends))
                    delays += [max(end_s - offset_s - seconds, 0) for end_s in ends[:1]]
                    strangers.append(bool(namings(stranger_roster, visit)))
        delay = "{:.1f} s, {:.1f} s".format(*np.percentile(delays, [50, 100]))
        rows.append([f"{seconds} s", *(f"{100 * np.mean(k):.0f}%" for k in known), share(strangers), delay])
    table(["Phrase", "Same session", "Another day", "Door", "Strangers named", "Delay: median, longest"], *rows)


def enrolment_lengths(people, scratch):
    """Each test is a 10 s visit from a session that no enrolment uses."""
    people = {name: sessions for name, sessions in people.items() if len(sessions) > 2}
    visits = [(name, cut(s, start, 10)) for name, sessions in people.items() for s in sessions[2:] for start in (0, 10)]
    rows = []
    for label, lengths in {"10 s": [10], "20 s": [20], "40 s": [40], "10 s on each of two days": [10, 10]}.items():
        enrolments = {
            n: [cut(s, 0, length) for s, length in zip(own, lengths, strict=False)] for n, own in people.items()
        }
        known = [
            name in {decision.speaker for decision in namings(roster, visit)}
            for roster in households(enrolments, scratch)
            for name, visit in visits
            if name in roster.names and len(visit) == 10 * RATE
        ]
        rows.append([label, share(known)])
    table(["Enrolment", "Known on another day"], *rows)


def hard_cases(people, scratch):
    """At the door: two people at once, and strangers who repeat all their speech, shuffled, for ten minutes."""
    absent, persistent = [], []
    for roster in households({name: [at_door(cut(own[0], 0, 20))] for name, own in people.items()}, scratch):
        others = [name for name in people if name not in roster.names]
        for first in [*roster.names, *rng.choice(others, HOUSEHOLD)] * 2:
            pair = {first, rng.choice([name for name in people if name != first])}
            mixed = sum(
                voice / voice.std() for voice in (np.resize(people[n][-1][-10 * RATE :], 10 * RATE) for n in pair)
            )
            absent.append(any(decision.speaker not in pair for decision in namings(roster, at_door(mixed))))
        for stranger in rng.choice(others, HOUSEHOLD, replace=False):
            speech = np.concatenate(people[stranger])
            pieces = [cut(speech, rng.uniform(0, len(speech) / RATE - 5), 5) for _ in range(120)]
            persistent.append(bool(namings(roster, at_door(np.concatenate(pieces)))))
    table(
        ["Case", "Wrongly named"],
        ["Two at once for 10 s: someone absent", share(absent)],
        ["A stranger talks for ten minutes", share(persistent)],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    tree = folder_tree(parser.parse_args().folder)
    people = {name: [decoding.read(path) for path in paths] for name, paths in tree.items()}
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (phrases, enrolment_lengths, hard_cases):
            measure(people, scratch)


if __name__ == "__main__":
    main()
