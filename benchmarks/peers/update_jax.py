"""Times the update of `update.py` as one XLA program. JAX multiplies in TF32 by default where it can."""

from functools import partial

import jax
from jax import Array
from jax.flatten_util import ravel_pytree

import gaussian_policy
import jax_trpo
import operations
import update

w, ops = update.from_command_line(), operations.of_jax()
policy0, critic0 = update.networks(w)
theta0, unflatten = ravel_pytree(policy0)
start, batch = (theta0, jax_trpo.new_critic(w, critic0), jax.random.key(0)), update.batch(w)


@jax.jit
def program(theta: Array, critic: jax_trpo.Critic, key: Array, batch: list[Array]) -> tuple[Array, ...]:
    observations, actions, rewards, cuts = batch
    values, last_values = (jax_trpo.values(critic[0], rows) for rows in (observations, cuts))
    advantage = update.advantages(w, ops.concatenate, update.discounts(w), rewards, values, last_values)
    theta, improvement, kl = jax_trpo.trust_region_step(
        w,
        lambda theta: gaussian_policy.mlp(ops, unflatten(theta), observations),
        partial(gaussian_policy.log_prob, ops, actions=actions),
        partial(gaussian_policy.mean_kl, ops),
        theta,
        advantage,
    )
    layers, _ = jax_trpo.fit_critic(w, critic, observations, advantage + values, key)
    return improvement, kl, theta, ravel_pytree(layers)[0]


def whole_update() -> tuple[float, float]:
    improvement, kl, *_ = jax.device_get(program(*start, batch))
    return float(improvement), float(kl)


device = jax.devices()[0]
update.report(w, whole_update, None if device.platform == "cpu" else device.device_kind)
