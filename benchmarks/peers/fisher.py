"""Times one Fisher-vector product of a Gaussian policy in each peer, and prints a JSON line.

    python fisher.py --rows 25000 --layers 17,64,64,6

Work that does not depend on the vector is done before the clock starts, as inside conjugate
gradient. Each library takes seconds to import, so it is imported only if it is to be timed.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

import stopwatch
from gaussian_policy import LAYER_NORM_EPSILON, MODULES, Array, Operations, initial_theta, mean_kl

parser = argparse.ArgumentParser()
parser.add_argument("--rows", type=int, required=True)
parser.add_argument("--layers", type=lambda text: [int(size) for size in text.split(",")], required=True)
parser.add_argument("--module", choices=MODULES, default="mlp")
parser.add_argument("--peers", choices=["torch", "jax", "torch,jax"], default="torch,jax")
given = parser.parse_args()

rng = np.random.default_rng(0)
head = MODULES[given.module]
observations = rng.standard_normal((given.rows, given.layers[0]), np.float32)
theta = initial_theta(given.module, given.layers, rng)
vector = [rng.standard_normal(part.shape, np.float32) for part in theta]


def torch_product() -> Callable[[], Sequence[Array]]:
    """Double backprop, with the first backward pass kept."""
    import torch
    from torch.nn import functional

    def layer_norm(x: Array, gamma: Array, beta: Array) -> Array:
        return functional.layer_norm(x, gamma.shape, gamma, beta, LAYER_NORM_EPSILON)

    ops = Operations(torch.exp, torch.tanh, functional.gelu, layer_norm)
    leaves = [torch.tensor(part, requires_grad=True) for part in theta]
    new = head(ops, leaves, torch.tensor(observations))
    slope = torch.autograd.grad(mean_kl(ops, [part.detach() for part in new], new), leaves, create_graph=True)
    direction = [torch.tensor(part) for part in vector]
    return lambda: torch.autograd.grad(slope, leaves, direction, retain_graph=True)


def jax_product() -> Callable[[], Sequence[Array]]:
    """The factored product JᵀMJv, compiled, on one linearisation."""
    import jax
    import jax.numpy as jnp

    def layer_norm(x: Array, gamma: Array, beta: Array) -> Array:
        centred = x - x.mean(1, keepdims=True)
        return (
            centred * jax.lax.rsqrt((centred**2).mean(1, keepdims=True) + LAYER_NORM_EPSILON) * gamma + beta
        )

    ops = Operations(jnp.exp, jnp.tanh, partial(jax.nn.gelu, approximate=False), layer_norm)
    point, direction, x = jax.device_put((theta, vector, observations))
    old, push = jax.linearize(lambda t: head(ops, t, x), point)
    _, metric = jax.linearize(jax.grad(lambda new: mean_kl(ops, old, new)), old)
    product = jax.jit(lambda push, metric, v: jax.linear_transpose(push, v)(metric(push(v)))[0])
    return lambda: jax.block_until_ready(product(push, metric, direction))


makers = {"torch": torch_product, "jax": jax_product}
products = {f"{peer}_ms": makers[peer]() for peer in given.peers.split(",")}
if len(products) == 2:
    for one, other in zip(*(product() for product in products.values())):
        np.testing.assert_allclose(one, other, rtol=1e-2, atol=1e-3)
print(
    json.dumps(
        {key: 1e3 * statistics.median(stopwatch.seconds(product)) for key, product in products.items()}
    )
)
