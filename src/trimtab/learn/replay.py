"""Transitions, and the ring buffer that learners sample them from."""

from typing import Any, NamedTuple

import numpy as np


class Transitions(NamedTuple):
    """Arrays that share their leading axes. `continues` is 0 where the episode ended, and 1 at a time-out."""

    state: Any
    action: Any
    reward: Any
    next_state: Any
    continues: Any


class Replay:
    """Keeps the newest `capacity` transitions."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.added = 0
        self._columns: list[np.ndarray] = []

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, rows: Transitions) -> None:
        if not self._columns:
            self._columns = [np.zeros((self.capacity, *np.shape(column)[1:]), np.float32) for column in rows]
        places = np.arange(self.added, self.added + len(rows.reward)) % self.capacity
        for stored, column in zip(self._columns, rows, strict=True):
            stored[places] = column
        self.added += len(places)

    def sample(self, rng: np.random.Generator, updates: int, batch: int) -> Transitions:
        places = rng.integers(len(self), size=(updates, batch))
        return Transitions(*(column[places] for column in self._columns))
