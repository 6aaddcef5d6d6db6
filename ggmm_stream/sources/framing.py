"""Asterisk's AudioSocket frames: a type byte, a big-endian length of two bytes, then the payload."""

HANGUP, UUID, ERROR = 0x00, 0x01, 0xFF
RATES = dict(enumerate((8_000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000), start=0x10))
AUDIO = {rate: kind for kind, rate in RATES.items()}
FRAME_S = 0.02  # what Asterisk usually puts in one frame


def frame(kind: int, payload: bytes = b"") -> bytes:
    return bytes((kind, *divmod(len(payload), 256))) + payload


def frame_bytes(rate: int) -> int:
    return 2 * round(rate * FRAME_S)


class Parser:
    """Finds the frames in bytes that arrive in any pieces. It never holds more than one frame, 64 KiB."""

    def __init__(self) -> None:
        self._rest = b""

    def push(self, data: bytes) -> list[tuple[int, bytes]]:
        data = self._rest + data
        frames, at, size = [], 0, len(data)
        while at + 3 <= size and (end := at + 3 + (data[at + 1] << 8 | data[at + 2])) <= size:
            frames.append((data[at], data[at + 3 : end]))
            at = end
        self._rest = data[at:]
        return frames
