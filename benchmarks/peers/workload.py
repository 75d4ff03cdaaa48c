"""Reads the training workload named on the command line, and reports a run of it."""

import argparse
import json
import pathlib
import tomllib

# The training return is reward ÷ episodes over this many last iterations.
SCORED_ITERATIONS = 5


def from_command_line() -> argparse.Namespace:
    workloads = tomllib.loads((pathlib.Path(__file__).parents[1] / "workloads.toml").read_text("utf-8"))
    defaults = workloads.pop("defaults")
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=workloads)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--env")
    parser.add_argument("--set", action="append", default=[], dest="settings", help="for our package only")
    given = parser.parse_args()
    overrides = {key: value for key, value in vars(given).items() if value is not None}
    return argparse.Namespace(**(defaults | workloads[given.name] | overrides))


def report(workload: argparse.Namespace, seconds: float, **results: float | None) -> None:
    steps = workload.envs * workload.steps * workload.iterations
    print(json.dumps({"steps": steps, "seconds": seconds, "steps_per_second": steps / seconds, **results}))
