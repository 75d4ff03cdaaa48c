"""Small environments, each of which shows one thing."""

import random

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from gymnasium.wrappers import NormalizeObservation, TimeLimit

PLAIN = Box(-1, 1, (2,))
CHOICE = Discrete(3)


class Spaces(gymnasium.Env):
    """Shows random observations, and insists that actions are in their space."""

    def __init__(self, observation_space=PLAIN, action_space=CHOICE):
        self.observation_space, self.action_space = observation_space, action_space
        self.observation_space.seed(0)
        self.actions = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), f"{action!r} is not in {self.action_space}"
        self.actions.append(action)
        return self.observation_space.sample(), self.np_random.normal(), len(self.actions) % 5 == 0, False, {}


class Masked(Spaces):
    """Always gives the same mask."""

    def __init__(self, mask, action_space=CHOICE):
        super().__init__(action_space=action_space)
        self.mask = mask

    def reset(self, **arguments):
        return super().reset(**arguments)[0], {"action_mask": self.mask}

    def step(self, action):
        return *super().step(action)[:4], {"action_mask": self.mask}


class Forbidding(Spaces):
    """Forbids another action at each step, and every action once an episode has ended."""

    def reset(self, **arguments):
        observation, _ = super().reset(**arguments)
        return observation, self.forbid(ended=False)

    def step(self, action):
        assert self.mask[action], f"{action} is masked"
        observation, reward, terminated, truncated, _ = super().step(action)
        return observation, reward, terminated, truncated, self.forbid(terminated)

    def forbid(self, ended):
        self.mask = ((np.arange(3) != self.np_random.integers(3)) & (not ended)).astype(np.int8)
        return {"action_mask": self.mask}


class ForbiddingByMethod(Forbidding):
    def forbid(self, ended):
        super().forbid(ended)
        return {}

    def action_masks(self):
        return [bool(flag) for flag in self.mask]


class ForbiddingByAttribute(Forbidding):
    def forbid(self, ended):
        self.action_masks = super().forbid(ended)["action_mask"]
        return {}


class ForbiddingByProperty(Forbidding):
    def forbid(self, ended):
        super().forbid(ended)
        return {}

    @property
    def action_masks(self):
        return self.mask


class MaskInObservation(gymnasium.Wrapper):
    """Moves the mask from `info` to where RLlib and PettingZoo have it."""

    def __init__(self, env, mask_space=None):
        super().__init__(env)
        self.observation_space = Dict(seen=env.observation_space, action_mask=mask_space or MultiBinary(3))

    def reset(self, **arguments):
        observation, info = self.env.reset(**arguments)
        return {"seen": observation} | info, {}

    def step(self, action):
        observation, *outcome, info = self.env.step(action)
        return {"seen": observation} | info, *outcome, {}


class Endless(gymnasium.Env):
    """Pays 1 for ever."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def __init__(self, **arguments):
        self.arguments = arguments

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


class Global(Endless):
    """Pays what it draws from the global generators, when it is made, reset and stepped."""

    def __init__(self):
        self.made = np.random.random()

    def reset(self, *, seed=None, options=None):
        self.began = random.random() + np.random.random()
        return 0, {}

    def step(self, action):
        return 0, self.made + self.began + random.random(), np.random.random() < 0.3, False, {}


class Offset(gymnasium.Env):
    """Shows 460 or 540, and pays 100 for saying which. To new statistics, the two look the same."""

    observation_space, action_space = Box(0, 999, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return np.float32([460 + 80 * self.side]), {}

    def step(self, action):
        return np.float32([460 + 80 * self.side]), 100.0 * (action == self.side), True, False, {}


class Counting(gymnasium.Env):
    """Pays the same for each step of episodes of random lengths, and keeps its own books."""

    observation_space, action_space = Box(0, 10, (1,)), Discrete(2)

    def __init__(self, pay=1.0):
        self.pay, self.steps, self.lengths = pay, 0, []
        # From a step's number to what replaces that step.
        self.faults = {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.length = 0, int(self.np_random.integers(1, 8))
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.age < self.length, "stepped after the episode's end"
        if fault := self.faults.pop(self.steps, None):
            return fault()
        self.age, self.steps = self.age + 1, self.steps + 1
        ended, odd = self.age == self.length, self.length % 2 == 1
        if ended:
            self.lengths.append(self.length)
        return np.array([self.age], np.float32), self.pay, ended and odd, ended and not odd, {}


class Fork(gymnasium.Env):
    """Episodes of one step, from any of three states.

    GOOD pays 1 and BAD pays −1. From START, action 0 leads to GOOD, and action 1 pays 0.2 but leads to BAD.
    The episode is truncated there, so only the value of its true last observation speaks for action 0.
    """

    START, GOOD, BAD = range(3)
    observation_space, action_space = Discrete(3), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(3))
        return self.state, {}

    def step(self, action):
        if self.state == self.START:
            return (self.BAD if action else self.GOOD), 0.2 * action, False, True, {}
        return self.BAD, (1.0 if self.state == self.GOOD else -1.0), True, False, {}


class Matching(gymnasium.Env):
    """Pays for copying each part of the observation into a part of the action."""

    observation_space = Dict(door=Discrete(3, start=-1), rest=Tuple([Box(-1, 1, ()), MultiBinary(1)]))
    action_space = Dict(door=Discrete(3, start=4), rest=Tuple([Box(9, 13, ()), MultiBinary(1)]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        door, bit = self.np_random.integers(-1, 2), self.np_random.integers(2, size=1, dtype=np.int8)
        self.shown = {"door": door, "rest": (np.array(self.np_random.uniform(-1, 1), np.float32), bit)}
        return self.shown, {}

    def step(self, action):
        (level, bit), (shown_level, shown_bit) = action["rest"], self.shown["rest"]
        misses = [action["door"] - 5 != self.shown["door"], abs(level - 11 - shown_level), bit != shown_bit]
        return self.shown, -sum(float(np.sum(miss)) for miss in misses), True, False, {}


class Recall(gymnasium.Env):
    """Shows a cue, then nothing, and pays for naming the cue."""

    observation_space, action_space = Box(-1, 1, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.asked = int(self.np_random.integers(2)), False
        return np.array([2 * self.cue - 1], np.float32), {}

    def step(self, action):
        ended, self.asked = self.asked, True
        return np.zeros(1, np.float32), float(ended and action == self.cue), ended, False, {}


def broken():
    def break_down():
        raise ZeroDivisionError("the simulator broke")

    env = Counting()
    env.faults[3] = break_down
    return env


gymnasium.register("Counting-v0", Counting, max_episode_steps=10)
gymnasium.register("Global-v0", Global)
gymnasium.register("Limited-v0", lambda: TimeLimit(Endless(), 4))
gymnasium.register("Normalized-v0", Offset, additional_wrappers=(NormalizeObservation.wrapper_spec(),))
gymnasium.register(
    "ObservedMask-v0",
    lambda: TimeLimit(MaskInObservation(Masked(np.int8([1, 0, 1]))), 3),
    disable_env_checker=True,
)
gymnasium.register("Broken-v0", broken, max_episode_steps=10)
