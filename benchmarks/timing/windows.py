"""The cost of a window through `Identifier.push`."""

from functools import partial
from unittest.mock import patch

import numpy as np

from ggmm_stream import Config, Identifier, Roster
from ggmm_stream.audio import RATE
from ggmm_stream.extractors import paper
from ggmm_stream.scoring import model
from timing.measure import Row, ms, race, seconds_of
from timing.peers import COEFFICIENTS, COMPONENTS

SKLEARN = f"scikit-learn, {COMPONENTS} x {COEFFICIENTS}"


def window_cost(roster, samples, repeats, chunk=RATE):
    """Return the CPU seconds a window, and the decisions."""
    chunks, decisions = list(samples.reshape(-1, chunk)), []

    def listen():
        identifier = Identifier(roster)
        decisions[:] = [decision for piece in chunks for decision in identifier.push(piece)]

    listen()
    return seconds_of(listen, repeats) / len(decisions), decisions


def speech_cost(stage, roster, chunk=RATE):
    cost_s, decisions = window_cost(roster, stage.talk, stage.size.repeats, chunk)
    # Other sound is cheaper, and would flatter the figure.
    assert np.mean([each.status != "no_speech" for each in decisions]) >= 0.9, "too few windows held speech"
    return cost_s


def push(stage):
    roster = Roster(stage.gallery())
    what, cost_s = "A window of speech, 100 enrolled: `push`, 1 s chunks", speech_cost(stage, roster)
    yield race(what, cost_s, "CAM++", stage.cam_s, 30)
    yield race("The same", cost_s, SKLEARN, stage.mixtures_s, 10)
    yield race("`push`, 10 ms chunks", speech_cost(stage, roster, RATE // 100), "CAM++", stage.cam_s, 30)


def paper_method(stage):
    def cost(name):
        config = Config(method="paper")
        return speech_cost(stage, Roster(stage.crowd(name, 100, stage.size.slow_voices, config), config))

    # The product has no setting for the size of a mixture. At this size its calibration is off, but costs the same.
    with (
        patch.object(paper, "paper_features", partial(paper.paper_features, n_cepstra=COEFFICIENTS, n_deltas=0)),
        patch.object(paper, "fit_speaker", partial(paper.fit_speaker, max_components=COMPONENTS, min_gain=0)),
        patch.object(
            model,
            "PaperExtractor",
            lambda band, all_voices: paper.PaperExtractor(band, all_voices.marginal(COEFFICIENTS)),
        ),
        patch.object(model, "_loaded", model._loaded.__wrapped__),  # keeps this model out of the cache
    ):
        small_s = cost("paper-small")
    yield race(f"The paper's method, {COMPONENTS} x {COEFFICIENTS}", small_s, SKLEARN, stage.mixtures_s, 10)
    shipped = f"The paper's method as shipped, {paper.N_CEPSTRA + paper.N_DELTAS} coefficients"
    yield race(shipped, cost("paper"), SKLEARN, stage.mixtures_s)


def scale(stage):
    base_s = speech_cost(stage, Roster(stage.gallery()))
    for count, limit in zip(stage.size.crowds, (2.5, 30), strict=True):
        cost_s = speech_cost(stage, Roster(stage.gallery(count)))
        ours = f"{ms(cost_s)}, {cost_s / base_s:.1f} times the cost"
        yield Row(f"{count:,} enrolled", ours, f"100: {ms(base_s)}", f"{limit} times", cost_s <= limit * base_s)


def silence(stage):
    roster = Roster(stage.gallery())
    speech_s = speech_cost(stage, roster)
    for name, samples in (("room noise", stage.room_noise), ("zeros", np.zeros_like(stage.talk))):
        cost_s, _ = window_cost(roster, samples, stage.size.repeats)
        ours = f"{ms(cost_s)}, {cost_s / speech_s:.0%} of speech"
        yield Row(f"A window of {name}", ours, f"speech: {ms(speech_s)}", "33%", cost_s <= speech_s / 3)


def second_opinion(stage):
    if not stage.embedding_model:
        return
    config = Config(embedding_model=stage.embedding_model)
    roster = Roster(stage.crowd("second-opinion", 100, stage.size.slow_voices, config), config)

    def cost(visits):
        decisions = []
        cost_s = seconds_of(lambda: [decisions.extend(Identifier(roster).push(visit)) for visit in visits])
        return cost_s / len(decisions)

    cost(stage.visits[:1])
    members_s, strangers_s = cost(stage.visits[::2]), cost(stage.visits[1::2])
    what = f"Second opinion over 10 s visits (members {ms(members_s)}, strangers {ms(strangers_s)})"
    yield race(what, (members_s + strangers_s) / 2, "CAM++", stage.cam_s, 2)
