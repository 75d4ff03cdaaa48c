"""Starting tiny runs, and reading what they leave."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import trpo

TINY = {"rollout.steps": 32, "policy.hidden": [16], "critic.hidden": [16], "critic.epochs": 2, "threads": 1}
TINY_OPTIONS = [f"--set={key}={value}" for key, value in TINY.items()]
# Long steps, for tasks that a few iterations solve.
QUICK = {"update.kl_limit": 0.05, "critic.learning_rate": 0.02, "critic.epochs": 10}


def tiny(env, settings=None, **arguments):
    return trpo.TRPO(env, settings=TINY | (settings or {}), preset=False, **arguments)


def history(model, steps):
    """Each iteration's metrics."""
    lines = []
    model.learn(steps, callback=lines.append)
    return lines


def command(*words, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "trpo", *words], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == status, done.stderr
    return done


def metrics(folder):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def episodes(folder):
    """Each one's return and length."""
    rows = csv.DictReader(Path(folder, "episodes.csv").read_text().splitlines())
    return [(float(row["return"]), int(row["length"])) for row in rows]


def weights(folder):
    return Path(folder, "policy.safetensors").read_bytes()
