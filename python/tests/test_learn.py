"""Callbacks, interruptions and failures while learning."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from environments import Counting
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from runs import TINY, episodes, history, metrics, tiny, weights

import trpo

ITERATION = 8 * TINY["rollout.steps"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.mark.parametrize("env", ["CartPole-v1", Counting])
def test_learning_twice_is_learning_for_longer(env):
    tiny(env).learn(2 * ITERATION).learn(2 * ITERATION).save("twice")
    tiny(env).learn(4 * ITERATION).save("once")
    assert weights("twice") == weights("once")
    assert episodes("twice") == episodes("once")


def test_with_no_count_it_learns_up_to_the_setting():
    assert tiny("CartPole-v1", {"steps": ITERATION + 1}).learn().learn().num_timesteps == 2 * ITERATION


def test_the_callback_is_given_each_line_of_the_metrics():
    assert history(tiny("CartPole-v1", out="run"), 3 * ITERATION) == metrics("run")
    assert len(metrics("run")) == 3


@pytest.mark.parametrize("truth", [bool, np.bool_])
def test_the_callback_stops_it(truth):
    model = tiny("CartPole-v1").learn(1e6, callback=lambda line: truth(line["iteration"] < 2))
    assert model.num_timesteps == 2 * ITERATION
    assert model.learn(1).num_timesteps == 3 * ITERATION


def test_the_callback_predicts_and_saves_with_the_newest_policy():
    model, observation, actions = tiny("Pendulum-v1"), np.ones(3), []

    def callback(line):
        actions.append(model.predict(observation, deterministic=True)[0].item())
        model.save(str(line["iteration"]))

    model.learn(3 * ITERATION, callback)
    assert len(set(actions)) == 3
    assert actions == [trpo.TRPO.load(name).predict(observation, deterministic=True)[0] for name in "123"]
    tiny("Pendulum-v1").learn(3 * ITERATION).save("undisturbed")
    assert weights("3") == weights("undisturbed")


@posix
@pytest.mark.parametrize("wanted", [True, False])
def test_the_progress_bar_shows_on_a_terminal(wanted):
    import termios

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 100))
    with open(reader, "rb", 0) as screen, open(writer, "w") as terminal, contextlib.redirect_stderr(terminal):
        tiny("CartPole-v1").learn(300, progress_bar=wanted)
        print("the end", file=terminal, flush=True)
        shown = b""
        while b"the end" not in shown:
            shown += screen.read(4096)
    assert (b"100%" in shown, b"return" in shown) == (wanted, wanted)


def test_nothing_is_printed_where_nobody_watches(capfd):
    tiny("CartPole-v1").learn(300)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_an_exception_in_step_reaches_the_caller_and_the_run_goes_on(mode):
    def break_down():
        raise ZeroDivisionError("the simulator broke")

    copies = [Counting() for _ in range(4)]
    makers = [lambda env=env: env for env in copies]
    model = tiny(SyncVectorEnv(makers, autoreset_mode=mode) if mode else copies[2]).learn(1)
    # Often, so that it also happens just after another copy's episode has ended.
    for _ in range(12):
        copies[2].faults[copies[2].steps + 5] = break_down
        with pytest.raises(ZeroDivisionError, match="the simulator broke") as raised:
            model.learn(1000)
        assert raised.traceback[-1].name == "break_down"
    model.save("run")
    assert len(metrics("run")) == 1
    model.learn(1).save("run")
    assert [line["iteration"] for line in metrics("run")] == [1, 2]
    assert all(total == length <= 7 for total, length in episodes("run"))


@pytest.mark.parametrize(
    ("observation", "reward", "field"),
    [(np.nan, 0, "observation"), (np.inf, 0, "observation"), (0, np.nan, "reward")],
)
def test_a_number_that_is_not_finite_stops_it_by_name(observation, reward, field):
    env = Counting()
    model = tiny(env).learn(1)
    env.faults[env.steps + 40] = lambda: (np.array([observation]), reward, False, False, {})
    with pytest.raises(RuntimeError, match=field) as raised:
        model.learn(1000)
    assert "Counting" in str(raised.value)
    assert "step" in str(raised.value)
    model.save("run")
    assert trpo.TRPO.load("run").num_timesteps == 64


INTERRUPTED = """
import pathlib, signal, runs
signal.signal(signal.SIGINT, signal.default_int_handler)
model = runs.tiny({!r}, out="run")
try:
    model.learn(1e12)
except KeyboardInterrupt:
    model.save("saved")
    model.learn(1).save("further")
"""


@posix
@pytest.mark.parametrize("env", ["CartPole-v1", "environments:Counting-v0"])
def test_ctrl_c_raises_and_leaves_a_model_that_saves_and_learns(env, tmp_path):
    lines, deadline = tmp_path / "run/metrics.jsonl", time.monotonic() + 60
    process = subprocess.Popen([sys.executable, "-c", INTERRUPTED.format(env)])
    try:
        while not (lines.exists() and lines.stat().st_size):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    finally:
        process.kill()
    assert [line["iteration"] - 1 for line in metrics("further")] == list(range(len(metrics("saved")) + 1))


def test_other_threads_run_during_an_iteration():
    model = tiny("CartPole-v1", {"rollout.steps": 4096, "critic.hidden": [64, 64], "critic.epochs": 20})
    ticks, ends, done = [], [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(time.monotonic())

    thread = threading.Thread(target=tick)
    thread.start()
    try:
        model.learn(2 * 8 * 4096, callback=lambda _: ends.append(time.monotonic()))
    finally:
        done.set()
        thread.join()
    quarter = (ends[1] - ends[0]) / 4
    assert any(ends[0] + quarter < moment < ends[1] - quarter for moment in ticks)


def test_importing_loads_neither_numpy_nor_gymnasium():
    program = "import sys, trpo; assert not {'numpy', 'gymnasium'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
