"""Runs PortAudio, through sounddevice, in a process of its own.

PortAudio hangs for good on a frozen sound server, and sees a replugged device only after every stream is closed.
In a process of its own it can be killed, and one microphone's trouble leaves the others alone.

    recorder.py                            prints the microphones as one line of JSON
    recorder.py DEVICE CHANNELS [exactly]  prints one line of JSON, then blocks of at least that many channels

A block is a byte (1 after an overflow) and float32 samples.

This file imports nothing of the package, and no NumPy, to stay small.
"""

import json
import os
import re
import sys
import threading
from typing import Any

NATIVE_RATE = 48_000  # asked for first: a sound server agrees to any rate, and its resampler cuts the treble
BLOCK_S = 0.25  # few wake-ups, and a window still ends on the end of a block
PERIOD_S = 0.05  # PortAudio wakes only for whole periods, so a block may be one period late
LATENCY_S = 0.2


def microphones(sounddevice: Any) -> list[dict[str, Any]]:
    devices = [device for device in sounddevice.query_devices() if device["max_input_channels"]]
    # A card's number changes when it is replugged, so a name keeps it only to tell twins apart.
    short = [re.sub(r" \(hw:\d+,\d+\)$", "", device["name"]) for device in devices]
    return [
        {
            "name": name if short.count(name) == 1 else device["name"],
            "full_name": device["name"],
            "index": device["index"],
            "channels": device["max_input_channels"],
            "rate": round(device["default_samplerate"]),
            "default": device["index"] == sounddevice.default.device[0],
        }
        for name, device in zip(short, devices, strict=True)
    ]


def choose(devices: list[dict[str, Any]], wanted: str, exactly: bool) -> dict[str, Any]:
    if wanted:
        found = [device for device in devices if wanted in (device["name"], device["full_name"])]
        if not (found or exactly):
            found = [device for device in devices if wanted.casefold() in device["full_name"].casefold()]
    else:
        cards = [device for device in devices if "(hw:" in device["full_name"]]
        found = [device for device in devices if device["default"]] or cards or devices
    if not found:
        which = f"no microphone matches {wanted!r}" if wanted else "there is no microphone"
        raise LookupError(f"{which}; it may be unplugged or held by another program (see `ggmm-stream devices`)")
    if len(found) > 1:
        raise LookupError(f"several microphones fit; name one of {', '.join(repr(each['name']) for each in found)}")
    return found[0]


def open_stream(sounddevice: Any, device: dict[str, Any], least_channels: int) -> Any:
    if least_channels > device["channels"]:
        raise LookupError(f"microphone {device['name']!r} has no channel {least_channels}, only {device['channels']}")
    counts = [
        count for count in (2, least_channels, device["channels"]) if least_channels <= count <= device["channels"]
    ]
    for rate in dict.fromkeys((NATIVE_RATE, device["rate"], 16_000)):
        # Stereo first: a sound server's own mix to mono is silent if one channel is wired the other way round.
        for channels in dict.fromkeys(counts):
            try:
                return sounddevice.RawInputStream(
                    rate, round(rate * PERIOD_S), device["index"], channels, "float32", latency=LATENCY_S
                )
            except sounddevice.PortAudioError as error:
                reason = error.args[0]
    raise LookupError(f"microphone {device['name']!r} does not open; is it busy? ({reason})")


def serve(arguments: list[str]) -> None:
    try:
        import sounddevice
    except OSError as error:
        raise LookupError("PortAudio is missing; install it (Debian and Ubuntu: libportaudio2)") from error
    if not arguments:
        return send_line({"devices": microphones(sounddevice)})
    device = choose(microphones(sounddevice), arguments[0], exactly="exactly" in arguments[2:])
    stream = open_stream(sounddevice, device, int(arguments[1]))
    stream.start()
    frames = round(stream.samplerate * BLOCK_S)
    shape = {"rate": round(stream.samplerate), "channels": stream.channels, "frames": frames}
    send_line({"name": device["name"], "is_card": "(hw:" in device["full_name"], **shape})
    while True:
        block, overflowed = stream.read(frames)
        send(bytes([overflowed]) + block[:])


def send_line(content: dict[str, Any]) -> None:
    send(json.dumps(content).encode() + b"\n")


def send(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def leave_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=leave_with_parent, daemon=True).start()
    try:
        serve(sys.argv[1:])
    except Exception as error:
        send_line({"error": str(error)})
    finally:
        os._exit(0)  # PortAudio's own clean-up can hang
