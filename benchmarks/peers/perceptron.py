"""Linear layers, as a list of each one's weight and bias."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from operations import Array


def weight(shape: Sequence[int], fan_in: int, rng: np.random.Generator) -> Array:
    return rng.standard_normal(shape, np.float32) / fan_in**0.5


def initial_layers(sizes: Sequence[int], rng: np.random.Generator) -> list[Array]:
    layers = []
    for fan_in, fan_out in pairwise(sizes):
        layers += [weight((fan_in, fan_out), fan_in, rng), np.zeros(fan_out, np.float32)]
    return layers


def forward(activation: Callable[[Array], Array], layers: Sequence[Array], x: Array) -> Array:
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2]):
        x = activation(x @ matrix + bias)
    return x @ layers[-2] + layers[-1]
