"""Atari games, with the emulator's own preprocessing: stacks of four grey frames of 84 × 84."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from trpo._environments import Request, Together
from trpo._layers import Vector

FRAME_SKIP = 4
MAX_FRAMES = 108_000
# The limit that a run has in its settings unless it was given one.
USUAL_TIME_LIMIT = MAX_FRAMES // FRAME_SKIP
FRAMES = "max_num_frames_per_episode"
NOT_TAKEN = ("num_envs", "batch_size", "autoreset_mode")


def is_atari(spec: EnvSpec) -> bool:
    entry_point = spec.entry_point
    module = entry_point if isinstance(entry_point, str) else getattr(entry_point, "__module__", "")
    return module.startswith("ale_py")


def needs_preprocessing(spec: EnvSpec, arguments: Mapping[str, Any]) -> bool:
    """Not if it shows the console's memory, or was registered with wrappers of its own."""
    shows_memory = (spec.kwargs | dict(arguments)).get("obs_type") == "ram"
    return is_atari(spec) and not shows_memory and not spec.additional_wrappers


class Recipe:
    """The emulator's options for an id, its `env` settings and its time limit in steps."""

    def __init__(self, spec: EnvSpec, arguments: Mapping[str, Any], limit: int | None) -> None:
        for name in NOT_TAKEN:
            if name in arguments:
                raise ValueError(
                    f"`env.{name}` cannot be set for Atari, whose copies the run arranges itself"
                )
        registered = {
            key: value for key, value in spec.kwargs.items() if key not in ("obs_type", "render_mode")
        }
        # Older ids leave the skipping to a wrapper, or skip at random.
        if not isinstance(registered.get("frameskip"), int) or registered["frameskip"] == 1:
            registered["frameskip"] = FRAME_SKIP
        options: dict[str, Any] = {FRAMES: MAX_FRAMES} | registered | dict(arguments)
        if options.get("obs_type") in ("rgb", "grayscale"):
            options.setdefault("grayscale", options.pop("obs_type") == "grayscale")

        # The emulator would restart the game at a lost life, and would report only clipped rewards.
        self.episodic_life = any([_pop_flag(options, "episodic_life"), _pop_flag(options, "life_loss_info")])
        self.clips_rewards = _pop_flag(options, "reward_clipping")

        skip = _positive(options, "frameskip")
        frames = _positive(options, FRAMES)
        steps = -(-frames // skip)
        if FRAMES in arguments and limit and limit > steps and limit != USUAL_TIME_LIMIT:
            raise ValueError(f"`env.max_episode_steps` is {limit}, but `env.{FRAMES}` allows {steps} steps")
        self.time_limit = limit or min(steps, spec.max_episode_steps or steps)
        if FRAMES in arguments or self.time_limit == steps:
            options[FRAMES] = min(frames, self.time_limit * skip)
        else:
            options[FRAMES] = self.time_limit * skip
        self._options = options

    def make(self, copies: int) -> Vector:
        from ale_py.vector_env import AtariVectorEnv

        mode = AutoresetMode.SAME_STEP
        return AtariVectorEnv(num_envs=copies, autoreset_mode=mode, reward_clipping=False, **self._options)


class Games(Together):
    """Lost lives and clipping change what is learned from, and leave the game and its score whole."""

    def __init__(self, request: Request, recipe: Recipe) -> None:
        super().__init__(request, recipe.make(request.copies))
        self.closing.callback(self._envs.close)
        self._lives = np.zeros(request.copies, int)
        self.scores = np.zeros(request.copies) if recipe.clips_rewards else None
        self.lost_lives = np.zeros(request.copies) if recipe.episodic_life else None

    def step(self) -> None:
        lives = self._lives
        super().step()
        rewards = self.outcomes[:, 0]
        if self.scores is not None:
            self.scores[:] = rewards
            np.clip(rewards, -1, 1, out=rewards)
        if self.lost_lives is not None:
            # Once a game has ended, the lives are the next one's. Some games run on briefly with none.
            goes_on = ~self.outcomes[:, 1:].any(axis=1)
            self.lost_lives[:] = goes_on & (self._lives < lives) & (self._lives > 0)

    def _observe(self, observation: Any, info: Mapping[str, Any], acting: Sequence[int]) -> None:
        super()._observe(observation, info, acting)
        self._lives = np.array(info["lives"])


def _pop_flag(options: dict[str, Any], name: str) -> bool:
    flag = options.pop(name, False)
    if not isinstance(flag, bool):
        raise ValueError(f"`env.{name}` must be true or false, not {flag!r}")  # noqa: TRY004
    return flag


def _positive(options: Mapping[str, Any], name: str) -> int:
    number = options[name]
    if type(number) is not int or number < 1:
        raise ValueError(f"`env.{name}` must be a whole number of at least 1, not {number!r}")
    return number
