"""Small environments, each of which shows one thing."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple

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
gymnasium.register("Broken-v0", broken, max_episode_steps=10)
