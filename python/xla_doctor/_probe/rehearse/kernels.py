"""Replaces what JAX lowers differently for a CPU, or not at all, with ops that need the memory that a chip's do."""

from __future__ import annotations

import importlib
import math
import sys
import zlib
from typing import Any

from .kernel_costs import cost_of
from .stage import LARGE_ELEMENT_COUNT, Stage

# A program that has one of these cannot run on a CPU.
CHIPS_OWN_OPS = ("@MoveToHost", "@MoveToDevice", "@kernel_", "ragged_dot", "@ragged_all_to_all")


def _rules(platform: str) -> Any:
    return importlib.import_module("jax._src.interpreters.mlir")._platform_specific_lowerings[platform]


def _register(primitive: Any, rule: Any) -> None:
    importlib.import_module("jax.interpreters.mlir").register_lowering(primitive, rule, platform="cpu")


def _lowered(function: Any) -> Any:
    return importlib.import_module("jax.interpreters.mlir").lower_fun(function, multiple_results=True)


def _custom_call(target: str, operands: Any, result_types: Any) -> Any:
    mlir = importlib.import_module("jax._src.interpreters.mlir")
    return mlir.custom_call(target, result_types=result_types, operands=operands).results


def _rule_of(rules: Any, primitive: Any) -> Any:
    return getattr(rules[primitive], "rule", rules[primitive])  # Older releases keep the rule itself.


def _text_of(function: Any, *shapes: tuple[int, ...]) -> str:
    jax = sys.modules["jax"]
    return str(jax.jit(function).lower(*(jax.ShapeDtypeStruct(shape, "float32") for shape in shapes)).as_text())


def fuse_random_bits(_: Stage) -> None:
    """The CPU's generator is a loop over whole arrays, where a chip's is fused. Large programs never run."""
    primitive = importlib.import_module("jax.extend.random").threefry2x32_p
    if primitive not in _rules("cpu"):
        return
    real = _rule_of(_rules("cpu"), primitive)
    fused = _lowered(lambda key0, key1, low, high: (low ^ high ^ key0, (low + high) ^ key1))

    def lower(context: Any, *operands: Any) -> Any:
        return (fused if math.prod(context.avals_out[0].shape) >= LARGE_ELEMENT_COUNT else real)(context, *operands)

    _register(primitive, lower)


def random_bits_are_fused(_: Stage) -> bool:
    random = sys.modules["jax"].random
    return "while" not in _text_of(lambda: random.bits(random.key(0, impl="threefry2x32"), (2 * LARGE_ELEMENT_COUNT,)))


def mark_offloading(_: Stage) -> None:
    """For a CPU, a move to the host's memory vanishes."""
    mlir = importlib.import_module("jax._src.interpreters.mlir")

    def with_memory_kind(*args: Any) -> Any:
        value, kind, _ = args[-3:]
        return _custom_call("MoveToDevice" if kind != "pinned_host" else "MoveToHost", [value], [value.type])[0]

    vars(mlir)["wrap_with_memory_kind"] = with_memory_kind
    primitive = importlib.import_module("jax._src.dispatch").device_put_p
    _register(primitive, _rule_of(_rules("tpu"), primitive))


def offloading_is_marked(_: Stage) -> bool:
    jax = sys.modules["jax"]
    policy = jax.checkpoint_policies.offload_dot_with_no_batch_dims("device", "pinned_host")
    step = jax.jit(jax.grad(jax.checkpoint(lambda x: ((x @ x) ** 2).sum(), policy=policy)))
    rows = jax.sharding.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.sharding.PartitionSpec())
    return "MoveToHost" in step.lower(jax.ShapeDtypeStruct((2, 2), "float32", sharding=rows)).compile().as_text()


def keep_ragged_products(_: Stage) -> None:
    """The CPU's is a dense product for every group."""
    primitive = importlib.import_module("jax._src.lax.lax").ragged_dot_general_p
    _register(primitive, _rule_of(_rules("tpu"), primitive))


def ragged_products_are_kept(_: Stage) -> bool:
    ragged_dot = sys.modules["jax"].lax.ragged_dot
    return "chlo.ragged_dot" in _text_of(lambda x, w, n: ragged_dot(x, w, n.astype("int32")), (4, 2), (3, 2, 2), (3,))


