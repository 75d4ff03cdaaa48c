"""The Gaussian policies that are timed. Each head is the means, and log σ."""

from collections.abc import Sequence

import numpy as np

import perceptron
from operations import Array, Head, Operations, Policy


def policy(module: str, rows: int, sizes: list[int], rng: np.random.Generator) -> Policy:
    observations = rng.standard_normal((rows, sizes[0]), np.float32)
    return Policy(initial_theta(module, sizes, rng), [observations], MODULES[module], mean_kl)


def initial_theta(module: str, sizes: list[int], rng: np.random.Generator) -> list[Array]:
    """log σ, then γ and β if the module has them, then each layer's weight and bias."""
    theta: list[Array] = [np.zeros(sizes[-1], np.float32)]
    if module == "residual":
        inputs, width, outputs = sizes
        theta += [np.ones(width, np.float32), np.zeros(width, np.float32)]
        sizes = [inputs, width, width, width, outputs]
    return theta + perceptron.initial_layers(sizes, rng)


def mlp(ops: Operations, theta: Sequence[Array], x: Array) -> Head:
    log_std, *layers = theta
    return perceptron.forward(ops.tanh, layers, x), log_std


def residual(ops: Operations, theta: Sequence[Array], x: Array) -> Head:
    log_std, gamma, beta, w0, b0, w1, b1, w2, b2, w3, b3 = theta
    h = x @ w0 + b0
    h = h + (ops.gelu(ops.layer_norm(h, gamma, beta) @ w1 + b1) @ w2 + b2)
    return h @ w3 + b3, log_std


MODULES = {"mlp": mlp, "residual": residual}


def mean_kl(ops: Operations, old: Head, new: Head) -> Array:
    spread = ops.exp(2 * old[1]) + (old[0] - new[0]) ** 2
    return (new[1] - old[1] + 0.5 * spread * ops.exp(-2 * new[1]) - 0.5).sum(1).mean()


def log_prob(ops: Operations, head: Head, actions: Array) -> Array:
    """Up to a constant."""
    return (-0.5 * ((actions - head[0]) * ops.exp(-head[1])) ** 2 - head[1]).sum(1)
