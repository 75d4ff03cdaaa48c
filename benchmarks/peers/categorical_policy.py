"""The convolutional and recurrent policies of networks.json, each in every form that may be fastest."""

import json
import math
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import perceptron
from operations import Array, Head, Operations, Policy

Network: TypeAlias = dict[str, Any]

NETWORKS = json.loads((pathlib.Path(__file__).parents[1] / "networks.json").read_text("utf-8"))


def forms(name: str, rows: int | None, rng: np.random.Generator) -> Iterator[tuple[str, Policy]]:
    network = NETWORKS[name] | ({"rows": rows} if rows else {})
    if "memory" in network:
        return ((form, recurrent(network, form == "whole", rng)) for form in ["stepwise", "whole"])
    layouts = ["channels_first", "channels_last", "patches"]
    return ((layout, convolutional(network, layout, rng)) for layout in layouts)


def convolutional(network: Network, layout: str, rng: np.random.Generator) -> Policy:
    """The frames come scaled and averaged. As patches, they make the first layer a matrix product."""
    rows, (channels, height, width) = network["rows"], network["observation"]
    layers, factor = network["convolution"]["layers"], network["convolution"]["downsample"]
    height, width, last = height // factor, width // factor, layout != "channels_first"
    frames = rng.random(
        (rows, height, width, channels) if last else (rows, channels, height, width), np.float32
    )

    theta, sides = [], []
    for layer in layers:
        kernel, stride = layer["kernel"], layer["stride"]
        window = (kernel, kernel, channels) if last else (channels, kernel, kernel)
        channels = layer["channels"]
        height, width = ((side - kernel) // stride + 1 for side in (height, width))
        sides.append((height, width))
        theta += [
            perceptron.weight((channels, *window), math.prod(window), rng),
            np.zeros(channels, np.float32),
        ]
    if layout == "patches":
        kernel, stride = layers[0]["kernel"], layers[0]["stride"]
        theta[0] = theta[0].reshape(len(theta[0]), -1).T.copy()
        windows = sliding_window_view(frames, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
        frames = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, len(theta[0]))

    def head(ops: Operations, theta: Sequence[Array], x: Array) -> Head:
        for layer, side, weight, bias in zip(layers, sides, theta[::2], theta[1::2]):
            if x.ndim == 2:
                x = (x @ weight + bias).reshape(rows, *side, -1)
            else:
                x = ops.convolve(x, weight, bias, layer["stride"], last)
            x = getattr(ops, network["perceptron"]["activation"])(x)
        return logits(network, ops, theta[2 * len(layers) :], x.reshape(rows, -1))

    return Policy(theta + last_layers(network, channels * height * width, rng), [frames], head, mean_kl)


def recurrent(network: Network, whole: bool, rng: np.random.Generator) -> Policy:
    """The perceptron reads the input beside the new state, and takes all steps at once."""
    rows, (inputs,) = network["rows"], network["observation"]
    size, steps = network["memory"]["size"], network["memory"]["steps"]
    theta = [perceptron.weight((3 * size, fan_in), fan_in, rng) for fan_in in (inputs, size)]
    theta += [np.zeros(3 * size, np.float32) for _ in range(2)]
    batch = [rng.standard_normal(shape, np.float32) for shape in [(steps, rows, inputs), (rows, size)]]

    def head(ops: Operations, theta: Sequence[Array], x: Array, state: Array) -> Head:
        features = ops.concatenate([x, ops.gru(x, state, theta[:4], whole)])
        return logits(network, ops, theta[4:], features.reshape(steps * rows, -1))

    return Policy(theta + last_layers(network, inputs + size, rng), batch, head, mean_kl)


def last_layers(network: Network, features: int, rng: np.random.Generator) -> list[Array]:
    return perceptron.initial_layers([features, *network["perceptron"]["hidden"], network["actions"]], rng)


def logits(network: Network, ops: Operations, layers: Sequence[Array], features: Array) -> Head:
    return (perceptron.forward(getattr(ops, network["perceptron"]["activation"]), layers, features),)


def mean_kl(ops: Operations, old: Head, new: Head) -> Array:
    log_old = ops.log_softmax(old[0])
    return (ops.exp(log_old) * (log_old - ops.log_softmax(new[0]))).sum(1).mean()
