"""Runs PortAudio, through sounddevice, in a process of its own.

PortAudio hangs for good on a frozen sound server, and sees a replugged device only after every stream is closed.
In a process of its own it can be killed, and one microphone's trouble leaves the others alone.

    recorder.py                   prints the microphones as one line of JSON
    recorder.py DEVICE [exactly]  prints one line of JSON, then blocks: a byte (1 after an overflow) and float32 samples

This file imports nothing of the package, and no NumPy, to stay small.
"""

import json
import os
import re
import sys
import threading
from typing import Any

RATE = 16_000
BLOCK_S = 0.25  # few wake-ups, and a window still ends on the end of a block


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


def open_stream(sounddevice: Any, device: dict[str, Any]) -> Any:
    for rate in dict.fromkeys((RATE, device["rate"], 48_000)):
        # Stereo first: a sound server's own mix to mono is silent if one channel is wired the other way round.
        for channels in dict.fromkeys((min(2, device["channels"]), 1, device["channels"])):
            try:
                return sounddevice.RawInputStream(
                    rate, round(rate * BLOCK_S), device["index"], channels, "float32", latency=3 * BLOCK_S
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
    device = choose(microphones(sounddevice), arguments[0], exactly="exactly" in arguments[1:])
    stream = open_stream(sounddevice, device)
    stream.start()
    shape = {"rate": round(stream.samplerate), "channels": stream.channels, "frames": stream.blocksize}
    send_line({"name": device["name"], **shape})
    while True:
        block, overflowed = stream.read(stream.blocksize)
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
