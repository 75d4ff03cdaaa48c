"""Listening in, for a while, on calls to an environment's methods."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import wrappers
from numpy.typing import NDArray

from trpo._layers import Env, Vector, is_gymnasiums, layers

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
    """Adds the rewards of each `step` to an array, or takes them away."""

    def __init__(self, env: Env | Vector, sign: int, totals: NDArray[np.float64]) -> None:
        self._sign = sign
        self._totals = totals
        super().__init__(env, "step")

    def __call__(self, action: Any) -> Any:
        result = self._method(action)
        self._totals += self._sign * np.asarray(result[1])
        return result


class UseTap(Tap):
    """Notes whether the method was called."""

    was_used = False

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self.was_used = True
        return self._method(*arguments, **named)


def true_reward(env: Env | Vector) -> list[tuple[Env | Vector, int]]:
    """Layers whose rewards, each with its sign, sum to the score.

    That is what the innermost `NormalizeReward` is given, and what the user's own wrappers add outside it.
    Gymnasium's wrappers there only clip or scale what it has normalised.
    """
    kinds = (wrappers.NormalizeReward, wrappers.vector.NormalizeReward)
    stack: list[Any] = layers(env)
    innermost = max((index for index, layer in enumerate(stack) if isinstance(layer, kinds)), default=None)
    if innermost is None:
        return [(env, 1)]
    own = [layer for layer in stack[:innermost] if not is_gymnasiums(layer)]
    return [(stack[innermost].env, 1), *((layer, 1) for layer in own), *((layer.env, -1) for layer in own)]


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
