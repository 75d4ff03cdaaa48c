"""Finding out what an environment is, from its spaces, its wrappers and one reset."""

from dataclasses import dataclass
from typing import Any

from gymnasium.vector import VectorEnv

from trpo._describe import describe
from trpo._layers import Env, Vector, time_limit
from trpo._masks import MaskOrigin, find_mask

# For single environments that state none, since an evaluation must end.
DEFAULT_TIME_LIMIT = 100_000
NO_TIME_LIMIT = 2**62


@dataclass(frozen=True)
class Profile:
    # The stored forms of "observation" and "action".
    spaces: dict[str, Any]
    mask: MaskOrigin | None
    time_limit: int
    # Whether it truncates its episodes itself.
    keeps_time_limit: bool


def probe(env: Env | Vector, seed: int) -> Profile:
    if isinstance(env, VectorEnv):
        spaces = {
            "observation": describe(env.single_observation_space),
            "action": describe(env.single_action_space),
        }
        own_limit: int | None = NO_TIME_LIMIT
    else:
        spaces = {"observation": describe(env.observation_space), "action": describe(env.action_space)}
        own_limit = time_limit(env)
    # Seeded, since a wrapper may learn from this reset too.
    result = env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise ValueError("`reset` must return (observation, info), where info is a dictionary")
    limit = own_limit or (env.spec and env.spec.max_episode_steps) or DEFAULT_TIME_LIMIT
    return Profile(spaces, find_mask(env, spaces, result[1]), limit, own_limit is not None)
