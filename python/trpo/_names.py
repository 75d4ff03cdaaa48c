"""What a run calls an environment that was given as an object."""

import pickle
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from trpo._atari import is_atari
from trpo._layers import Env, Vector, time_limit

# Ends the name of an environment that its id does not make.
OWN = " (own)"


def name_of(env: Env | Vector) -> str:
    """Its id if that alone makes it, so that the command line can too."""
    made = env.spec
    if not made:
        return type(env.unwrapped).__name__ + OWN
    plain = gymnasium.registry.get(made.id)
    if plain and isinstance(env, gymnasium.Env) and not is_atari(plain):
        limits = {made.max_episode_steps, time_limit(env), plain.max_episode_steps}
        if len(limits) == 1 and _are_same(_recipe(made), _recipe(plain)):
            return made.id
    return made.id + OWN


def _recipe(spec: EnvSpec) -> list[Any]:
    arguments = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    return [arguments, [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]]


def _are_same(one: Any, other: Any) -> bool:
    """`==` is no test for arrays, nor for the copies that Gymnasium makes of most other objects."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_are_same(one[key], other[key]) for key in one)
    if isinstance(one, (list, tuple)) and type(one) is type(other):
        return len(one) == len(other) and all(map(_are_same, one, other))
    try:
        return one is other or pickle.dumps(one) == pickle.dumps(other) or (one == other) is True
    except Exception:  # noqa: BLE001
        return False
