"""Where samples come from: sources, the ring buffer and file decoding."""

RATE = 16_000  # samples per second of all audio past the sources
