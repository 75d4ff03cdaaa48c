"""Where Python environments come from: the user's own, and Gymnasium's registry."""

import json
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv

from trpo._describe import describe
from trpo._environments import (
    INFO_KEY,
    Adapter,
    Env,
    Separate,
    Together,
    Vector,
    has_mask_method,
    mask_method,
)

# For environments that state none, since an evaluation must end.
DEFAULT_TIME_LIMIT = 100_000
NO_TIME_LIMIT = 2**62
# Ends the name of an environment that its id does not make.
OWN = " (own)"
ATARI_FRAME_SKIP = 4
ATARI_TIME_LIMIT = 27_000


@dataclass(frozen=True)
class Source:
    name: str
    # Rust's `Spec`, as JSON.
    spec: str
    # How many copies there are, if no more can be made.
    copies: int | None
    make: Callable[[int], Adapter]


def given(env: Any) -> Source:
    """An environment, a vector environment, or a function that makes either."""
    made = env() if callable(env) and not isinstance(env, (gymnasium.Env, VectorEnv)) else env
    if isinstance(made, VectorEnv):
        spec = _vector_spec(made, NO_TIME_LIMIT)
        return Source(_name(made), json.dumps(spec), made.num_envs, lambda _: Together(spec, made))
    if not isinstance(made, gymnasium.Env):
        raise TypeError(
            "env must be an id, a gymnasium.Env, a function that makes one, or a gymnasium.vector.VectorEnv, "
            f"not a {type(made).__name__}"
        )
    if made is env:
        spec = _spec(made)
        return Source(_name(made), json.dumps(spec), 1, lambda _: Separate(spec, [made]))
    return _from_function(_name(made), env, made)


def registered(settings: str) -> Source:
    """The environment that a run's `env` settings name, given as JSON."""
    arguments = json.loads(settings)
    name, limit = arguments.pop("id"), arguments.pop("max_episode_steps")
    if name.endswith(OWN):
        raise ValueError(f"no id makes `{name}`, so only Python can run it, with `TRPO.load(path, env=...)`")
    try:
        if name.startswith("ALE/"):
            return _atari(name, limit or ATARI_TIME_LIMIT, arguments)
        make = partial(gymnasium.make, name, max_episode_steps=limit, **arguments)
        return _from_function(name, make, make())
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        raise ValueError(f"cannot make `{name}`: {error}") from error


def _from_function(name: str, function: Callable[[], Env], first: Env) -> Source:
    spec = _spec(first)
    first.close()

    def make(copies: int) -> Adapter:
        envs = [function() for _ in range(copies)]
        if any(env.unwrapped is first.unwrapped for env in envs):
            raise ValueError(
                "the function must make a new environment each time; to train on one, pass it itself"
            )
        adapter = Separate(spec, envs)
        for env in envs:
            weakref.finalize(adapter, env.close)
        return adapter

    return Source(name, json.dumps(spec), None, make)


def _atari(name: str, limit: int, arguments: dict[str, Any]) -> Source:
    """The emulator's own preprocessing: four stacked grey frames of 84 × 84, each of every fourth frame."""
    from ale_py.vector_env import AtariVectorEnv

    registration = gymnasium.spec(name).kwargs
    defaults = {
        "repeat_action_probability": registration["repeat_action_probability"],
        "frameskip": ATARI_FRAME_SKIP,
        "reward_clipping": False,
    }
    options: dict[str, Any] = defaults | arguments | {"autoreset_mode": AutoresetMode.SAME_STEP}
    # Starting an episode takes frames too, so the emulator always ends it before our limit would.
    options["max_num_frames_per_episode"] = limit * options["frameskip"]
    spec = _vector_spec(AtariVectorEnv(registration["game"], 1, **options), limit)
    return Source(
        name,
        json.dumps(spec),
        None,
        lambda copies: Together(spec, AtariVectorEnv(registration["game"], copies, **options)),
    )


def _name(env: Env | Vector) -> str:
    """Its id if that alone makes it, so that the command line can too."""
    made = env.spec
    plain = gymnasium.registry.get(made.id) if made else None
    if made and plain and isinstance(env, gymnasium.Env) and not made.id.startswith("ALE/"):
        arguments = {key: value for key, value in made.kwargs.items() if key != "render_mode"}
        found = (arguments, made.max_episode_steps, made.additional_wrappers)
        if found == (plain.kwargs, plain.max_episode_steps, plain.additional_wrappers):
            return made.id
    return (made.id if made else type(env.unwrapped).__name__) + OWN


def _first_info(env: Env | Vector) -> dict[str, Any]:
    result = env.reset()
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise ValueError("`reset` must return (observation, info), where info is a dictionary")
    return result[1]


def _spec(env: Env) -> dict[str, Any]:
    spaces = {"observation": describe(env.observation_space), "action": describe(env.action_space)}
    masked = INFO_KEY in _first_info(env) or mask_method(env) is not None
    limit = env.spec and env.spec.max_episode_steps or DEFAULT_TIME_LIMIT
    return spaces | {"max_episode_steps": limit, "masked": masked}


def _vector_spec(envs: Vector, limit: int) -> dict[str, Any]:
    spaces = {
        "observation": describe(envs.single_observation_space),
        "action": describe(envs.single_action_space),
    }
    masked = INFO_KEY in _first_info(envs) or has_mask_method(envs)
    return spaces | {"max_episode_steps": limit, "masked": masked}
