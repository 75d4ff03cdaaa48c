"""Listening in, for a while, on calls to an environment's methods."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import wrappers
from numpy.typing import NDArray

from trpo._layers import Env, Vector, layers

# All that can move an episode on: of single, asynchronous and Atari's environments.
PLAYING = ("step", "reset", "step_async", "reset_async", "send")


class Tap:
    """Stands in for one object's method. It is no closure, so that the object can still be copied."""

    def __init__(self, target: Any, name: str) -> None:
        self._target = target
        self._name = name
        self._method = getattr(target, name)
        setattr(target, name, self)

    def remove(self) -> None:
        if getattr(self._target, self._name) is not self:
            return
        delattr(self._target, self._name)
        # It may have been the object's own, and not its class's.
        if getattr(self._target, self._name, None) != self._method:
            setattr(self._target, self._name, self._method)


class RewardTap(Tap):
    """Adds the rewards of each `step` to an array."""

    def __init__(self, env: Env | Vector, totals: NDArray[np.float64]) -> None:
        self._totals = totals
        super().__init__(env, "step")

    def __call__(self, action: Any) -> Any:
        result = self._method(action)
        self._totals += result[1]
        return result


class UseTap(Tap):
    """Notes whether the method was called."""

    was_used = False

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self.was_used = True
        return self._method(*arguments, **named)


def before_normalizing(env: Env | Vector) -> Any:
    """The layer whose rewards the innermost `NormalizeReward` is given, or else `env` itself."""
    kinds = (wrappers.NormalizeReward, wrappers.vector.NormalizeReward)
    return next((layer.env for layer in reversed(layers(env)) if isinstance(layer, kinds)), env)


@contextmanager
def watching(envs: Iterable[Env | Vector], on_use: Callable[[], object]) -> Iterator[None]:
    """Calls `on_use` at the end, if anything has played on one of these."""
    taps = [UseTap(env.unwrapped, name) for env in envs for name in PLAYING if hasattr(env.unwrapped, name)]
    try:
        yield
    finally:
        for tap in reversed(taps):
            tap.remove()
        if any(tap.was_used for tap in taps):
            on_use()
