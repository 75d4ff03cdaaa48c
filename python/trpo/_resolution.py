"""Refuses an observation whose changes are lost in the 32 bits that a policy sees."""

from typing import Any

import numpy as np

from trpo._flat import Flat

# It judges once it has seen this many observations, from this many steps.
OBSERVATIONS = 2048
STEPS = 64
# Beside a smaller value, a change that 32 bits lose is too small to be meant, as in a cosine near 1.
LEAST_SIZE = 2.0**16
# A range that spans fewer values of 32 bits than this is lost.
LEAST_LEVELS = 4
# One that spans fewer values of 64 bits than this is rounding.
ROUNDING_LEVELS = 1000


class ResolutionCheck:
    """Watches the first observations of a space's 64-bit boxes."""

    def __init__(self, space: Flat) -> None:
        self._leaves = [leaf for leaf in space.leaves if leaf.kind == "Box" and leaf.dtype.itemsize == 8]
        self._low = np.full(space.size, np.inf)
        self._high = np.full(space.size, -np.inf)
        self._observations = 0
        self._steps = 0
        self.is_done = not self._leaves

    def see(self, observation: Any, batch: tuple[int, ...] = ()) -> None:
        for leaf in self._leaves:
            rows = np.atleast_2d(leaf.encode(observation, batch))
            self._low[leaf.columns] = np.minimum(self._low[leaf.columns], rows.min(axis=0))
            self._high[leaf.columns] = np.maximum(self._high[leaf.columns], rows.max(axis=0))
        self._observations += batch[0] if batch else 1
        self._steps += 1
        if self._observations >= OBSERVATIONS and self._steps >= STEPS:
            self._judge()
            self.is_done = True

    def _judge(self) -> None:
        size = np.maximum(abs(self._low), abs(self._high))
        for index in np.flatnonzero((size >= LEAST_SIZE) & (size <= np.finfo(np.float32).max)):
            span = self._high[index] - self._low[index]
            step = float(np.spacing(np.float32(size[index])))
            if ROUNDING_LEVELS * np.spacing(size[index]) < span < LEAST_LEVELS * step:
                raise ValueError(
                    f"observation[{index}] varies by {span:.3g} around {self._low[index]:.6g}, where the "
                    f"policy's 32 bits only tell steps of {step:g} apart; subtract a constant from it"
                )
