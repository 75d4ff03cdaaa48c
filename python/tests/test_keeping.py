"""Work is never lost, whatever becomes of the script or of its folder."""

import copy
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from environments import Counting, Spaces
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import SyncVectorEnv
from runs import QUICK, TINY_OPTIONS, command, episodes, metrics, tiny, weights

import trpo

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, fork or limits")
START = "import runs, sys, trpo; model = runs.tiny('CartPole-v1')\n"


def script(text, **arguments):
    return subprocess.run(
        [sys.executable, "-c", text], capture_output=True, text=True, check=False, **arguments
    )


def temporary_runs():
    return list(Path(os.environ["TMPDIR"]).glob("trpo-*"))


def assert_same_run(first, second):
    assert (weights(first), episodes(first)) == (weights(second), episodes(second))
    assert [line["kl"] for line in metrics(first)] == [line["kl"] for line in metrics(second)]


@pytest.mark.parametrize(
    "ending",
    [
        "model.learn(512); 1 / 0",
        "model.learn(512); raise KeyboardInterrupt",
        "def main(model): model.learn(512); 1 / 0\nmain(globals().pop('model'))",
        "try: model.learn(1e9, lambda line: 1 / (line['steps'] < 512))\nexcept Exception: sys.exit(1)",
    ],
)
def test_a_script_that_dies_leaves_its_run_and_says_where(ending):
    message = script(START + ending).stderr
    (kept,) = temporary_runs()
    assert f"kept in {kept}" in message
    assert trpo.TRPO.load(kept).num_timesteps == 512


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs to be told the exit status")
@pytest.mark.parametrize("status", [0, 3])
@pytest.mark.parametrize(
    "ending",
    [
        "model.learn(512); sys.exit({})",
        "def main(model): model.learn(512); 1 / 0\ntry: main(globals().pop('model'))\nexcept Exception: exit({})",
    ],
)
def test_a_script_that_exits_keeps_its_run_unless_it_has_succeeded(ending, status):
    message = script(START + ending.format(status)).stderr
    assert [f"kept in {kept}" in message for kept in temporary_runs()] == [True] * bool(status)


@pytest.mark.parametrize("ending", ["model.learn(512)", "model.learn(512).save('run'); 1 / 0", "1 / 0"])
def test_a_script_with_nothing_to_lose_leaves_nothing(ending):
    assert "kept in" not in script(START + ending).stderr
    assert not temporary_runs()


