import hashlib
import io
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.galleries import contents, files, keep, sound

from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers.gallery import Gallery
from ggmm_stream.speakers.names import folder_of
from ggmm_stream.speakers.record import Origin, Record, Recording
from ggmm_stream.speakers.transfer import Changes, export_file, export_speakers, import_speakers


@pytest.fixture
def office(tmp_path):
    gallery = Gallery(tmp_path / "office")
    keep(gallery, "ann", [sound(1, 0.002), sound(2, 0.002)])
    keep(gallery, "李明", [sound(3, 0.002)])
    return gallery


@pytest.fixture
def door(tmp_path):
    gallery = Gallery(tmp_path / "door")
    keep(gallery, "ann", [sound(4)])
    keep(gallery, "carol", [sound(5)])
    return gallery


def exported(gallery, *names):
    export_speakers(gallery, file := io.BytesIO(), names)
    return io.BytesIO(file.getvalue())


def sealed(*entries, version=2):
    """An export as docs/gallery.md describes it."""
    lines = [{"format": version, "everyone": True}, *entries]
    body = b"".join(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines)
    body = b"ggmm-stream speakers\n" + body
    return body + b'{"end": true}\n' + hashlib.sha256(body).hexdigest().encode()


def test_import_adds_replace_overwrites_and_mirror_removes(office, door):
    before = contents(door)
    with pytest.raises(GgmmError, match=r"'ann' is already enrolled.*--replace"):
        import_speakers(door, exported(office))
    with pytest.raises(GgmmError, match="only chosen speakers"):
        import_speakers(door, exported(office, "李明"), "mirror")
    assert contents(door) == before

    assert import_speakers(door, exported(office, "李明")) == Changes(["李明"], [], [], [], [])
    assert import_speakers(door, exported(office), "replace") == Changes([], ["ann"], [], ["李明"], [])
    assert import_speakers(door, exported(office), "mirror") == Changes([], [], ["carol"], ["ann", "李明"], [])
    assert contents(door) == contents(office)

    stamp = door.stamp()
    import_speakers(door, exported(office), "mirror")
    assert door.stamp() == stamp


def test_a_mirror_carries_the_last_removal_but_not_a_mistyped_gallery(office, door, tmp_path):
    with pytest.raises(GgmmError, match="no gallery at"):
        exported(Gallery(tmp_path / "ofice"))
    for name in office.names():
        office.remove(name)
    import_speakers(door, exported(office), "mirror")
    assert contents(door) == {}


def test_damage_does_not_spread_to_a_mirror_and_an_import_repairs_it(office, door):
    import_speakers(door, exported(office), "mirror")
    sound_copy = contents(door)
    (office.path / folder_of("ann") / "speech").write_bytes(b"")
    written, (problem,) = export_speakers(office, io.BytesIO())
    assert written == ["李明"]
    assert "'ann' is damaged" in problem
    import_speakers(door, exported(office), "mirror")
    import_speakers(office, exported(door), "replace")
    assert contents(office) == contents(door) == sound_copy


def test_any_cut_or_changed_byte_is_refused_and_changes_nothing(office, door):
    data, before = exported(office).getvalue(), files(door.path)
    cut = [data[:place] for place in range(len(data))]
    changed = [data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :] for place in range(len(data))]
    for damaged in (*cut, *changed, data + data):
        with pytest.raises(GgmmError):
            import_speakers(door, io.BytesIO(damaged), "mirror")
    assert files(door.path) == before


def test_a_crafted_file_is_refused_with_its_cause(door):
    bob, record = {"name": "bob", "speech": True}, bytes(Record.of([sound(1)]))
    before = files(door.path)
    for data, cause in [
        (pickle.dumps({"bob": 1}), "not an export"),
        (sealed(version=3), "newer than 2"),
        (sealed(bob, record, bob, record), "repeated"),
        (sealed(bob | {"name": "\x1b[2J"}, record), "unprintable"),
        (sealed(bob | {"name": "bob "}, record), "is not a name"),
        (sealed(bob, {"lengths": [10**12], "sha256": ""}), "invalid"),
        (sealed(bob, {"lengths": [-1, 2], "sha256": ""}), "invalid"),
        (sealed(*({"name": str(number), "speech": False} for number in range(20_001))), "too many"),
    ]:
        with pytest.raises(GgmmError, match=cause):
            import_speakers(door, io.BytesIO(data), "mirror")
    assert files(door.path) == before
    assert import_speakers(door, io.BytesIO(sealed(bob | {"name": "../bob"}, record))).added == ["../bob"]
    assert not (door.path.parent / "bob").exists()


