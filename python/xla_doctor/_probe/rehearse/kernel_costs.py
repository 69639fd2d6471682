"""Counts what a Pallas kernel computes and moves, from its body and its grid."""

from __future__ import annotations

import functools
import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from .stage import Stage

SPLASH_MASKS = "jax.experimental.pallas.ops.tpu.splash_attention.splash_attention_mask_info"
# By the blocks that a mask has in each direction. A kernel's own mask is traced, so only its shape can be seen.
_unmasked_shares: dict[tuple[int, ...], set[float]] = defaultdict(set)


class KernelCost(NamedTuple):
    """Of one call. The type and the sides are those of its largest product."""

    flops: float = 0
    is_sure: int = 1  # 0 if it may skip some of them.
    bytes: float = 0
    operand_type: str = ""
    rows: int = 0
    columns: int = 0
    depth: int = 0


def note_splash_masks(_: Stage) -> None:
    mask_info = sys.modules[SPLASH_MASKS].MaskInfo
    make = mask_info.__new__

    @functools.wraps(make)
    def noting(*args: Any, **named: Any) -> Any:
        made = make(*args, **named)
        if isinstance(blocks := made.block_mask, sys.modules["numpy"].ndarray) and blocks.size:
            _unmasked_shares[blocks.shape[-2:]].add(float((blocks != 0).mean()))
        return made

    mask_info.__new__ = noting


def splash_masks_are_noted(_: Stage) -> bool:
    return "block_mask" in sys.modules[SPLASH_MASKS].MaskInfo._fields


def _product(equation: Any, trips: float, is_sure: bool) -> KernelCost:
    (left_summed, right_summed), (_, right_batch) = equation.params["dimension_numbers"]
    left, right = (each.aval for each in equation.invars)
    depth = math.prod(left.shape[axis] for axis in left_summed)
    columns = math.prod(size for axis, size in enumerate(right.shape) if axis not in (*right_summed, *right_batch))
    results = math.prod(equation.outvars[0].aval.shape)
    wider = max(left.dtype, right.dtype, key=lambda dtype: dtype.itemsize).name
    operand_type = "f8" if wider.startswith("float8") else {"int8": "s8", "int4": "s4"}.get(wider, "bf16")
    return KernelCost(2 * trips * results * depth, is_sure, 0, operand_type, results // max(columns, 1), columns, depth)


def _products(jaxpr: Any, trips: float, is_sure: bool) -> Iterator[KernelCost]:
    for equation in getattr(jaxpr, "jaxpr", jaxpr).eqns:
        name, parameters = equation.primitive.name, equation.params
        if name == "dot_general":
            yield _product(equation, trips, is_sure)
        elif name == "cond":
            branches = [list(_products(branch, trips, False)) for branch in parameters["branches"]]
            yield from max(branches, key=lambda products: sum(each.flops for each in products))
        elif name == "while":
            yield from _products(parameters["body_jaxpr"], math.inf, False)
        elif body := parameters.get("jaxpr") or parameters.get("call_jaxpr"):
            yield from _products(body, trips * parameters.get("length", 1), is_sure)


def _block_bytes(mapping: Any, grid: tuple[int, ...]) -> float:
    """A block is fetched, or written back, each time that its index changes."""
    block, index = mapping.block_aval, mapping.index_map_jaxpr.jaxpr
    if str(block.memory_space).lower() in ("any", "hbm"):
        return 0
    read = {id(each) for each in (*index.outvars, *(value for equation in index.eqns for value in equation.invars))}
    depth = max((axis + 1 for axis, place in enumerate(index.invars[: len(grid)]) if id(place) in read), default=0)
    return float(math.prod(grid[:depth]) * math.prod(block.shape) * block.dtype.itemsize)


def cost_of(parameters: dict[str, Any], operands: list[Any]) -> KernelCost:
    """What can be counted is, since an author's estimate may be far too high."""
    mapping, declared = parameters["grid_mapping"], parameters.get("cost_estimate")
    is_static = mapping.num_dynamic_grid_bounds == 0
    products = list(_products(parameters["jaxpr"], math.prod(mapping.grid) if is_static else math.inf, True))
    largest = max(products, key=lambda each: each.rows * each.columns * each.depth, default=KernelCost())
    flops, is_sure = sum(each.flops for each in products), all(each.is_sure for each in products)
    if not 0 < flops < math.inf:
        stated_flops, stated_bytes = (declared.flops, declared.bytes_accessed) if declared else (0, 0)
        return largest._replace(flops=float(stated_flops), is_sure=int(is_sure), bytes=float(stated_bytes))
    prefetched = operands[: mapping.num_index_operands]
    masks = next(filter(None, (_unmasked_shares.get(each.shape[-2:]) for each in prefetched)), None)
    share = statistics.fmean(masks) if masks and not is_sure else 1
    moved = share * sum(_block_bytes(each, mapping.grid) for each in mapping.block_mappings)
    if declared and 0 < declared.flops < flops * share:
        return largest._replace(flops=float(declared.flops), is_sure=int(is_sure), bytes=moved * declared.flops / flops)
    return largest._replace(flops=flops * share, is_sure=int(is_sure or len(masks or ()) == 1), bytes=moved)
