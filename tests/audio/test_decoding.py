import os
import socket
import struct
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from support import programs, voices
from support.command import run

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.audio.folders import folder_tree
from ggmm_stream.errors import GgmmError
from ggmm_stream.training import acoustics


@pytest.fixture
def speech():
    return voices.samples(voices.speech("john"))[: 9 * RATE] / 2


@pytest.fixture
def wav(speech, tmp_path):
    soundfile.write(tmp_path / "speech.wav", speech, RATE)
    return tmp_path / "speech.wav"


def likeness(a, b):
    """The peak of the normalised cross-correlation, since codecs add a delay."""
    size = len(a) + len(b)
    correlation = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj())
    return np.abs(correlation).max() / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
@pytest.mark.parametrize("depth", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_every_depth_and_rate_gives_the_same_samples(speech, tmp_path, rate, depth):
    soundfile.write(tmp_path / "a.wav", soxr.resample(speech, RATE, rate), rate, depth)
    decoded = decoding.read(tmp_path / "a.wav")
    assert decoded.dtype == np.float32
    assert len(decoded) == len(speech)
    assert np.std(decoded - speech) < 0.005


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(f"a.{kind}", "-ar 48000 -ac 2") for kind in ("flac", "mp3", "m4a", "aac", "ogg", "opus", "webm", "wma")],
        *[(f"a.{kind}", "-ar 44100") for kind in ("aiff", "caf", "au", "ts", "mpg", "mkv")],
        ("surround.ogg", "-ar 48000 -af pan=7.1|c0=c0|c7=c0"),
        ("video.mp4", "-f lavfi -i color=s=16x16:d=9:r=1"),
        ("call.wav", "-ar 8000 -c:a pcm_mulaw"),
        ("call.gsm", "-ar 8000"),
        ("call.ul", "-ar 8000"),
        ("call.al", "-ar 8000"),
        ("call.sln", "-ar 8000 -f s16le"),
        ("call.g722", ""),
        ("call.ulaw", "-ar 8000 -f mulaw"),
        ("call.alaw", "-ar 8000 -f alaw"),
        ("call.sln16", "-f s16le"),
        ("deep.wav", "-c:a pcm_s64le"),
        ("m4a-in-disguise.wav", "-f ipod"),
        ("mp3-without-extension", "-f mp3"),
    ],
)
def test_ordinary_formats_are_decoded_without_other_programs(speech, wav, name, options, monkeypatch):
    programs.require("ffmpeg")
    run("ffmpeg", "-i", wav, *options.split(), wav.with_name(name))
    monkeypatch.setenv("PATH", "")
    decoded = decoding.read(wav.with_name(name))
    assert len(decoded) == pytest.approx(len(speech), abs=0.2 * RATE)
    assert likeness(decoded, speech) > 0.9


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1), (-0.9, 1), (1, -1, 0, 1, -1, 0)])
def test_dead_and_inverted_channels_do_not_cancel_the_speech(speech, tmp_path, gains):
    hiss = np.random.default_rng(0).normal(0, 1e-3, (len(speech), len(gains)))
    soundfile.write(tmp_path / "a.wav", np.outer(speech, gains) + hiss, RATE)
    decoded = decoding.read(tmp_path / "a.wav")
    assert likeness(decoded, speech) > 0.99
    assert decoded.std() > 0.45 * speech.std()


@pytest.fixture
def other_voice():
    return voices.samples(voices.speech("cori"))[: 9 * RATE]


@pytest.mark.parametrize("playback", [0, 5])
def test_an_arrays_playback_channel_is_left_out_with_a_word(speech, other_voice, tmp_path, caplog, playback):
    channels = [0.2 * np.roll(speech, 3 * number) for number in range(5)]
    channels.insert(playback, other_voice)
    soundfile.write(tmp_path / "a.wav", np.column_stack(channels), RATE)
    assert likeness(np.concatenate([*decoding.blocks(tmp_path / "a.wav", one_sound=True)]), speech) > 0.97
    assert "different sounds" in caplog.text
    assert likeness(decoding.read(tmp_path / "a.wav", playback + 1), other_voice) > 0.99


