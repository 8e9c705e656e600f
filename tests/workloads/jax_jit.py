"""Gradient descent in JAX."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp


def loss(weights, batch):
    return jnp.mean((jnp.sort(jnp.tanh(batch @ weights)) - 0.5) ** 2)


@jax.jit
def step(weights, batch):
    return weights - 0.1 * jax.grad(loss)(weights, batch)


assert jax.default_backend() == "gpu"
inputs = jax.random.normal(jax.random.key(0), (128, 256))
first = last = jax.random.normal(jax.random.key(1), (256, 256)) / 16
for _ in range(20):
    last = step(last, inputs)
assert loss(last, inputs) < loss(first, inputs)
