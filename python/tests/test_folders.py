"""Run folders, between Python and the command."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from environments import Counting
from runs import TINY_OPTIONS, command, episodes, metrics, tiny, weights

import trpo


@pytest.mark.filterwarnings("error")
def test_each_goes_on_exactly_from_the_others_folder():
    tiny("CartPole-v1").learn(1024).save("whole")
    command("train", "CartPole-v1", "--no-preset", "--steps=512", "--out=command", *TINY_OPTIONS)
    trpo.TRPO.load("command").learn(512).save("command")
    tiny("CartPole-v1").learn(512).save("python")
    command("resume", "python", "--steps=1024")
    assert weights("command") == weights("python") == weights("whole")
    assert episodes("command") == episodes("python") == episodes("whole")


def test_reports_draw_the_same_page():
    model = tiny(Counting).learn(512)
    model.save("run")
    command("report", "run", "--out=command.html")
    trpo.report("run", out="function.html")
    model.report(Path("method.html"))
    assert Path("function.html").read_bytes() == Path("command.html").read_bytes()
    assert b"<svg" in Path("method.html").read_bytes()


def test_saving_again_replaces_the_earlier_state():
    model = tiny(Counting)
    for iterations in range(3):
        model.save("run")
        model.save("run")
        assert len(metrics("run")) == iterations
        model.learn(1)


def test_a_run_saves_into_the_folder_that_it_is_kept_in():
    model = tiny(Counting, out="run").learn(1)
    model.save("run")
    model.learn(1)
    assert len(metrics("run")) == 2


@pytest.mark.parametrize("other", [{"seed": 1}, {"settings": {"gamma": 0.5}}])
def test_another_runs_folder_is_refused(other):
    tiny(Counting).learn(1).save("run")
    before = weights("run")
    with pytest.raises((ValueError, OSError), match="run"):
        tiny(Counting, **other).learn(512).save("run")
    with pytest.raises((ValueError, OSError), match="run"):
        tiny(Counting, out="run")
    assert weights("run") == before


def test_a_python_environment_starts_new_episodes_and_says_so():
    tiny(Counting).learn(256).save("run")
    with pytest.warns(UserWarning, match="new episodes") as caught:
        model = trpo.TRPO.load("run", env=Counting)
    assert caught[0].filename == __file__
    assert model.learn(256).num_timesteps == 512
    assert len(metrics("run")) == 1
    model.save("run")
    assert [line["steps"] for line in metrics("run")] == [256, 512]


@pytest.mark.filterwarnings("ignore:.*new episodes")
def test_going_on_needs_the_environment_unless_an_id_makes_it():
    tiny(gymnasium.make("Counting-v0")).learn(1).save("registered")
    assert trpo.TRPO.load("registered").learn(1).num_timesteps == 64
    tiny(gymnasium.make("Counting-v0", pay=2)).learn(1).save("own")
    with pytest.raises(ValueError, match="env="):
        trpo.TRPO.load("own").learn(1)
    assert "env=" in command("resume", "own", "--steps=1k", status=2).stderr


def test_an_environment_with_other_spaces_is_refused():
    tiny(Counting).learn(1).save("run")
    other = Counting()
    other.action_space = gymnasium.spaces.Discrete(3)
    with pytest.raises(ValueError, match="Discrete"):
        trpo.TRPO.load("run", env=other)


def test_a_policy_file_starts_a_new_run():
    model = tiny("Pendulum-v1").learn(512)
    model.save("run")
    started = trpo.TRPO.load(Path("run/policy.safetensors"), env="Pendulum-v1")
    assert started.num_timesteps == 0
    np.testing.assert_allclose(
        *(each.predict(np.ones(3), deterministic=True)[0] for each in [model, started])
    )


def test_a_missing_or_cut_file_is_named():
    tiny(Counting).save("run")
    Path("cut.safetensors").write_bytes(weights("run")[:-9])
    for name in ["absent", "cut.safetensors"]:
        with pytest.raises((ValueError, OSError), match=name):
            trpo.TRPO.load(name)


def test_the_command_trains_resumes_and_evaluates_a_registered_id():
    arguments = ["--set=env.pay=-2", "--set=env.max_episode_steps=1", "--steps=256", "--out=run", "--json"]
    trained = json.loads(command("train", "environments:Counting-v0", *arguments, *TINY_OPTIONS).stdout)
    assert (trained["env"], trained["steps"], trained["eval_return"]) == ("environments:Counting-v0", 256, -2)
    assert "new episodes" in command("resume", "run", "--steps=512").stderr
    assert episodes("run") == [(-2, 1)] * 512
    assert json.loads(command("eval", "run", "--json").stdout)["mean_return"] == -2


def test_the_command_compares_on_a_registered_id():
    arguments = ["--set=env.pay=3", "--vary=gamma=0.5,0.9", "--seeds=2", "--steps=256", "--out=runs"]
    command("compare", "environments:Counting-v0", *arguments, *TINY_OPTIONS)
    folders = [path.parent for path in Path("runs").rglob("episodes.csv")]
    assert len(folders) == 4
    assert {total / length for folder in folders for total, length in episodes(folder)} == {3}


def test_the_command_shows_an_environments_traceback():
    message = command("train", "environments:Broken-v0", *TINY_OPTIONS, status=1).stderr
    assert "the simulator broke" in message
    assert "break_down" in message


def test_the_command_names_an_unknown_id():
    assert "Nothing-v0" in command("train", "Nothing-v0", status=2).stderr