def test_two_sides_of_a_call_are_never_averaged_silently(speech, other_voice, tmp_path, caplog):
    soundfile.write(path := tmp_path / "call.wav", np.column_stack([speech, other_voice]), RATE)
    decoding.read(path)
    assert "are averaged; --channel" in caplog.text
    with pytest.raises(GgmmError, match="choose one with --channel"):
        list(decoding.blocks(path, one_sound=True))
    with pytest.raises(GgmmError, match=r"call.wav' has no channel 3, only 2"):
        decoding.read(path, 3)


def test_two_microphones_in_one_room_are_one_sound(speech, tmp_path, caplog):
    rng = np.random.default_rng(0)
    channels = [acoustics.convolve(speech, acoustics.room(rng)) + rng.normal(0, 3e-3, len(speech)) for _ in range(2)]
    soundfile.write(tmp_path / "a.wav", np.column_stack(channels) / 4, RATE)
    assert likeness(decoding.read(tmp_path / "a.wav"), channels[0]) > 0.95
    assert not caplog.text


def test_comfort_noise_is_a_pause_and_not_damage(speech, wav, caplog):
    programs.require("sox")
    soundfile.write(wav, np.r_[speech[: 4 * RATE], np.zeros(3 * RATE), speech[4 * RATE :]], RATE)
    run("sox", wav, "-r", 8000, "-C", 7, "-t", "amr-nb", wav.with_name("memo.amr"))
    assert len(decoding.read(wav.with_name("memo.amr"))) == pytest.approx(12 * RATE, abs=0.3 * RATE)
    assert not caplog.text


@pytest.mark.parametrize("kind", ["aac", "m4a"])
def test_a_few_bad_packets_cost_only_themselves(speech, wav, kind):
    programs.require("ffmpeg")
    run("ffmpeg", "-i", wav, path := wav.with_suffix(f".{kind}"))
    sound, rng = path.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(sound) // 10, len(sound) * 8 // 10, 40):
        path.write_bytes(sound[:place] + rng.bytes(200) + sound[place + 200 :])
        assert len(decoding.read(path)) > 0.9 * len(speech)


def test_a_length_that_the_container_only_claims_does_not_count(speech, tmp_path):
    soundfile.write(path := tmp_path / "a.flac", speech, RATE)
    data = bytearray(path.read_bytes())
    data[22] = 0x7F  # the top byte of the number of samples
    path.write_bytes(data)
    assert len(decoding.read(path)) == len(speech)


def test_floats_out_of_range_are_tamed(speech, tmp_path):
    spoiled = speech.copy()
    spoiled[[5, 70_000]] = np.nan, np.inf
    soundfile.write(tmp_path / "nan.wav", spoiled, RATE, "FLOAT")
    soundfile.write(tmp_path / "loud.wav", speech * 32768, RATE, "FLOAT")
    for name in ("nan.wav", "loud.wav"):
        decoded = decoding.read(tmp_path / name)
        assert np.abs(decoded).max() <= 1
        assert likeness(decoded, speech) > 0.95


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
def test_a_streamed_wav_with_a_false_length_is_read_whole(speech, wav, size):
    data = bytearray(wav.read_bytes())
    data[4:8] = data[40:44] = struct.pack("<I", size)
    wav.write_bytes(data)
    assert len(decoding.read(wav)) == len(speech)


def test_a_pipe_is_read(speech, wav):
    script = "from ggmm_stream.audio import decoding; print(len(decoding.read('/dev/stdin')))"
    assert int(run(sys.executable, "-c", script, input=wav.read_bytes()).stdout) == len(speech)


def test_joined_files_may_change_rate(speech, tmp_path):
    for rate in (16_000, 48_000):
        soundfile.write(tmp_path / f"{rate}.mp3", soxr.resample(speech, RATE, rate), rate)
    (tmp_path / "both.mp3").write_bytes((tmp_path / "16000.mp3").read_bytes() + (tmp_path / "48000.mp3").read_bytes())
    assert len(decoding.read(tmp_path / "both.mp3")) == pytest.approx(2 * len(speech), abs=RATE / 2)