@posix
def test_sigterm_saves_every_iteration_and_says_where():
    text = START + "model.learn(1e12, lambda line: print(line['steps'], flush=True))"
    with subprocess.Popen(
        [sys.executable, "-c", text], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        seen = [int(process.stdout.readline()) for _ in range(3)]
        process.terminate()
        _, message = process.communicate(timeout=60)
    (kept,) = temporary_runs()
    assert process.returncode == 143
    assert str(kept) in message
    assert trpo.TRPO.load(kept).num_timesteps >= seen[-1]


@posix
def test_a_programs_own_handler_stays():
    def handler(*_):
        pass

    for wanted in [handler, signal.SIG_DFL]:
        signal.signal(signal.SIGTERM, wanted)
        tiny("CartPole-v1").learn(1)
        assert signal.getsignal(signal.SIGTERM) == wanted


@pytest.mark.parametrize(
    "mishap",
    [
        lambda: shutil.rmtree("run"),
        lambda: os.rename("run", "elsewhere"),
        lambda: [path.unlink() for path in Path("run").glob("[!.]*")],
    ],
    ids=["deleted", "renamed", "emptied"],
)
def test_a_model_saves_and_learns_whatever_became_of_its_folder(mishap):
    model = tiny("CartPole-v1", out="run").learn(512)
    mishap()
    model.save("early")
    model.learn(512)
    tiny("CartPole-v1").learn(1024).save("whole")
    assert_same_run("elsewhere" if os.path.exists("elsewhere") else "run", "whole")
    trpo.TRPO.load("early").learn(512).save("early")
    assert_same_run("early", "whole")


def test_a_loaded_model_needs_its_folder_no_longer():
    tiny("CartPole-v1").learn(512).save("run")
    model = trpo.TRPO.load("run")
    os.rename("run", "before")
    model.save("after")
    assert_same_run("before", "after")


@pytest.mark.parametrize("mishap", [shutil.rmtree, lambda path: os.rename(path, "run-recovered-1")])
def test_an_old_model_never_writes_into_a_new_run_of_its_name(mishap, capsys):
    old = tiny("CartPole-v1", out="run").learn(512)
    mishap("run")
    tiny("CartPole-v1", seed=1, out="run").learn(256)
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    with pytest.raises(ValueError, match="another run"):
        old.save("run")
    old.learn(512)
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before
    assert "run-recovered-1" in capsys.readouterr().err
    tiny("CartPole-v1").learn(1024).save("whole")
    assert_same_run("run-recovered-1", "whole")


def test_two_branches_of_a_run_never_replace_each_other():
    tiny("CartPole-v1").learn(256).save("run")
    first, second = trpo.TRPO.load("run").learn(256), trpo.TRPO.load("run").learn(512)
    first.save("run")
    with pytest.raises(ValueError, match="another run"):
        second.save("run")


FULL = """
import resource, signal, runs, trpo
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
model = runs.tiny("CartPole-v1", out="run").learn(512)
for limit in [1, 2000]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        model.learn(256)
    except OSError as error:
        print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
model.save("saved")
model.learn(256)
"""


@posix
def test_after_a_full_disk_it_saves_and_goes_on():
    done = script(FULL)
    assert (done.returncode, done.stdout.count("File too large")) == (0, 2), done.stderr
    whole = tiny("CartPole-v1")
    whole.learn(1024).save("whole")
    assert_same_run("saved", "whole")
    whole.learn(256).save("whole")
    assert_same_run("run", "whole")


@pytest.mark.parametrize("name", ["checkpoint.bin", "policy.safetensors", "episodes.csv", "metrics.jsonl"])
def test_a_damaged_run_loads_and_is_saved_over(name):
    tiny("CartPole-v1").learn(512).save("run")
    Path("run", name).write_bytes(bytes(5000) + b"\n")
    with pytest.warns(UserWarning, match=name):
        model = trpo.TRPO.load("run")
    model.learn(512).save("run")
    tiny("CartPole-v1").learn(1024).save("whole")
    assert weights("run") == weights("whole")
    assert metrics("run")[-1]["iteration"] == 4


def test_the_damaged_lines_are_set_aside_once_and_a_cut_config_is_no_obstacle():
    tiny("CartPole-v1").learn(512).save("run")
    damaged = b"what?\n" + Path("run/metrics.jsonl").read_bytes()
    Path("run/metrics.jsonl").write_bytes(damaged)
    Path("run/config.toml").write_text("format_version = 1\nste")
    model = trpo.TRPO.load("run", out="run")
    model.save("run")
    model.learn(1)
    assert [path.read_bytes() for path in Path("run").glob("*.damaged")] == [damaged]


def test_a_run_that_diverges_saves_every_whole_iteration():
    model = trpo.TRPO("Pendulum-v1", settings={"update.method": "vanilla", "update.step_size": 1e6})
    for _ in range(2):
        with pytest.raises(RuntimeError, match="diverged"):
            model.learn(70_000)
    model.save("run")
    loaded = trpo.TRPO.load("run")
    assert loaded.num_timesteps == model.num_timesteps > 0
    assert len({each.predict(np.ones(3), deterministic=True)[0].item() for each in [model, loaded]}) == 1


@posix
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_leaves_the_lock_to_its_parent():
    model = tiny("CartPole-v1", out="run").learn(256)
    if not (child := os.fork()):
        del model
        os._exit(0)
    os.waitpid(child, 0)
    assert "another process" in command("resume", "run", status=2).stderr
    model.learn(256)
    assert len(metrics("run")) == 2


@posix
@pytest.mark.parametrize(
    "words",
    [
        ["-m", "trpo", "train", "--steps=2k", "--out=run", *TINY_OPTIONS],
        [
            "-c",
            "import os, runs; runs.tiny('CartPole-v1', out='run').learn(2000, lambda _: os.write(2, b'x'))",
        ],
    ],
)
def test_closed_streams_leave_the_logs_clean(words):
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", sys.executable, *words], check=True)
    assert len(metrics("run")) == 8
    assert all(total == length for total, length in episodes("run"))


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs to give a folder away")
def test_it_trains_in_a_rootless_container_under_a_foreign_group():
    os.mkdir("shared")
    os.chown("shared", -1, 1234)
    os.chmod("shared", 0o2775)
    train = [sys.executable, "-m", "trpo", "train", "--steps=1k", "--out=shared/run", *TINY_OPTIONS]
    subprocess.run(["unshare", "-U", "-r", *train, "--set=checkpoint_seconds=0"], check=True)
    assert trpo.TRPO.load("shared/run").num_timesteps == 1024


class Turning(gymnasium.Env):
    """Pays 1 for action 1 until it turns, and from then on 0.5 for action 0."""

    observation_space, action_space, has_turned = Box(-1, 1, (1,)), Discrete(2), False

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), (1 - action) / 2 if Turning.has_turned else action, True, False, {}


