"""Samples: decoding files, mixing channels, and the ring buffer between threads."""

RATE = 16_000  # samples per second of all audio past the sources
