"""Learning from use: speech that a PIN or an administrator has vouched for is added to its speaker."""

from contextlib import suppress
from datetime import timedelta

import numpy as np

from ggmm_stream.config import Config
from ggmm_stream.enrolment import voices
from ggmm_stream.enrolment.enroller import Refused, checking_model
from ggmm_stream.enrolment.takes import amplified
from ggmm_stream.errors import GgmmError
from ggmm_stream.recognition.policy import MIN_SPEECH_S
from ggmm_stream.recognition.roster import build_cache
from ggmm_stream.scoring.model import load_model
from ggmm_stream.scoring.speech import Speech
from ggmm_stream.speakers.gallery import Gallery
from ggmm_stream.speakers.record import Origin, Record, Recording

# A voice must score what this share of strangers would reach against the enrolled speech.
OWNERS_RATE = 0.2  # only what is clearly someone else's is refused
OPERATORS_RATE = 0.05  # it must have come close
MOST_A_DAY = 10
MOST_SEGMENTS = 2  # of an utterance's end: 6 s at most, so that the allowance holds a day's and they can be counted


def confirm(config: Config, typed: str, speech: Speech, site: str | None, *, by_owner: bool) -> float:
    """Return the seconds of speech that were stored.

    The voice is judged against enrolled speech alone, so that confirmations cannot walk a name away step by step.
    """
    gallery, model = Gallery(config.gallery), checking_model(config)
    name, parts = gallery.enrolled_name(typed), speech.parts
    speech = Speech(parts[-MOST_SEGMENTS:])
    if speech.seconds < MIN_SPEECH_S:
        raise Refused(f"there is under {MIN_SPEECH_S:g} s of speech, so nothing was learnt")
    halves = [half for part in speech.parts if (half := Speech([part])).seconds >= MIN_SPEECH_S]
    if voices.foreign_windows(model, parts) or (len(halves) == 2 and not model.is_one_voice(*halves)):
        raise Refused("that holds more than one voice, so nothing was learnt")
    judged = gallery.record(name)
    table = voices.claim_against(model, list(model.vad.speech_in(judged.enrolled())), speech)
    if not table or table.score < table.norm.threshold(1, OWNERS_RATE if by_owner else OPERATORS_RATE):
        remedy = "if it is theirs, enrol them here with --add" if by_owner else "an administrator may still confirm it"
        raise Refused(f"that voice is too unlike {name!r}, so nothing was learnt; {remedy}")
    origin = Origin.now(site, confirmed=True)
    recording = Recording(amplified(np.concatenate([part.segment.samples for part in speech.parts])), origin)

    def extended(record: Record | None) -> Record:
        if not record or record.header.id != judged.header.id:
            raise Refused(f"{name!r} was removed just now")
        if sum(_same_day(origin, earlier) for earlier in record.header.origins) >= MOST_A_DAY:
            raise Refused(f"{name!r} has been confirmed {MOST_A_DAY} times in the last day, which is the limit")
        return record.followed_by([recording])

    speaker = gallery.change(name, extended)
    with suppress(GgmmError):  # the speech has changed again since, and whoever changed it builds the model
        build_cache(gallery, speaker, load_model(config))
    return float(speech.seconds)


def _same_day(new: Origin, earlier: Origin) -> bool:
    return bool(earlier.confirmed and new.date and earlier.date and abs(new.date - earlier.date) < timedelta(days=1))
