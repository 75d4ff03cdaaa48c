"""Adapters that step Gymnasium's environments on arrays which Rust reads and writes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from trpo._flat import Flat, Floats, of_copy

Env: TypeAlias = gymnasium.Env[Any, Any]
Vector: TypeAlias = VectorEnv[Any, Any, Any]

INFO_KEY = "action_mask"
METHOD = "action_masks"
LATE_MASK = f"the environment gives info[{INFO_KEY!r}] now, so its `reset` must give that too"


class Adapter:
    def __init__(self, spec: Mapping[str, Any], copies: int) -> None:
        self._observation, self._action = Flat(spec["observation"]), Flat(spec["action"])
        self._masked = spec["masked"]
        inputs = self._observation.size + self._masked * self._action.mask_size
        self.observations = np.zeros((copies, inputs), np.float32)
        self.actions = np.zeros((copies, self._action.size), np.float32)
        self.outcomes = np.zeros((copies, 3))

    def reset(self, index: int, seed: int) -> bool:
        """Starts an episode, and says whether its first observation comes only with the next step."""
        raise NotImplementedError

    def step(self) -> None:
        raise NotImplementedError

    def _write_mask(self, index: int, mask: Any) -> None:
        if mask is None:
            raise ValueError(f"the environment gave an action mask at first, but now no info[{INFO_KEY!r}]")
        self._action.write_mask(mask, self.observations[index, self._observation.size :])


class Separate(Adapter):
    """Single environments, stepped in turn."""

    def __init__(self, spec: Mapping[str, Any], envs: Sequence[Env]) -> None:
        super().__init__(spec, len(envs))
        self._envs = envs
        self._mask_methods = [mask_method(env) for env in envs]
        # Seeding can take longer than an episode, so each is seeded once.
        self._unseeded = set(range(len(envs)))
        only = self._observation.only
        self._plain_shape = only.shape if only and only.starts is None else None
        self._shaped = self.observations[:, : self._observation.size].reshape(
            len(envs), *(self._plain_shape or (-1,))
        )
        self._is_one_choice = "Discrete" in spec["action"]

    def reset(self, index: int, seed: int) -> bool:
        observation, info = self._envs[index].reset(seed=seed if index in self._unseeded else None)
        self._unseeded.discard(index)
        self._observation.write(observation, self.observations[index])
        if self._masked:
            self._observe_mask(index, info)
        return False

    def step(self) -> None:
        outcomes, shaped, plain_shape = self.outcomes, self._shaped, self._plain_shape
        actions = (
            map(int, self.actions.ravel().tolist())
            if self._is_one_choice
            else map(self._action.read, self.actions)
        )
        for index, action in enumerate(actions):
            result = self._envs[index].step(action)
            if len(result) != 5:
                raise ValueError("`step` must return (observation, reward, terminated, truncated, info)")
            observation, reward, terminated, truncated, info = result
            if plain_shape is not None and getattr(observation, "shape", ()) == plain_shape:
                shaped[index] = observation
            else:
                self._observation.write(observation, self.observations[index])
            outcomes[index, 0] = reward.item() if isinstance(reward, np.ndarray) else reward
            outcomes[index, 1] = bool(terminated)
            outcomes[index, 2] = bool(truncated)
            if self._masked and not (terminated or truncated):
                self._observe_mask(index, info)
            elif not self._masked and info and INFO_KEY in info:
                raise ValueError(LATE_MASK)

    def _observe_mask(self, index: int, info: Mapping[str, Any]) -> None:
        method = self._mask_methods[index]
        self._write_mask(index, method() if method else info.get(INFO_KEY))


class Together(Adapter):
    """A vector environment, which ends and starts its episodes by itself."""

    def __init__(self, spec: Mapping[str, Any], envs: Vector) -> None:
        super().__init__(spec, envs.num_envs)
        self._envs = envs
        # Vector environments of one class can share their metadata, so the attribute comes first.
        mode = getattr(envs.unwrapped, "autoreset_mode", None) or envs.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._calls_for_masks = self._masked and has_mask_method(envs)
        self._ended: set[int] = set()
        # The first rows of episodes that have begun, and that Rust has yet to ask for.
        self._first: dict[int, Floats] = {}

    def reset(self, index: int, seed: int) -> bool:
        ended, everyone = index in self._ended, range(len(self.actions))
        self._ended.discard(index)
        if index in self._first:
            self.observations[index] = self._first.pop(index)
        elif ended and self._mode == AutoresetMode.NEXT_STEP:
            return True
        elif ended:
            observation, info = self._envs.reset(options={"reset_mask": np.equal(everyone, index)})
            self._observe(observation, info, [index])
        else:
            observation, info = self._envs.reset(seed=seed)
            self._observe(observation, info, everyone)
            self._first = {other: self.observations[other].copy() for other in everyone if other != index}
        return False

    def step(self) -> None:
        if self._first:
            raise ValueError(
                "a vector environment ends its own episodes, so `env.max_episode_steps` cannot shorten them"
            )
        observation, rewards, terminated, truncated, info = self._envs.step(self._action.read(self.actions))
        self.outcomes[:, 0], self.outcomes[:, 1], self.outcomes[:, 2] = rewards, terminated, truncated
        self._ended = set(np.flatnonzero(np.logical_or(terminated, truncated)).tolist())
        has_started_anew = self._mode == AutoresetMode.SAME_STEP
        acting = [index for index in range(len(self.actions)) if has_started_anew or index not in self._ended]
        self._observe(observation, info, acting)
        for index in self._ended if has_started_anew else ():
            self._first[index] = self.observations[index].copy()
            self._observation.write(of_copy(info["final_obs"], index), self.observations[index])

    def _observe(self, observation: Any, info: Mapping[str, Any], acting: Sequence[int]) -> None:
        self._observation.write(observation, self.observations)
        if not self._masked and INFO_KEY in info:
            raise ValueError(LATE_MASK)
        if self._masked and acting:
            masks = _call(self._envs, METHOD) if self._calls_for_masks else info.get(INFO_KEY)
            for index in acting:
                self._write_mask(index, of_copy(masks, index))


def mask_method(env: Env) -> Callable[[], Any] | None:
    return env.get_wrapper_attr(METHOD) if env.has_wrapper_attr(METHOD) else None


def has_mask_method(envs: Vector) -> bool:
    return hasattr(envs.unwrapped, "call") and all(_call(envs, "has_wrapper_attr", METHOD))


def _call(envs: Vector, method: str, *arguments: Any) -> Sequence[Any]:
    copies: Any = envs.unwrapped
    return tuple(copies.call(method, *arguments))
