import shutil
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.galleries import contents, files, keep, sound

from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers import gallery as gallery_module
from ggmm_stream.speakers.gallery import Gallery
from ggmm_stream.speakers.names import clean_name, folder_of, name_of
from ggmm_stream.speakers.record import Origin, Recording


@pytest.fixture
def store(tmp_path):
    return Gallery(tmp_path / "data" / "gallery")


def test_reading_a_missing_gallery_finds_nobody_and_creates_nothing(store):
    assert store.speakers() == ([], [])
    assert store.read_calibration("mic") is None
    store.remove_calibration("mic")
    with pytest.raises(GgmmError, match="nobody is enrolled"):
        store.remove("ann")
    assert not store.path.parent.exists()


def test_speech_comes_back_exactly_and_a_name_in_use_needs_add_or_replace(store):
    a, b, c = sound(1), sound(2), sound(3)
    keep(store, "ann", [a])
    with pytest.raises(GgmmError, match=r"--add.*--replace"):
        keep(store, "ann", [b])
    keep(store, "ann", [b], "add")
    keep(store, "ann", [b], "add")
    assert contents(store) == {"ann": [a.tobytes(), b.tobytes()]}
    keep(store, "ann", [c], "replace")
    assert contents(store) == {"ann": [c.tobytes()]}


def test_new_speech_displaces_the_oldest(store):
    oldest, older, new = sound(1, 30), sound(2, 80), sound(3, 50)
    keep(store, "ann", [oldest, older])
    assert keep(store, "ann", [new], "add").seconds == 120
    assert contents(store) == {"ann": [older[10 * 16000 :].tobytes(), new.tobytes()]}


def test_confirmed_speech_has_an_allowance_of_its_own(store):
    keep(store, "ann", [enrolled := sound(0, 120)])
    origin = Origin.now("door", confirmed=True)
    record = store.record("ann").followed_by([Recording(sound(seed, 25), origin) for seed in (1, 2, 3)])
    assert [each.tobytes() for each in record.enrolled()] == [enrolled.tobytes()]
    assert [len(each) / 16000 for each in record.confirmed()] == [10, 25, 25]


def test_an_id_stays_with_the_person_and_not_with_the_name(store):
    first = keep(store, "ann", [sound(1)]).id
    assert keep(store, "ann", [sound(2)], "add").id == keep(store, "ann", [sound(3)], "replace").id == first
    store.rename("ann", "anne")
    assert store.speaker("anne").id == first
    store.remove("anne")
    assert keep(store, "anne", [sound(3)]).id != first


def test_a_recording_can_be_forgotten_but_not_the_whole_enrolment(store):
    keep(store, "ann", [sound(1, 6), sound(2, 3), sound(3, 3)])
    with pytest.raises(GgmmError, match="no recording 4"):
        store.forget("ann", {2, 4})
    with pytest.raises(GgmmError, match="too little"):
        store.forget("ann", {1, 2})
    store.forget("ann", {2})
    assert contents(store) == {"ann": [sound(1, 6).tobytes(), sound(3, 3).tobytes()]}


def test_the_stamp_tells_of_every_change_and_of_nothing_else(store):
    stamps = [store.stamp()]
    for change in (
        lambda: keep(store, "ann", [sound(1)]),
        lambda: keep(store, "ann", [sound(2)], "add"),
        lambda: keep(store, "bob", [sound(3)]),
        lambda: store.rename("ann", "anne"),
        lambda: store.write_calibration("door/1", b"x"),
        lambda: store.remove_calibration("door/1"),
        lambda: store.remove("anne"),
    ):
        change()
        stamps.append(store.stamp())
    assert len(set(stamps)) == len(stamps)
    store.write_cache(store.speaker("bob"), "adapted-1", b"model")
    assert store.stamp() == stamps[-1]
    shutil.rmtree(store.path / folder_of("bob"))
    assert store.stamp() not in stamps


