"""Where samples come from: sources, the ring buffer and file decoding."""
