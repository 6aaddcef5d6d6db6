"""A bounded buffer of samples."""

import numpy as np


class Ring:
    """Keeps the newest `capacity` samples and counts the rest. Its owner does the locking."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.dropped = 0
        self._memory = np.empty(capacity, np.float32)
        self._start = self._end = 0  # counted from the first sample ever kept

    def __len__(self) -> int:
        return self._end - self._start

    def write(self, samples: np.ndarray) -> None:
        overflow = max(0, len(self) + len(samples) - self.capacity)
        kept = samples[-self.capacity :]
        self.dropped += overflow
        self._start += overflow
        self._end += len(samples)
        at = (self._end - len(kept)) % self.capacity
        fits = self.capacity - at
        self._memory[at : at + len(kept)] = kept[:fits]
        if len(kept) > fits:
            self._memory[: len(kept) - fits] = kept[fits:]

    def read(self) -> np.ndarray:
        """Remove and return everything, oldest first."""
        at, count = self._start % self.capacity, len(self)
        self._start = self._end
        first = self._memory[at : at + count]
        return np.concatenate((first, self._memory[: count - len(first)]))

    def discard(self) -> None:
        self.dropped += len(self)
        self._start = self._end
