"""Times `learn` and a bare loop on a Python environment whose steps are slow, and prints a JSON line."""

import argparse
import json
import time
import timeit
from typing import Any

import gymnasium
import numpy as np

import trpo

# Hopper's sizes.
OBSERVATION_SIZE = 11
ACTION_SIZE = 3
EPISODE_STEPS = 200


def churn(turns: int) -> float:
    """A fixed amount of work. A wait on the clock would hide whatever slows the processor."""
    x = 0.3
    for _ in range(turns):
        x = 3.9 * x * (1 - x)
    return x


class Slow(gymnasium.Env):
    """Rewards actions for matching the start of a random observation."""

    def __init__(self, turns: int) -> None:
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (OBSERVATION_SIZE,), np.float64)
        self.action_space = gymnasium.spaces.Box(-1, 1, (ACTION_SIZE,), np.float32)
        self.turns = turns

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        miss = action - self.observation[:ACTION_SIZE]
        self.steps += 1
        return self.observe(), -float(miss @ miss), False, self.steps == EPISODE_STEPS, {}

    def observe(self) -> Any:
        churn(self.turns)
        self.observation = self.np_random.standard_normal(OBSERVATION_SIZE)
        return self.observation


def bare_seconds(env: gymnasium.Env, steps: int) -> float:
    action = env.action_space.sample()
    start = time.perf_counter()
    env.reset(seed=0)
    for _ in range(steps):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return time.perf_counter() - start


def environment_costing(step_seconds: float) -> Slow:
    turn = min(timeit.repeat(lambda: churn(10_000), number=1, repeat=50)) / 10_000
    rest = min(bare_seconds(Slow(0), EPISODE_STEPS) for _ in range(5)) / EPISODE_STEPS
    return Slow(round((step_seconds - rest) / turn))


parser = argparse.ArgumentParser()
parser.add_argument("step_microseconds", type=float)
parser.add_argument("--seconds", type=float, default=2.5, help="of each timing, to the nearest iteration")
given = parser.parse_args()

env = environment_costing(1e-6 * given.step_microseconds)
# The first iteration also takes the 512 steps that start the normaliser, once in a run.
model = trpo.TRPO(env, settings={"device": "cpu"}).learn(1, progress_bar=False)
rollout = model.settings["rollout"]
batch = rollout["envs"] * rollout["steps"]
steps = batch * max(1, round(1e6 * given.seconds / given.step_microseconds / batch))
start = time.perf_counter()
model.learn(steps, progress_bar=False)
ours = (time.perf_counter() - start) / steps
print(json.dumps({"ours_us": 1e6 * ours, "bare_us": 1e6 * bare_seconds(env, steps) / steps}))
