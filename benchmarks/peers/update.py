"""One whole update, with the settings of update.json: its batch, its networks and its timing.

`update_torch.py` and `update_jax.py` time it on a GPU if they see one, and print a JSON line:

    python update_jax.py --rows 262144 --layers 17,64,64,6

An update starts with the batch in host memory, and ends with both networks' parameters there.
"""

import argparse
import json
import pathlib
import statistics
from collections.abc import Callable

import numpy as np

import perceptron
import stopwatch
from operations import Array

# Fewer than for short work, since a large update takes a processor many seconds.
LEAST_RUNS = 3


def from_command_line() -> argparse.Namespace:
    settings = json.loads((pathlib.Path(__file__).parents[1] / "update.json").read_text("utf-8"))
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--layers", type=perceptron.parse_sizes, required=True)
    w = parser.parse_args(namespace=argparse.Namespace(**settings))
    if w.rows < 1 or w.rows % w.trajectory_steps:
        parser.error(f"--rows must be a multiple of {w.trajectory_steps}")
    w.critic_batch = w.rows // w.critic_minibatches
    return w


def networks(w: argparse.Namespace) -> tuple[list[Array], list[Array]]:
    """The policy's log σ and layers, and the critic's layers."""
    rng = np.random.default_rng(0)
    policy = [np.zeros(w.layers[-1], np.float32), *perceptron.orthogonal_layers(w.layers, 0.01, rng)]
    return policy, perceptron.orthogonal_layers([*w.layers[:-1], 1], 1.0, rng)


def batch(w: argparse.Namespace) -> list[Array]:
    """Observations, actions, rewards and each trajectory's last observation, drawn as ours are."""
    rng, trajectories = np.random.default_rng(1), w.rows // w.trajectory_steps
    shapes = [(w.rows, w.layers[0]), (w.rows, w.layers[-1]), (trajectories, w.layers[0])]
    observations, actions, cuts = (rng.standard_normal(shape, np.float32) for shape in shapes)
    return [observations, actions, observations[:, 0] * actions[:, 0], cuts]


def discounts(w: argparse.Namespace) -> Array:
    """(γλ)ˢ⁻ᵗ at [s, t] for s ≥ t. With it GAE is one product, where a loop would launch many kernels."""
    steps = np.arange(w.trajectory_steps)
    return np.tril((w.gamma * w.gae_lambda) ** np.abs(steps[:, None] - steps)).astype(np.float32)


def advantages(
    w: argparse.Namespace,
    concatenate: Callable[[list[Array]], Array],
    discounts: Array,
    rewards: Array,
    values: Array,
    last_values: Array,
) -> Array:
    values = values.reshape(-1, w.trajectory_steps)
    following = concatenate([values[:, 1:], last_values[:, None]])
    return ((rewards.reshape(values.shape) + w.gamma * following - values) @ discounts).reshape(-1)


def report(w: argparse.Namespace, update: Callable[[], tuple[float, float]], gpu: str | None) -> None:
    """`update` gives the improvement and the KL, and `gpu` is the card's name."""
    results = []
    seconds = stopwatch.seconds(lambda: results.append(update()), LEAST_RUNS)
    figures = {
        "ms": 1e3 * statistics.median(seconds),
        "hardware": gpu or "CPU",
        "gpu": gpu is not None,
        "improvement": results[-1][0],
        "kl": results[-1][1],
        # The loops have fixed lengths, so these counts are exact.
        "fisher_products": w.cg_iterations,
        "critic_steps": w.critic_epochs * w.critic_minibatches,
    }
    print(json.dumps(figures))
