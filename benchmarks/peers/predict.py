"""Times `predict` on one observation, in our package or in sb3-contrib, and prints a JSON line."""

import argparse
import json
import statistics
from functools import partial
from typing import Any

import gymnasium

import stopwatch

# Calls in one timing, so that reading the clock does not count.
CALLS = 100

parser = argparse.ArgumentParser()
parser.add_argument("side", choices=["trpo", "sb3"])
parser.add_argument("env")
given = parser.parse_args()

env = gymnasium.make(given.env)
model: Any
if given.side == "trpo":
    import trpo

    # After an iteration it has statistics to normalise by, as any trained policy has.
    model = trpo.TRPO(env, settings={"device": "cpu"}).learn(1, progress_bar=False)
else:
    import sb3_contrib

    model = sb3_contrib.TRPO("MlpPolicy", env, device="cpu")
observation, _ = env.reset(seed=0)


def predict(deterministic: bool) -> None:
    for _ in range(CALLS):
        model.predict(observation, deterministic=deterministic)


microseconds = {
    key: 1e6 * statistics.median(stopwatch.seconds(partial(predict, deterministic))) / CALLS
    for key, deterministic in [("deterministic_us", True), ("sampled_us", False)]
}
print(json.dumps(microseconds))