@pytest.mark.filterwarnings("ignore:.*(new episodes|no whole spare)")
@pytest.mark.parametrize("loses_checkpoints", [False, True])
@pytest.mark.parametrize("form", [lambda: Turning, Turning, lambda: SyncVectorEnv([Turning] * 4)])
def test_the_best_policy_is_kept_through_a_decline_and_a_resume(form, loses_checkpoints, monkeypatch):
    tiny(form(), QUICK).learn(1500).save("run")
    for path in Path("run").glob("checkpoint*") if loses_checkpoints else ():
        path.unlink()
    monkeypatch.setattr(Turning, "has_turned", True)
    trpo.TRPO.load("run", env=form()).learn(8000).save("run")
    chosen = [
        trpo.TRPO.load(f"run/{name}.safetensors").predict([0], deterministic=True)[0]
        for name in ["best", "policy"]
    ]
    assert chosen == [1, 0]


def test_learn_shows_each_finding_once(capsys):
    model = tiny(lambda: Counting(pay=0))
    for _ in range(3):
        model.learn(5000)
    assert capsys.readouterr().err.count("The return never changed") == 1


def test_what_would_be_ignored_is_refused():
    model = tiny("CartPole-v1")
    for name in ["env", "gamma", "settings", "num_timesteps"]:
        with pytest.raises(AttributeError, match=name):
            setattr(model, name, 1)
    for change in [
        lambda: model.settings.update(gamma=0.5),
        lambda: model.settings["update"].__setitem__("kl_limit", 0.5),
        lambda: model.settings["policy"]["hidden"].append(8),
    ]:
        with pytest.raises(TypeError, match="cannot be changed"):
            change()
    plain = copy.deepcopy(model.settings)
    assert plain == json.loads(json.dumps(model.settings))
    plain["policy"]["hidden"].append(8)


@pytest.mark.parametrize("seed", [None, 5])
def test_loaded_models_sample_alike_only_if_a_seed_was_chosen(seed):
    tiny("Pendulum-v1", seed=seed).learn(1).save("run")
    trpo.TRPO.load("run").learn(1).save("run")
    first, second = (trpo.TRPO.load("run").predict(np.ones((20, 3)))[0] for _ in range(2))
    assert (first == second).all() == (seed is not None)


@pytest.mark.skipif(sys.platform != "linux", reason="counts bytes in /proc")
def test_learning_and_saving_in_a_loop_do_not_go_through_the_history():
    def bytes_moved():
        counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
        return int(counts["rchar"]) + int(counts["wchar"])

    model, costs = tiny("CartPole-v1", {"rollout.envs": 1, "rollout.steps": 2}), []
    for steps in [1000, 20_000]:
        model.learn(steps).save("run")
        before = bytes_moved()
        model.learn(2).save("run")
        costs.append(bytes_moved() - before)
    assert costs[1] < 1.5 * costs[0] < Path("run/metrics.jsonl").stat().st_size / 5
    trpo.report("run", out="whole.html")
    assert Path("whole.html").read_bytes() == Path("run/report.html").read_bytes()


def test_a_large_image_gets_a_small_network():
    model = trpo.TRPO(Spaces(Box(0, 255, (506, 506, 3), np.uint8)), out="run")
    assert model.settings["convolution"]["downsample"] == 6
    assert len(weights("run")) < 1_000_000
