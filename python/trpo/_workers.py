"""The worker processes of an `AsyncVectorEnv`. Any other vector environment is left alone."""

from typing import Any

from gymnasium.vector import AsyncVectorEnv
from gymnasium.vector.async_vector_env import AsyncState

from trpo._generators import seed_for_good
from trpo._layers import Vector

LOST = (
    "the workers of this AsyncVectorEnv have ended, as they do on an exception or Ctrl-C. To go on, "
    "`save(path)` and then `TRPO.load(path, env=...)` with a new one. "
    "Given a function that makes it, `learn` does that itself"
)


class WorkersLostError(RuntimeError):
    pass


class Seeding:
    """Seeds the global generators of the process that unpickles it."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def __reduce__(self) -> tuple[Any, ...]:
        return seed_for_good, (self._seed,)


def prepare_workers(envs: Vector, seed: int) -> None:
    """Brings them back in step after any interrupted call, and seeds each one's global generators."""
    pool = envs.unwrapped
    if not isinstance(pool, AsyncVectorEnv):
        return
    try:
        _drop_late_replies(pool)
        # Spaced, since each generator takes the next number.
        pool.set_attr("_trpo_seeding", [Seeding(seed + 1000 * (1 + index)) for index in range(pool.num_envs)])
    except BaseException as error:
        close_vector(pool)
        if isinstance(error, Exception):
            raise WorkersLostError(LOST) from None
        raise


def close_vector(envs: Vector) -> None:
    pool = envs.unwrapped
    if isinstance(pool, AsyncVectorEnv) and pool._state != AsyncState.DEFAULT:
        # Closing would wait for replies that may never come.
        pool._state = AsyncState.DEFAULT
        pool.close(terminate=True)
    envs.close()


def _drop_late_replies(pool: AsyncVectorEnv) -> None:
    """Some workers may have been heard and others not, so each is read up to its answer to a new question."""
    pool._state = AsyncState.DEFAULT
    try:
        pool.call_async("has_wrapper_attr", "reset")
    finally:
        pool._state = AsyncState.WAITING_CALL
    for pipe in pool.parent_pipes:
        while pipe.recv()[0] is not True:
            pass
    pool._state = AsyncState.DEFAULT