def test_headers_of_any_shape_are_refused_cleanly(tmp_path):
    values = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4)
    headers = st.dictionaries(st.sampled_from(["name", "speech", "lengths", "sha256", "id", "origins", "end"]), values)

    @given(headers | values)
    def check(header):
        with pytest.raises(GgmmError):
            import_speakers(Gallery(tmp_path / "new"), io.BytesIO(sealed({"name": "a", "speech": True}, header)))

    check()
    assert not (tmp_path / "new").exists()


def test_an_export_overwrites_only_an_earlier_export_and_only_when_complete(office, tmp_path):
    recording, export = tmp_path / "ann.wav", tmp_path / "staff.speakers"
    recording.write_bytes(b"RIFF")
    export.write_bytes(exported(office, "ann").getvalue())
    before = files(tmp_path)
    with pytest.raises(GgmmError, match="not an earlier export"), export_file(recording):
        pass
    with pytest.raises(GgmmError, match="not enrolled"), export_file(export) as file:
        export_speakers(office, file, ["nobody"])
    assert files(tmp_path) == before
    with export_file(export) as file:
        export_speakers(office, file)
    assert export.read_bytes() == exported(office).getvalue()


def confirmed(gallery, name, seed):
    speech = Recording(sound(seed), Origin.now("door", confirmed=True))
    gallery.change(name, lambda record: record.followed_by([speech]))


def confirmed_seeds(gallery, name):
    return {n for n in range(20) for each in gallery.record(name).confirmed() if each.tobytes() == sound(n).tobytes()}


def test_an_import_leaves_what_was_confirmed_here_and_follows_what_was_confirmed_there(office, door):
    confirmed(office, "ann", 11)
    import_speakers(door, exported(office), "mirror")
    confirmed(door, "ann", 12)
    assert import_speakers(door, exported(office)).unchanged == ["ann", "李明"]
    assert confirmed_seeds(door, "ann") == {11, 12}

    keep(office, "ann", [sound(6)], "replace")
    office.rename("ann", "anne")
    with pytest.raises(GgmmError, match="'anne' is already enrolled here as 'ann'"):
        import_speakers(door, exported(office))
    import_speakers(door, exported(office), "replace")
    assert (door.names(), confirmed_seeds(door, "anne")) == (["anne", "李明"], {12})
    assert door.speaker("anne").id == office.speaker("anne").id

    office.remove("anne")
    keep(office, "anne", [sound(7)])  # someone else
    import_speakers(door, exported(office), "mirror")
    assert (confirmed_seeds(door, "anne"), door.speaker("anne").id) == (set(), office.speaker("anne").id)


def test_two_people_who_swap_names_keep_their_own_confirmed_speech(office, door):
    import_speakers(door, exported(office), "mirror")
    confirmed(door, "ann", 11)
    confirmed(door, "李明", 12)
    for old, new in (("ann", "spare"), ("李明", "ann"), ("spare", "李明")):
        office.rename(old, new)
    import_speakers(door, exported(office), "mirror")
    assert (confirmed_seeds(door, "ann"), confirmed_seeds(door, "李明")) == ({12}, {11})


def test_ignored_voices_stay_on_their_own_machine(office, door):
    keep(office.ignored, "cleaner", [sound(8)])
    keep(door.ignored, "prompt", [sound(9)])
    import_speakers(door, exported(office), "mirror")
    assert door.ignored.names() == ["prompt"]
    keep(office, "prompt", [sound(10)])
    with pytest.raises(GgmmError, match="label of an ignored voice"):
        import_speakers(door, exported(office), "mirror")
