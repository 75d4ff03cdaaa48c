"""The random generators that a whole process shares: Python's, NumPy's and PyTorch's."""

import random
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

_TURN = threading.RLock()


class Generator(NamedTuple):
    seed: Callable[[int], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]


class GlobalGenerators:
    """States of its own for those generators, which are in place between `enter` and `leave`.

    So training, each evaluation and the user's own code do not disturb each other's numbers.
    With `takes_turns`, runs on several threads wait for each other. Without, one that comes second
    leaves the generators as they are, since its environment may be what the first is waiting for.
    """

    def __init__(self, seed: int, takes_turns: bool = False) -> None:
        self._seed = seed
        self._takes_turns = takes_turns
        self._has_turn = False
        self._own: list[Any] = []
        self._outside: list[Any] = []

    def enter(self) -> None:
        # The main thread never waits, since Ctrl-C could leave it holding the lock.
        waits = self._takes_turns and threading.current_thread() is not threading.main_thread()
        self._has_turn = _TURN.acquire(blocking=waits)
        if not self._has_turn:
            return
        try:
            self.put_in_place()
        except BaseException:
            self._end_turn()
            raise

    def leave(self) -> None:
        if not self._has_turn:
            return
        try:
            generators = _generators()[: len(self._outside)]
            self._own = [generator.get_state() for generator in generators]
            for generator, state in zip(generators, self._outside, strict=True):
                generator.set_state(state)
        finally:
            self._end_turn()

    def put_in_place(self) -> None:
        generators = _generators()
        self._outside = [generator.get_state() for generator in generators]
        for index, generator in enumerate(generators):
            if index < len(self._own):
                generator.set_state(self._own[index])
            else:
                generator.seed((self._seed + index) % 2**32)

    def _end_turn(self) -> None:
        self._has_turn = False
        _TURN.release()

    def __enter__(self) -> None:
        self.enter()

    def __exit__(self, *_: object) -> None:
        self.leave()


def seed_for_good(seed: int) -> None:
    """For a process that holds nothing but an environment."""
    # A forked worker may have inherited the lock from another thread, and has no use for it.
    GlobalGenerators(seed).put_in_place()


def _generators() -> list[Generator]:
    """Those in use so far. The list only ever grows."""
    found = [
        Generator(random.seed, random.getstate, random.setstate),
        Generator(np.random.seed, partial(np.random.get_state, legacy=False), np.random.set_state),
    ]
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "default_generator"):
        for generator in [torch.default_generator, *torch.cuda.default_generators]:
            found.append(Generator(generator.manual_seed, generator.get_state, generator.set_state))
    return found
