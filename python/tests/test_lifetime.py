"""Closing copies, and going on with environments that something else has had a hand in."""

import copy
import os
import signal
import time
from functools import partial
from typing import ClassVar

import gymnasium
import pytest
from environments import Counting
from gymnasium.spaces import Text
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from runs import episodes, tiny, weights

import trpo

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.fixture
def licensed():
    class Licensed(Counting):
        held: ClassVar = set()
        licences = 8

        def __init__(self):
            super().__init__()
            if len(self.held) == self.licences:
                raise OSError("no licence is left")
            self.held.add(self)

        def close(self):
            self.held.remove(self)

    return Licensed


def break_down(*_, **__):
    raise ZeroDivisionError("the simulator broke")


@pytest.mark.parametrize("settings", [{}, {"critic.enabled": False}], ids=["one group", "several"])
def test_copies_are_closed_when_a_later_one_cannot_be_made(licensed, settings):
    licensed.licences = 3
    with pytest.raises(OSError, match="licence") as _held_as_in_a_notebook:
        trpo.TRPO(licensed, settings=settings)
    assert not licensed.held


@pytest.mark.parametrize("is_vector", [False, True])
@pytest.mark.parametrize("fault", ["space", "first reset", "later reset", "setting", "argument", "folder"])
def test_copies_are_closed_whatever_fails_in_setting_up(licensed, is_vector, fault):
    resets = iter([Counting.reset] * (2 if fault == "later reset" else 0))
    if fault == "space":
        licensed.action_space = Text(3)
    elif fault.endswith("reset"):
        licensed.reset = lambda self, **arguments: next(resets, break_down)(self, **arguments)
    elif fault == "folder":
        tiny("CartPole-v1").save("run")
    settings = {"setting": {"gamma": 2}, "argument": {"env.pay": 1}}.get(fault)
    make = partial(SyncVectorEnv, [licensed] * 2) if is_vector else licensed
    with pytest.raises((ValueError, OSError, ZeroDivisionError)) as _held_as_in_a_notebook:
        tiny(make, settings, out="run")
    assert not licensed.held


def test_failed_copies_are_closed_before_new_ones_are_made(licensed):
    model = tiny(licensed)
    next(iter(licensed.held)).faults[3] = break_down
    with pytest.raises(ZeroDivisionError) as _held_as_in_a_notebook:
        model.learn(1)
    assert model.learn(1).num_timesteps == 256


class Remote(Counting):
    """Does something at the step that the file `trigger` appears, once."""

    def __init__(self, deed=None):
        super().__init__()
        self.deed = deed

    def step(self, action):
        if self.deed and os.path.exists("trigger"):
            os.remove("trigger")
            self.deed()
        return super().step(action)


def interrupt_parent():
    # By then the other worker has been heard.
    time.sleep(0.1)
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(0.1)


def workers(deed):
    return AsyncVectorEnv([Remote, partial(Remote, deed)])


def fail_once(model, error):
    model.learn(1)
    open("trigger", "w").close()
    with pytest.raises(error):
        model.learn(1000)


@posix
def test_workers_go_on_after_an_interruption():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        model = tiny(workers(interrupt_parent), out="run")
        fail_once(model, KeyboardInterrupt)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert model.learn(300).num_timesteps > 300
    assert all(total == length <= 7 for total, length in episodes("run"))


@pytest.mark.filterwarnings("ignore")
def test_ended_workers_are_made_anew_by_their_function():
    model = tiny(partial(workers, break_down))
    fail_once(model, ZeroDivisionError)
    assert model.learn(300).num_timesteps > 300


@pytest.mark.filterwarnings("ignore")
def test_ended_workers_of_the_users_get_advice_that_works():
    model = tiny(workers(break_down))
    fail_once(model, ZeroDivisionError)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"TRPO.load\(path, env="):
            model.learn(1)
    model.save("run")
    assert trpo.TRPO.load("run", env=workers(None)).learn(1).num_timesteps > model.num_timesteps


def finish_episode(env):
    env.reset()
    while not any(env.step(0)[2:4]):
        pass


def wrapped():
    return gymnasium.wrappers.RecordEpisodeStatistics(Counting())


PLAYS = {
    "object": (wrapped, finish_episode),
    "unwrapped": (wrapped, lambda env: finish_episode(env.unwrapped)),
    "vector": (lambda: SyncVectorEnv([wrapped] * 2), lambda envs: envs.reset()),
    "one of a vector": (lambda: SyncVectorEnv([wrapped] * 2), lambda envs: finish_episode(envs.envs[1])),
    "workers": (lambda: AsyncVectorEnv([wrapped] * 2), lambda envs: envs.step([0, 0])),
}


@pytest.mark.parametrize(("make", "play"), PLAYS.values(), ids=PLAYS)
def test_new_episodes_follow_a_callback_that_plays(make, play):
    env = make()
    tiny(env, out="run").learn(1000, callback=lambda _: play(env) and None)
    assert all(total == length <= 7 for total, length in episodes("run"))


@pytest.mark.parametrize("look", [lambda env: env.steps, lambda env: finish_episode(copy.deepcopy(env))])
def test_a_callback_that_does_not_play_changes_nothing(look):
    env = Counting()
    tiny(env, out="watched").learn(200, callback=lambda _: look(env) and None)
    tiny(Counting(), out="plain").learn(200)
    assert (weights("watched"), episodes("watched")) == (weights("plain"), episodes("plain"))
    assert not {"step", "reset"} & set(vars(env))
