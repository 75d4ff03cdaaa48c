"""Times our Python package on a workload's environment as Gymnasium has it, and prints a JSON line."""

import time
import tomllib
from typing import Any

import gymnasium

import trpo
import workload


def setting(assignment: str) -> tuple[str, Any]:
    """As on the command line, the value is TOML, and a word needs no quotes."""
    key, value = assignment.split("=", 1)
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


w = workload.from_command_line()
settings = {"device": "cpu"} | dict(map(setting, w.settings))
model = trpo.TRPO(lambda: gymnasium.make(w.env), w.seed, settings, preset=False)
start = time.perf_counter()
model.learn(w.envs * w.steps * w.iterations, progress_bar=False)
workload.report(w, seconds=time.perf_counter() - start, steps_taken=model.num_timesteps)
