"""Prints the best rate at which NumPy, PyTorch or JAX multiplies large f32 matrices, as a JSON line."""

import json

import jax.numpy as jnp
import numpy as np
import torch

import stopwatch

SIZE = 2048

square = np.random.default_rng(0).standard_normal((SIZE, SIZE), np.float32)
on_torch, on_jax = torch.tensor(square), jnp.asarray(square)
multiplies = [
    lambda: square @ square,
    lambda: on_torch @ on_torch,
    lambda: (on_jax @ on_jax).block_until_ready(),
]
best = min(min(stopwatch.seconds(multiply)) for multiply in multiplies)
print(json.dumps({"multiply_adds_per_second": SIZE**3 / best}))