def test_a_cache_serves_only_the_speech_and_tag_that_made_it(store):
    first = keep(store, "ann", [sound(1)])
    for tag in ("adapted-1", "adapted-2", "paper-1"):
        store.write_cache(first, tag, f"model\n{tag}".encode())
    assert store.read_cache(first, "adapted-1") is None
    assert store.read_cache(first, "adapted-2") == b"model\nadapted-2"

    cache = store.path / folder_of("ann") / "paper.cache"
    cache.write_bytes(cache.read_bytes()[:-1])
    assert store.read_cache(first, "paper-1") is None

    second = keep(store, "ann", [sound(2)], "replace")
    store.write_cache(first, "adapted-2", b"late")
    assert store.read_cache(second, "adapted-2") is None
    assert not list(store.path.rglob("*.cache"))

    store.remove("ann")
    store.write_cache(second, "adapted-2", b"late")
    assert [path.name for path in store.path.iterdir()] == ["gallery.json"]


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-2]),
        lambda path: path.write_bytes(path.read_bytes()[:-2] + b"!!"),
        lambda path: path.write_bytes(b"[" * 9999),
    ],
)
def test_a_damaged_speaker_is_named_and_skipped_and_can_be_replaced(store, damage):
    keep(store, "Zoë", [sound(1)])
    bob = keep(store, "bob", [sound(2)])
    damage(store.path / folder_of("Zoë") / "speech")
    speakers, (problem,) = store.speakers(verify=True)
    assert speakers == [bob]
    assert "'Zoë' is damaged" in problem
    with pytest.raises(GgmmError, match="--replace"):
        keep(store, "Zoë", [sound(3)], "add")
    keep(store, "Zoë", [sound(3)], "replace")
    assert set(contents(store)) == {"Zoë", "bob"}


@pytest.mark.parametrize(
    ("marker", "cause"), [('{"format": 3}', "newer than 2; upgrade"), ("{", "is damaged"), (None, "holds other files")]
)
def test_a_newer_or_foreign_folder_is_refused_untouched(store, marker, cause):
    ann = keep(store, "ann", [sound(1)])
    (store.path / ".scratch-file").write_text("of a later release")
    path = store.path / "gallery.json"
    path.write_text(marker) if marker else path.unlink()
    before = files(store.path), store.stamp()
    for attempt in (
        store.speakers,
        lambda: keep(store, "bob", [sound(2)]),
        lambda: store.remove("ann"),
        lambda: store.rename("ann", "bob"),
        lambda: store.write_calibration("mic", b"x"),
    ):
        with pytest.raises(GgmmError, match=cause):
            attempt()
    store.write_cache(ann, "adapted-1", b"model")
    assert (files(store.path), store.stamp()) == before


def test_a_full_gallery_refuses_only_newcomers(store, monkeypatch):
    monkeypatch.setattr(gallery_module, "MAX_SPEAKERS", 1)
    keep(store, "ann", [sound(1)])
    keep(store, "ann", [sound(2)], "add")
    with pytest.raises(GgmmError, match="most speakers allowed"):
        keep(store, "bob", [sound(3)])


def test_distinct_names_never_collide_or_leave_the_gallery(store, tmp_path):
    names = [
        "Zoë",
        "Zoe",
        "李明",
        "王芳",
        "A/B",
        "A_B",
        "..",
        "../../x",
        'O"Neil',
        "Ann",
        "ann",
        "می\u200cنو",
        "李" * 50,
    ]
    for seed, name in enumerate(names):
        keep(store, name, [sound(seed)])
    assert contents(store) == {name: [sound(seed).tobytes()] for seed, name in enumerate(names)}
    assert all(store.path in path.parents for path in tmp_path.rglob("*") if path.is_file())
    with pytest.raises(GgmmError, match="already enrolled"):
        store.rename("Zoe", unicodedata.normalize("NFD", "Zoë"))
    with pytest.raises(GgmmError, match="did you mean 'Zoe'"):
        store.remove("ZOE")


@pytest.mark.parametrize("typed", ["Zoe\u0308 Li", " Zoë  Li\r\n", "\ufeffZoë\u00a0Li", "Zo\udcc3\udcab Li"])
def test_a_name_is_the_same_however_it_was_typed(typed):
    assert clean_name(typed) == "Zoë Li"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (" ", "empty"),
        ("a\nb", "000A"),
        ("\x1b[2J", "001B"),
        ("a\u202eb", "202E"),
        ("\udce9", "UTF-8"),
        ("x" * 151, "150"),
    ],
)
def test_an_unusable_name_is_refused_with_its_cause(typed, cause):
    with pytest.raises(GgmmError, match=cause):
        clean_name(typed)


@given(st.text())
def test_any_accepted_name_survives_its_folder(typed):
    try:
        name = clean_name(typed)
    except GgmmError as error:
        assert str(error).isprintable()
    else:
        assert name_of(folder_of(name)) == name
        assert len(folder_of(name)) <= 255
