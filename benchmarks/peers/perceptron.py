"""Linear layers, as a list of each one's weight and bias."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from operations import Array


def parse_sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]


def weight(shape: Sequence[int], fan_in: int, rng: np.random.Generator) -> Array:
    return rng.standard_normal(shape, np.float32) / fan_in**0.5


def initial_layers(sizes: Sequence[int], rng: np.random.Generator) -> list[Array]:
    layers = []
    for fan_in, fan_out in pairwise(sizes):
        layers += [weight((fan_in, fan_out), fan_in, rng), np.zeros(fan_out, np.float32)]
    return layers


def orthogonal_layers(sizes: Sequence[int], last_gain: float, rng: np.random.Generator) -> list[Array]:
    """As networks that are to be trained begin."""
    layers = []
    for gain, (fan_in, fan_out) in zip([2**0.5] * (len(sizes) - 2) + [last_gain], pairwise(sizes)):
        left, _, right = np.linalg.svd(weight((fan_in, fan_out), 1, rng), full_matrices=False)
        layers += [gain * left @ right, np.zeros(fan_out, np.float32)]
    return layers


def forward(
    activation: Callable[[Array], Array],
    layers: Sequence[Array],
    x: Array,
    affine: Callable[[Array, Array, Array], Array] = lambda bias, x, matrix: x @ matrix + bias,
) -> Array:
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2]):
        x = activation(affine(bias, x, matrix))
    return affine(layers[-1], x, layers[-2])
