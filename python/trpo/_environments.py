"""Adapters that step Gymnasium's environments on arrays which Rust reads and writes."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from trpo._flat import Flat, Floats, of_copy
from trpo._generators import GlobalGenerators
from trpo._layers import Env, Vector, local_copies
from trpo._masks import ATTRIBUTE, KEY, MaskOrigin, ObservedMask, mask_reader
from trpo._resolution import ResolutionCheck
from trpo._taps import RewardTap, true_reward
from trpo._wrapper_state import WrapperState

LATE_MASK = f"the environment gives info[{KEY!r}] now, so its `reset` must give that too"


@dataclass(frozen=True)
class Request:
    """The copies that Rust asks for."""

    spaces: Mapping[str, Any]
    mask: MaskOrigin | None
    copies: int
    evaluates: bool
    seed: int
    generators: GlobalGenerators


class Adapter:
    """`states` are the copies' wrappers. With `adopts` they take what a stored run's have learned."""

    def __init__(self, request: Request, copies: int, states: Sequence[WrapperState], adopts: bool) -> None:
        self._request = request
        self._observation = Flat(request.spaces["observation"])
        self._action = Flat(request.spaces["action"])
        self._resolution = ResolutionCheck(self._observation)
        self._masked = request.mask is not None
        self._observed_mask = ObservedMask(request.spaces) if request.mask == MaskOrigin.OBSERVATION else None
        inputs = self._observation.size + self._masked * self._action.mask_size
        self.observations = np.zeros((copies, inputs), np.float32)
        self.actions = np.zeros((copies, self._action.size), np.float32)
        self.outcomes = np.zeros((copies, 3))
        # The last step's true rewards, where those in `outcomes` are normalised or clipped.
        self.scores: NDArray[np.float64] | None = None
        self.lost_lives: NDArray[np.float64] | None = None
        # Each layer whose rewards are a term of the true ones, its sign, and its part of `scores`.
        self._scored: list[tuple[Env | Vector, int, NDArray[np.float64]]] = []
        self._taps: list[RewardTap] = []

        self._states = states
        self._adopts = adopts
        self.learns = any(state.can_learn for state in states)
        if adopts and request.evaluates:
            for state in states:
                state.detach()

        self.closing = ExitStack()
        self.close = weakref.finalize(self, self.closing.close)

    def reset(self, index: int, seed: int) -> bool:
        """Starts an episode, and says whether its first observation comes only with the next step."""
        raise NotImplementedError

    def step(self) -> None:
        raise NotImplementedError

    def enter(self) -> None:
        self._request.generators.enter()
        self._taps = [RewardTap(*term) for term in self._scored]

    def leave(self) -> None:
        while self._taps:
            self._taps.pop().remove()
        self._request.generators.leave()

    def learned(self, index: int) -> str | None:
        return self._states[index].learned()

    def adopt(self, index: int, learned: str) -> None:
        if self._adopts and index < len(self._states):
            self._states[index].adopt(learned, everything=self._request.evaluates)
            if self._request.evaluates:
                self._states[index].freeze()

    def _score_before_normalizing(self, envs: Sequence[Env | Vector]) -> None:
        """`envs` are one for each copy, or one for all."""
        terms = [true_reward(env) for env in envs]
        if any(own != [(env, 1)] for own, env in zip(terms, envs, strict=True)):
            self.scores = np.zeros(len(self.outcomes))
            parts = zip(terms, np.split(self.scores, len(envs)), strict=True)
            self._scored = [(layer, sign, scores) for own, scores in parts for layer, sign in own]

    def _write_mask(self, index: int, mask: Any) -> None:
        if mask is None:
            place = f"info[{KEY!r}]" if self._request.mask == MaskOrigin.INFO else f"`{ATTRIBUTE}`"
            raise ValueError(f"the environment gave an action mask at first, but now no {place}")
        self._action.write_mask(mask, self.observations[index, self._observation.size :])


class Separate(Adapter):
    """Single environments, stepped in turn."""

    def __init__(
        self, request: Request, envs: Sequence[Env], states: Sequence[WrapperState], adopts: bool
    ) -> None:
        super().__init__(request, len(envs), states, adopts)
        self._envs = envs
        self._mask_readers: list[Callable[[], Any] | None] = [None] * len(envs)
        self._score_before_normalizing(envs)
        # Seeding can take longer than an episode, so each is seeded once.
        self._unseeded = set(range(len(envs)))
        self._seeds: dict[int, int] = {}
        only = self._observation.only
        self._plain_shape = only.shape if only and only.starts is None else None
        self._shaped = self.observations[:, : self._observation.size].reshape(
            len(envs), *(self._plain_shape or (-1,))
        )
        self._is_one_choice = "Discrete" in request.spaces["action"]

    def reset(self, index: int, seed: int) -> bool:
        env = self._envs[index]
        if index in self._unseeded:
            seed = self._seeds.setdefault(index, seed)
            # As in Stable-Baselines3, for wrappers that take random actions.
            env.action_space.seed(seed + 1)
            observation, info = env.reset(seed=seed)
            self._unseeded.remove(index)
            if self._request.mask == MaskOrigin.ATTRIBUTE:
                self._mask_readers[index] = mask_reader(env)
        else:
            observation, info = env.reset(seed=None)
        self._observation.write(observation, self.observations[index])
        if self._masked:
            self._observe_mask(index, info)
        return False

    def step(self) -> None:
        outcomes, shaped, plain_shape = self.outcomes, self._shaped, self._plain_shape
        if self.scores is not None:
            self.scores.fill(0)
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
            if not self._resolution.is_done:
                self._resolution.see(observation)
            outcomes[index, 0] = reward.item() if isinstance(reward, np.ndarray) else reward
            outcomes[index, 1] = bool(terminated)
            outcomes[index, 2] = bool(truncated)
            if self._masked and not (terminated or truncated):
                self._observe_mask(index, info)
            elif not self._masked and info and KEY in info:
                raise ValueError(LATE_MASK)

    def adopt(self, index: int, learned: str) -> None:
        super().adopt(index, learned)
        # The same first episode again, so that evaluations compare whatever has been learned.
        self._unseeded.add(index)

    def _observe_mask(self, index: int, info: Mapping[str, Any]) -> None:
        if self._observed_mask:
            self._observed_mask.copy_within(self.observations, (index,))
        else:
            reader = self._mask_readers[index]
            self._write_mask(index, reader() if reader else info.get(KEY))


class Together(Adapter):
    """A vector environment, which ends and starts its episodes by itself."""

    def __init__(
        self, request: Request, envs: Vector, states: Sequence[WrapperState] = (), adopts: bool = False
    ) -> None:
        super().__init__(request, envs.num_envs, states, adopts)
        self._envs = envs
        self._score_before_normalizing([envs])
        self._score_before_normalizing(local_copies(envs))
        # Vector environments of one class can share their metadata, so the attribute comes first.
        mode = getattr(envs.unwrapped, "autoreset_mode", None) or envs.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._mask_reader: Callable[[], Any] | None = None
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
            self._seed_action_spaces(seed)
            observation, info = self._envs.reset(seed=seed)
            self._observe(observation, info, everyone)
            self._first = {other: self.observations[other].copy() for other in everyone if other != index}
        return False

    def step(self) -> None:
        if self._first:
            raise ValueError(
                "a vector environment ends its own episodes, so `env.max_episode_steps` cannot shorten them"
            )
        if self.scores is not None:
            self.scores.fill(0)
        observation, rewards, terminated, truncated, info = self._envs.step(self._action.read(self.actions))
        self.outcomes[:, 0], self.outcomes[:, 1], self.outcomes[:, 2] = rewards, terminated, truncated
        self._ended = set(np.flatnonzero(np.logical_or(terminated, truncated)).tolist())
        has_started_anew = self._mode == AutoresetMode.SAME_STEP
        acting = [index for index in range(len(self.actions)) if has_started_anew or index not in self._ended]
        self._observe(observation, info, acting)
        if not self._resolution.is_done:
            self._resolution.see(observation, (len(self.actions),))
        for index in self._ended if has_started_anew else ():
            self._first[index] = self.observations[index].copy()
            self._observation.write(of_copy(info["final_obs"], index), self.observations[index])

    def learned(self, index: int) -> str | None:
        # Copies in this process are never made anew, so only what is stored with the policy is needed.
        return None if index else super().learned(index)

    def _observe(self, observation: Any, info: Mapping[str, Any], acting: Sequence[int]) -> None:
        self._observation.write(observation, self.observations)
        if not self._masked and KEY in info:
            raise ValueError(LATE_MASK)
        if self._observed_mask:
            self._observed_mask.copy_within(self.observations, acting)
        elif self._masked and acting:
            if self._request.mask == MaskOrigin.ATTRIBUTE and not self._mask_reader:
                self._mask_reader = mask_reader(self._envs)
            masks = self._mask_reader() if self._mask_reader else info.get(KEY)
            for index in acting:
                self._write_mask(index, of_copy(masks, index))

    def _seed_action_spaces(self, seed: int) -> None:
        # The first seeds go to the copies' own generators.
        for own_seed, env in enumerate(local_copies(self._envs), seed + len(self.actions)):
            env.action_space.seed(own_seed)