@pytest.mark.parametrize("name", ["concat:a|b.wav", "pipe:0", "100%d.wav", "list.m3u8", os.fsdecode(b"caf\xe9.wav")])
def test_a_path_is_only_ever_a_path(speech, wav, name, monkeypatch):
    monkeypatch.chdir(wav.parent)
    wav.rename(name)
    assert len(decoding.read(name)) == len(speech)


def test_neither_a_url_nor_a_playlist_opens_anything_else(wav, monkeypatch):
    monkeypatch.chdir(wav.parent)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/speech.wav"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n"
        lists = {
            "remote.m3u8": playlist.format(url),
            "local.m3u8": playlist.format(wav),
            "joined.wav": "ffconcat version 1.0\nfile speech.wav\n",
        }
        for name, text in lists.items():
            wav.with_name(name).write_text(text)
            with pytest.raises(GgmmError, match="not audio"):
                decoding.read(name)
        with pytest.raises(GgmmError, match="No such file"):
            decoding.read(url)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_bad_file_is_named_with_its_cause_on_one_line(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes\n\x1b.mp3").write_text("not a sound\n" * 99)
    (tmp_path / "folder").mkdir()
    soundfile.write(tmp_path / "header.wav", [], RATE)
    soundfile.write(tmp_path / "slow.wav", np.zeros(99), 10)
    soundfile.write(tmp_path / "big.wav", np.zeros(999), RATE, endian="BIG")
    causes = {
        "big.wav": "big-endian",
        "empty.wav": "is empty",
        "notes\n\x1b.mp3": "not audio",
        "folder": "Is a directory",
        "header.wav": "no audio",
        "slow.wav": "10 Hz",
        "missing.wav": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(GgmmError, match=cause) as caught:
            decoding.read(tmp_path / name)
        assert name[:5] in str(caught.value)
        assert str(caught.value).isprintable()


@pytest.mark.parametrize("kind", ["wav", "flac", "ogg", "mp3"])
def test_a_corrupted_file_gives_samples_or_an_explanation(speech, tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    soundfile.write(path, speech[:RATE], RATE)
    sound = path.read_bytes()

    @settings(max_examples=150)
    @given(st.dictionaries(st.integers(0, 99) | st.integers(0, len(sound) - 1), st.integers(0, 255)), st.integers(0, 9))
    def check(edits, tenths_cut):
        data = bytearray(sound)
        for place, value in edits.items():
            data[place] = value
        path.write_bytes(data[: len(data) * (10 - tenths_cut) // 10])
        try:
            assert np.abs(decoding.read(path)).max() <= 1
        except GgmmError as error:
            assert path.name in str(error)

    check()


def test_a_long_file_streams_in_constant_memory_but_is_not_read_whole(tmp_path):
    path = tmp_path / "long.wav"
    with soundfile.SoundFile(path, "w", RATE, 1):
        pass
    os.truncate(path, 44 + 2 * RATE * 7200)  # sparse, and its header gives no length

    tracemalloc.start()
    try:
        with pytest.raises(GgmmError, match="longer than 60 minutes"):
            decoding.read(path)
        assert sum(map(len, decoding.blocks(path))) == RATE * 7200
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_folder_tree_leaves_out_what_systems_and_people_put_beside_recordings(tmp_path, wav, caplog):
    top, wanted = tmp_path / "people", ["ann/a.wav", "ann/day 2/b.MP3", "bob/c"]
    hidden = ["ann/.DS_Store", "ann/._a.wav", "ann/a.TXT", "ann/Thumbs.db", "ann/@eaDir/a.wav", ".git/x", "__MACOSX/y"]
    named = ["ann/a.srt", "ann/notes.docx", "ann/Icon\r", "ann/a.wav:Zone.Identifier", "bob/dictation.dss"]
    for name in [*wanted, *hidden, *named, "lost+found/1", "z.md"]:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("hello\n")
    wav.replace(top / "bob/c")
    paths = [top / name for name in wanted]
    assert folder_tree(top) == {"ann": paths[:2], "bob": paths[2:]}
    assert all(repr(name[4:]) in caplog.text for name in named)
    with pytest.raises(GgmmError, match="<name>/<recordings>"):
        folder_tree(top / "bob")
