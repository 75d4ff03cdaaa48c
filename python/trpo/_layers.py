"""An environment and the wrappers around it."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorWrapper

Env: TypeAlias = gymnasium.Env[Any, Any]
Vector: TypeAlias = VectorEnv[Any, Any, Any]


def layers(env: Env | Vector) -> list[Any]:
    """From the outermost wrapper to the environment itself."""
    found: list[Any] = [env]
    while isinstance(found[-1], (gymnasium.Wrapper, VectorWrapper)):
        found.append(found[-1].env)
    return found


def local_copies(envs: Vector) -> Sequence[Env]:
    """A vector's single environments, if it has such in this process."""
    return envs.unwrapped.envs if isinstance(envs.unwrapped, SyncVectorEnv) else ()


def time_limit(env: Env) -> int | None:
    """The shortest of its `TimeLimit`s. Its `spec` knows only the outermost, and only if it is registered."""
    limits = [layer for layer in layers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]
    return min((int(limit._max_episode_steps) for limit in limits), default=None)


def is_gymnasiums(wrapper: Any) -> bool:
    return type(wrapper).__module__.startswith("gymnasium.")
