"""Record what Gymnasium's classic control tasks do, for `main.rs` to compare against.

Run it with gymnasium 1.4.0 and numpy 2.4.6 installed; it rewrites `recorded.json` beside itself.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

Record = dict[str, Any]

RANDOM_STEPS = 30
RESETS = 5000


@dataclass(frozen=True)
class Case:
    """One task with one set of arguments, and where to probe it."""

    id: str
    # Chooses the actions of the whole episode.
    policy: Callable[[NDArray[np.float32]], float]
    # The range of each element of the random states.
    ranges: list[tuple[float, float]]
    # States at the limits, each stepped with every action in `actions`.
    edges: list[list[float]]
    actions: list[float]
    arguments: Record = field(default_factory=dict)
    state_type: type[np.floating[Any]] = np.float64


CART_POLE = Case(
    id="CartPole-v1",
    policy=lambda seen: float(seen @ np.array([0.1, 0.5, 10.0, 2.0]) > 0),
    ranges=[(-2.5, 2.5), (-3, 3), (-0.22, 0.22), (-3, 3)],
    edges=[
        [2.4, 0, 0, 0],
        [-2.4, 0, 0, 0],
        [2.39, 1, 0, 0],
        [-2.39, -1, 0, 0],
        [0, 0, 0.2094, 0],
        [0, 0, 0.2095, 0],
        [0, 0, -0.2095, 0],
    ],
    actions=[0, 1],
)
ACROBOT = Case(
    id="Acrobot-v1",
    policy=lambda seen: 2.0 if seen[5] > 0 else 0.0,
    ranges=[(-3.14, 3.14), (-3.14, 3.14), (-12.5, 12.5), (-28, 28)],
    edges=[
        [0, 0, 0, 0],
        [3.1, 3.1, 3, 3],
        [-3.1, -3.1, -3, -3],
        [0, 1, 12.5, 28],
        [0, -1, -12.5, -28],
        [2.2, 0, 0, 0],
        [2.3, 0, 0, 0],
    ],
    actions=[0, 1, 2],
)
MOUNTAIN_CAR = Case(
    id="MountainCar-v0",
    policy=lambda seen: 2.0 if seen[1] >= 0 else 0.0,
    ranges=[(-1.2, 0.6), (-0.07, 0.07)],
    edges=[
        [-1.19, -0.05],
        [-1.2, 0],
        [-0.5, 0.07],
        [-0.5, -0.07],
        [0.44, 0.01],
        [0.49, 0.01],
        [0.49, 0.05],
        [0.55, -0.01],
        [0.59, 0.06],
    ],
    actions=[0, 1, 2],
)
MOUNTAIN_CAR_CONTINUOUS = replace(
    MOUNTAIN_CAR,
    id="MountainCarContinuous-v0",
    policy=lambda seen: 0.9 if seen[1] >= 0 else -0.8,
    actions=[-3, -1, 0.3, 1.5],
    state_type=np.float32,
)
PENDULUM = Case(
    id="Pendulum-v1",
    policy=lambda seen: round(float(seen[2] + seen[1]), 2),
    ranges=[(-20, 20), (-8, 8)],
    edges=[[0, 0], [np.pi, 0], [-np.pi, 0], [3.2, 1], [-3.2, -1], [1.5, 7.9], [-1.5, -7.9]],
    actions=[-5, -2, 0.7, 2.5],
)
CASES = [
    CART_POLE,
    replace(CART_POLE, arguments={"sutton_barto_reward": True}, policy=lambda _: 1.0),
    ACROBOT,
    MOUNTAIN_CAR,
    replace(MOUNTAIN_CAR, arguments={"goal_velocity": 0.04}),
    MOUNTAIN_CAR_CONTINUOUS,
    replace(MOUNTAIN_CAR_CONTINUOUS, arguments={"goal_velocity": 0.04}),
    PENDULUM,
    replace(PENDULUM, arguments={"g": 3.7}),
]


def singles(values: ArrayLike) -> list[float | str]:
    """Write float32 values in their shortest form, and infinities as `Space` stores them."""
    return [float(str(v)) if np.isfinite(v) else str(v) for v in np.asarray(values, dtype=np.float32)]


def describe(space: gym.Space[Any]) -> Record:
    if isinstance(space, gym.spaces.Discrete):
        return {"Discrete": int(space.n)}
    assert isinstance(space, gym.spaces.Box)
    bounds = {"low": singles(space.low), "high": singles(space.high)}
    return {"Box": bounds | {"shape": space.shape, "dtype": str(space.dtype)}}


class Recorder:
    """Drives one case in Gymnasium."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.env = gym.make(case.id, **case.arguments)
        self.physics: Any = self.env.unwrapped

    def state(self) -> list[float]:
        return [float(value) for value in self.physics.state]

    def start_at(self, state: ArrayLike) -> list[float]:
        self.env.reset(seed=0)
        self.physics.state = np.array(state, dtype=self.case.state_type)
        return self.state()

    def step(self, action: float) -> tuple[list[Any], bool]:
        """Return [action, observation, reward, terminated], and whether the episode is over."""
        discrete = isinstance(self.env.action_space, gym.spaces.Discrete)
        given = int(action) if discrete else np.array([action], dtype=np.float32)
        seen, reward, terminated, truncated, _ = self.env.step(given)
        return [action, singles(seen), float(reward), terminated], terminated or truncated

    def episode(self) -> Record:
        seen, _ = self.env.reset(seed=0)
        start = self.start_at(self.state())
        steps, over = [], False
        while not over:
            step, over = self.step(self.case.policy(seen))
            steps.append(step)
            seen = np.array(step[1], dtype=np.float32)
        return {"start": start, "steps": steps, "end": self.state()}

    def single_steps(self) -> list[Record]:
        random = np.random.default_rng(0)
        probes = [(state, action) for state in self.case.edges for action in self.case.actions]
        for _ in range(RANDOM_STEPS):
            state = [round(random.uniform(low, high), 3) for low, high in self.case.ranges]
            probes.append((state, float(random.choice(self.case.actions))))
        return [
            {"start": self.start_at(state), "steps": [self.step(action)[0]], "end": self.state()}
            for state, action in probes
        ]

    def reset_ranges(self) -> list[list[float | str]]:
        """The least, mean and greatest of each element of the state, then of the observation."""
        starts = []
        for seed in range(RESETS):
            seen, _ = self.env.reset(seed=seed)
            starts.append([*self.state(), *seen])
        return [singles([column.min(), column.mean(), column.max()]) for column in np.transpose(starts)]

    def record(self) -> Record:
        return {
            "id": self.case.id,
            "arguments": self.case.arguments,
            "spec": {
                "observation": describe(self.env.observation_space),
                "action": describe(self.env.action_space),
                "max_episode_steps": gym.spec(self.case.id).max_episode_steps,
            },
            "reset_ranges": self.reset_ranges(),
            "episode": self.episode(),
            "single_steps": self.single_steps(),
        }


def main() -> None:
    lines = [json.dumps(Recorder(case).record(), separators=(",", ":"), allow_nan=False) for case in CASES]
    Path(__file__).with_name("recorded.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
