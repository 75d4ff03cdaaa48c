"""Runs that the first release stored, in format 1. Each figure is what that release gives."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from environments import Spaces
from gymnasium.spaces import Box
from runs import command, metrics

import trpo

RUNS = Path(__file__).parents[2] / "crates/trpo-runner/tests/format-1-runs"


@pytest.mark.parametrize(
    ("name", "score", "next_return", "next_improvement"),
    [
        ("beta-vine", -1217.309, -1160.509, 0.0279757),
        ("gru", 103.0, 58.67647, 0.0291565),
        ("hopper", 44.24482, 58.66300, 0.0561859),
        ("pendulum", -1128.407, -1033.173, 0.0079284),
        ("ppo", -500.0, -500.0, 0.0043221),
        ("taxi", -200.0, -181.3333, 0.0033568),
    ],
)
def test_a_run_scores_exports_and_goes_on_as_it_did(name, score, next_return, next_improvement):
    shutil.copytree(RUNS / name, "run")
    # Another processor rounds differently.
    assert json.loads(command("eval", "run", "--json").stdout)["mean_return"] == pytest.approx(score, 1e-2)
    command("export", "run", "--onnx=run.onnx")
    onnx.checker.check_model("run.onnx")

    before = metrics("run")
    assert trpo.TRPO.load("run").num_timesteps == before[-1]["steps"]
    assert "damaged" not in command("resume", "run", f"--steps={before[-1]['steps'] + 1}").stderr
    *after, new = metrics("run")
    assert after == before
    # That release let new statistics move the policy further.
    assert (new["return"], new["improvement"]) == pytest.approx((next_return, next_improvement), 0.2)


@pytest.mark.filterwarnings("ignore:.*new episodes")
def test_a_stack_of_frames_that_was_read_as_numbers_still_is():
    env = Spaces(Box(0, 255, (2, 3, 5, 5), np.uint8), Box(-1, 1, (1,)))
    frames = np.arange(150, dtype=np.uint8).reshape(2, 3, 5, 5)
    trpo.TRPO.load(RUNS / "stack", env=env).save("run")
    for model in [trpo.TRPO.load("run", env=env), trpo.TRPO.load("run/policy.safetensors", env=env)]:
        assert model.predict(frames, deterministic=True)[0] == pytest.approx(0.2815865, 1e-3)
        assert "convolution" not in model.learn(1).settings
    assert "convolution" in trpo.TRPO(env).settings
