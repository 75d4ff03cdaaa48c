"""The policies whose Fisher products are timed, written once for PyTorch and JAX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # NumPy's, PyTorch's or JAX's
Head: TypeAlias = Sequence[Array]  # means, and log σ

LAYER_NORM_EPSILON = 1e-5


@dataclass
class Operations:
    """Each library's own functions, so that it runs its own kernels."""

    exp: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    gelu: Callable[[Array], Array]
    layer_norm: Callable[[Array, Array, Array], Array]


def initial_theta(module: str, sizes: list[int], rng: np.random.Generator) -> list[Array]:
    """log σ, then γ and β if the module has them, then each layer's weight and bias."""
    theta: list[Array] = [np.zeros(sizes[-1], np.float32)]
    if module == "residual":
        inputs, width, outputs = sizes
        theta += [np.ones(width, np.float32), np.zeros(width, np.float32)]
        sizes = [inputs, width, width, width, outputs]
    for fan_in, fan_out in pairwise(sizes):
        theta += [
            rng.standard_normal((fan_in, fan_out), np.float32) / fan_in**0.5,
            np.zeros(fan_out, np.float32),
        ]
    return theta


def mlp(ops: Operations, theta: Sequence[Array], x: Array) -> Head:
    log_std, *layers = theta
    for weight, bias in zip(layers[:-2:2], layers[1:-2:2]):
        x = ops.tanh(x @ weight + bias)
    return x @ layers[-2] + layers[-1], log_std


def residual(ops: Operations, theta: Sequence[Array], x: Array) -> Head:
    log_std, gamma, beta, w0, b0, w1, b1, w2, b2, w3, b3 = theta
    h = x @ w0 + b0
    h = h + (ops.gelu(ops.layer_norm(h, gamma, beta) @ w1 + b1) @ w2 + b2)
    return h @ w3 + b3, log_std


MODULES = {"mlp": mlp, "residual": residual}


def mean_kl(ops: Operations, old: Head, new: Head) -> Array:
    spread = ops.exp(2 * old[1]) + (old[0] - new[0]) ** 2
    return (new[1] - old[1] + 0.5 * spread * ops.exp(-2 * new[1]) - 0.5).sum(1).mean()
