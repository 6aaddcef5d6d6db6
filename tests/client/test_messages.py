import json
from contextlib import suppress
from dataclasses import asdict

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pages import ROOT
from support.scripted import decision, health

from ggmm_stream.messages import MAX_MESSAGE_BYTES, MessageError, decode, encode, to_json

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def changed(message, **fields):
    topic, body = encode(message)
    return [topic, msgpack.packb(msgpack.unpackb(body) | fields)]


@given(st.text(min_size=1), st.text(), st.none() | NUMBERS, st.none() | st.dictionaries(st.text(), NUMBERS))
def test_any_name_survives_the_wire_and_json(name, source, score, scores):
    sent = decision(name, source=source, score=score, scores=scores)
    assert decode(encode(sent)) == sent
    assert len(to_json(sent).splitlines()) == 1
    assert json.loads(to_json(sent)) == msgpack.unpackb(encode(sent)[1])


def test_topics_end_in_a_slash():
    sent = health(source="room1")
    assert [encode(sent)[0], encode(decision(source="room1"))[0]] == [b"health/room1/", b"decision/room1/"]
    assert decode(encode(sent)) == sent


def test_json_is_strict_utf8_and_cannot_steer_a_terminal():
    line = to_json(decision("李明\x1b\x9b", source="caf\udce9.wav", score=float("nan"), scores={"a": float("inf")}))
    assert "李明" in line and line.isprintable()
    assert json.loads(line.encode())["score"] is None and json.loads(line)["scores"] == {}


@pytest.mark.parametrize("fields", [{"status": "probably"}, {"status": "unknown"}, {"speaker": None}, {"speaker": ""}])
def test_only_identified_with_a_name_names_anyone(fields):
    read = decode(changed(decision("ann"), **fields))
    assert (read.status, read.speaker) == ("unknown", None)


def test_a_later_release_may_add_fields_and_states_but_not_change_the_format():
    assert decode(changed(decision("ann"), mood="fine", end_s=2)).speaker == "ann"
    assert decode(changed(health(), state="recalibrating")).state == "down"
    with pytest.raises(MessageError, match="format 1"):
        decode(changed(decision("ann"), version=2))


@pytest.mark.parametrize("value", [None, "now", float("nan"), True, [1.0]])
def test_a_decision_without_a_real_time_is_refused(value):
    with pytest.raises(MessageError, match="time"):
        decode(changed(decision("ann"), time=value))


def test_an_oversized_message_is_refused():
    with pytest.raises(MessageError, match="at most"):
        decode(changed(decision("ann"), padding=bytes(MAX_MESSAGE_BYTES)))


@given(st.sampled_from(list(asdict(decision()))), ANYTHING)
def test_a_field_of_any_type_gives_a_sound_decision_or_a_message_error(field, value):
    with suppress(MessageError):
        read = decode(changed(decision("ann"), **{field: value}))
        assert decode(encode(read)) == read


@given(st.binary(max_size=64), st.integers(0, 150))
def test_a_cut_or_random_body_is_a_message_error(noise, length):
    topic, body = encode(decision("ann"))
    for frames in ([topic, noise], [topic, body[:length]], [noise], [b"x" + noise, body]):
        with pytest.raises(MessageError):
            decode(frames)


def test_the_manual_describes_every_field():
    page = (ROOT / "docs/subscribing.md").read_text()
    assert not [field for field in asdict(decision()) | asdict(health()) if f"`{field}`" not in page]
