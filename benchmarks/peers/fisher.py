"""Times one Fisher-vector product of a policy in each peer, and prints a JSON line.

    python fisher.py --rows 25000 --layers 17,64,64,6
    python fisher.py --network pong

Work that does not depend on the vector is done before the clock starts, as inside conjugate
gradient. Each library takes seconds to import, so it is imported only if it is to be timed.
Where a policy has several forms, each peer's fastest counts.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterable, Sequence

import numpy as np

import categorical_policy
import gaussian_policy
import operations
import perceptron
import stopwatch
from operations import Array, Policy

parser = argparse.ArgumentParser()
kind = parser.add_mutually_exclusive_group(required=True)
kind.add_argument("--layers", type=perceptron.parse_sizes)
kind.add_argument("--network", choices=categorical_policy.NETWORKS)
parser.add_argument("--rows", type=int)
parser.add_argument("--module", choices=gaussian_policy.MODULES, default="mlp")
parser.add_argument("--peers", choices=["torch", "jax", "torch,jax"], default="torch,jax")
given = parser.parse_args()
if given.layers and not given.rows:
    parser.error("--layers needs --rows")


def torch_product(policy: Policy, vector: list[Array]) -> Callable[[], Sequence[Array]]:
    """Double backprop, with the first backward pass kept."""
    import torch

    ops = operations.of_torch()
    leaves = [torch.tensor(part, requires_grad=True) for part in policy.theta]
    new = policy.head(ops, leaves, *map(torch.tensor, policy.inputs))
    kl = policy.mean_kl(ops, [part.detach() for part in new], new)
    slope = torch.autograd.grad(kl, leaves, create_graph=True)
    direction = [torch.tensor(part) for part in vector]
    return lambda: torch.autograd.grad(slope, leaves, direction, retain_graph=True)


def jax_product(policy: Policy, vector: list[Array]) -> Callable[[], Sequence[Array]]:
    """The factored product JᵀMJv, compiled, on one linearisation."""
    import jax

    ops = operations.of_jax()
    point, direction, inputs = jax.device_put((policy.theta, vector, policy.inputs))
    old, push = jax.linearize(lambda t: policy.head(ops, t, *inputs), point)
    _, metric = jax.linearize(jax.grad(lambda new: policy.mean_kl(ops, old, new)), old)
    product = jax.jit(lambda push, metric, v: jax.linear_transpose(push, v)(metric(push(v)))[0])
    return lambda: jax.block_until_ready(product(push, metric, direction))


def milliseconds(policy: Policy) -> dict[str, float]:
    """Each peer's time, once they are seen to agree."""
    vector = [rng.standard_normal(part.shape, np.float32) for part in policy.theta]
    makers = {"torch": torch_product, "jax": jax_product}
    products = {f"{peer}_ms": makers[peer](policy, vector) for peer in given.peers.split(",")}
    if len(products) == 2:
        for one, other in zip(*(product() for product in products.values())):
            # A ReLU's input may round to either side of 0, so the error is judged over the whole tensor.
            assert np.linalg.norm(np.asarray(one) - np.asarray(other)) <= 1e-2 * np.linalg.norm(other)
    return {key: 1e3 * statistics.median(stopwatch.seconds(product)) for key, product in products.items()}


rng = np.random.default_rng(0)
forms: Iterable[tuple[str, Policy]]
if given.network:
    forms = categorical_policy.forms(given.network, given.rows, rng)
else:
    forms = [(given.module, gaussian_policy.policy(given.module, given.rows, given.layers, rng))]
times, counts = {}, set()
for form, policy in forms:
    times[form] = milliseconds(policy)
    counts.add(sum(part.size for part in policy.theta))
(parameters,) = counts
fastest = {key: min(each[key] for each in times.values()) for key in times[form]}
print(json.dumps(fastest | {"parameters": parameters, "forms": times}))