def stand_in_for_cudnn(stage: Stage) -> None:
    """It has the kernel's products, and keeps what the kernel does for the backward pass. No scores are stored."""
    jax = sys.modules["jax"]
    jnp = jax.numpy

    def mixed(like: Any, values: Any) -> Any:
        """A product with scores that are only a broadcast, which the plan fuses."""
        rows = like.sum(-1).reshape(*like.shape[:2], values.shape[2], -1)
        scores = jnp.broadcast_to(rows[..., None], (*rows.shape, values.shape[1]))
        return jnp.einsum("btkgs,bskd->btkgd", scores, values).reshape(*like.shape[:3], -1)

    def for_keys(keys: Any, rows: Any) -> Any:
        rows = rows.reshape(*rows.shape[:2], keys.shape[2], -1, rows.shape[-1])
        scores = jnp.broadcast_to(keys.sum(-1)[..., None, None], (*keys.shape[:3], rows.shape[1], rows.shape[3]))
        return jnp.einsum("bsktg,btkgd->bskd", scores, rows)

    def backward(kept: Any, slope: Any) -> Any:
        query, key, value, result = kept
        return mixed(mixed(slope + result, value), key), for_keys(key, query), for_keys(value, slope)

    attend = jax.custom_vjp(lambda query, key, value: mixed(mixed(query, key), value))
    attend.defvjp(lambda *inputs: (result := attend(*inputs), (*inputs, result)), backward)

    def attention(query: Any, key: Any, value: Any, *_: Any, return_residual: bool = False, **named: Any) -> Any:
        if stage.slice.platform != "gpu":
            raise RuntimeError("cuDNN's attention needs a GPU")
        heads_first = named.get("qkv_layout", "BTNH") == "BNTH"
        result = attend(*(each.swapaxes(1, 2) if heads_first else each for each in (query, key, value)))
        sums, result = result.sum(-1).swapaxes(1, 2), result.swapaxes(1, 2) if heads_first else result
        return (result, sums) if return_residual else result

    vars(importlib.import_module("jax._src.nn.functions"))["cudnn_dot_product_attention"] = attention
    vars(importlib.import_module("jax._src.cudnn.fused_attention_stablehlo"))["dot_product_attention"] = attention


def cudnn_is_stood_in_for(stage: Stage) -> bool:
    attention = sys.modules["jax"].nn.dot_product_attention
    return stage.slice.platform != "gpu" or "dot_general" in _text_of(
        lambda x: attention(x, x, x, implementation="cudnn"), (1, 2, 2, 2)
    )


def stand_in_for_pallas(stage: Stage) -> None:
    """A kernel becomes an op that needs all its inputs and makes all its outputs."""
    mlir = importlib.import_module("jax._src.interpreters.mlir")
    lax = sys.modules["jax"].lax

    def written_over(source: Any, result: Any) -> list[Any]:
        return [lax.dynamic_update_slice(source, result, (0,) * source.ndim)]

    def lower(context: Any, *operands: Any, **parameters: Any) -> Any:
        named = parameters.get("name") or getattr(parameters.get("name_and_src_info"), "name", None)
        name = named or parameters["jaxpr"].debug_info.func_name
        cost = cost_of(parameters, context.avals_in)
        target = f"kernel_{zlib.crc32(f'{name} {cost}'.encode()):x}"
        stage.log.add("kernel", name, target, *cost)
        # An output that has an input's memory is one element, written into that.
        first = parameters["grid_mapping"].num_dynamic_grid_bounds
        sources = {output: first + source for source, output in parameters["input_output_aliases"]}
        avals = [a.update(shape=(1,) * a.ndim) if n in sources else a for n, a in enumerate(context.avals_out)]
        ir = mlir.ir
        types = [ir.RankedTensorType.get(aval.shape, mlir.dtype_to_ir_type(aval.dtype)) for aval in avals]
        results = list(_custom_call(target, operands, types))
        for output, source in sources.items():
            own = context.replace(
                avals_in=[context.avals_in[source], avals[output]], avals_out=[context.avals_out[output]]
            )
            (results[output],) = _lowered(written_over)(own, operands[source], results[output])
        return results

    _register(sys.modules["jax._src.pallas.pallas_call"].pallas_call_p, lower)


def pallas_is_stood_in_for(_: Stage) -> bool:
    call = sys.modules["jax._src.pallas.pallas_call"].pallas_call
    return "@kernel_" in _text_of(lambda x: call(lambda *_: None, x, input_output_aliases={0: 0})(x), (8, 128))
