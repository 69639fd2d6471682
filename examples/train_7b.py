"""A decoder of 6.6 billion weights on random tokens, with flags for `xla-doctor plan --vary`. It needs a slice."""

import argparse
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

POLICIES = {
    "none": jax.checkpoint_policies.everything_saveable,
    "dots": jax.checkpoint_policies.dots_with_no_batch_dims_saveable,
    "full": jax.checkpoint_policies.nothing_saveable,
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--batch", type=int, default=1, help="sequences for each device")
parser.add_argument("--length", type=int, default=1024)
parser.add_argument("--remat", choices=POLICIES, default="full")
parser.add_argument("--tensor", type=int, default=1, help="devices that share each product")
flags = parser.parse_args()

LAYERS, WIDTH, VOCABULARY = 32, 4096, 32000
mesh = Mesh(np.array(jax.devices()).reshape(-1, flags.tensor), ("fsdp", "tensor"))
by_row, widening, narrowing = P("fsdp"), P(None, "fsdp", "tensor"), P(None, "tensor", "fsdp")
LAYER = {name: ((LAYERS, WIDTH, WIDTH), widening) for name in "qkv"} | {
    "out": ((LAYERS, WIDTH, WIDTH), narrowing),
    "up": ((LAYERS, WIDTH, 4 * WIDTH), widening),
    "down": ((LAYERS, 4 * WIDTH, WIDTH), narrowing),
}
optimizer = optax.adamw(1e-4)


def placed(array: jax.Array, spec: P) -> Any:
    return jax.lax.with_sharding_constraint(array, NamedSharding(mesh, spec))


def normal(shape: tuple[int, ...], spec: P) -> Any:
    return placed(0.02 * jax.random.normal(jax.random.key(0), shape), spec)


@partial(jax.checkpoint, policy=POLICIES[flags.remat], prevent_cse=False)
def layer(x: jax.Array, weights: dict[str, jax.Array]) -> tuple[jax.Array, None]:
    w = {name: array.astype(jnp.bfloat16) for name, array in weights.items()}
    q, k, v = ((x @ w[name]).reshape(*x.shape[:2], -1, 128) for name in "qkv")
    x = placed(x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ w["out"], by_row)
    return placed(x + jax.nn.gelu(x @ w["up"]) @ w["down"], by_row), None


def loss_of(weights: Any, tokens: jax.Array) -> Any:
    embedding = weights["embedding"].astype(jnp.bfloat16)
    x, _ = jax.lax.scan(layer, placed(embedding[tokens], by_row), weights["layers"])
    logits = (x @ embedding.T).astype(jnp.float32)
    return optax.softmax_cross_entropy_with_integer_labels(logits, jnp.roll(tokens, -1, 1)).mean()


@partial(jax.jit, donate_argnums=(0, 1))
def train_step(weights: Any, moments: Any, tokens: jax.Array) -> Any:
    loss, gradients = jax.value_and_grad(loss_of)(weights, tokens)
    updates, moments = optimizer.update(gradients, moments, weights)
    return optax.apply_updates(weights, updates), moments, loss


weights = jax.jit(
    lambda: {"embedding": normal((VOCABULARY, WIDTH), by_row), "layers": {n: normal(*LAYER[n]) for n in LAYER}}
)()
moments = optimizer.init(weights)
for step in range(100):
    text = np.random.default_rng(step).integers(VOCABULARY, size=(flags.batch * mesh.size, flags.length), dtype="int32")
    weights, moments, loss = train_step(weights, moments, jax.device_put(text, NamedSharding(mesh, by_row)))
    print(f"step {step} loss {loss:.4f}")
