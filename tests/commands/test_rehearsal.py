"""What a script sees of the slice that it is rehearsed for, and what of it is planned."""

from textwrap import dedent

import pytest
from test_plan_scripts import GIB, plan

START = """
import os, jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
mesh = Mesh(np.array(jax.devices()), "rows")
rows, copied = NamedSharding(mesh, P("rows")), NamedSharding(mesh, P())
def zeros(*shape, place=copied):
    return jax.jit(lambda: jnp.zeros(shape), out_shardings=place)()
def trains(loss, w, *batch, steps=2):
    step = jax.jit(lambda w, *batch: w - jax.grad(loss)(w, *batch), donate_argnums=0)
    for _ in range(steps):
        w = step(w, *batch)
"""


def planned(code, device="v5e-8", **variables):
    done = plan("-c", START + dedent(code), device=device, **variables)
    assert done.plan, done.stderr
    return done.plan


def test_the_devices_answer_as_tpus_of_several_hosts_and_slices():
    planned(
        """
        from jax.experimental import mesh_utils, multihost_utils
        from jax.experimental.pallas import tpu
        first, last = jax.devices()[0], jax.devices()[-1]
        assert (jax.default_backend(), last.platform, last.device_kind) == ("tpu", "tpu", "TPU v6 lite")
        assert (last.coords, last.slice_index, last.process_index, "TPU" in str(last)) == ([3, 3, 0], 1, 7, True)
        assert (jax.process_count(), jax.local_device_count(), len(mesh.local_devices)) == (8, 4, 4)
        assert (jax.devices("cpu")[0].platform, tpu.get_tpu_info().generation) == ("cpu", 6)
        assert jax.lax.platform_dependent(tpu=lambda: 1, default=lambda: 0) == 1
        assert mesh_utils.create_hybrid_device_mesh((1, 16), (2, 1)).shape == (2, 16)
        held = zeros(2**28)
        assert first.memory_stats()["bytes_in_use"] == 2**30 < first.memory_stats()["bytes_limit"]
        parts = [jax.device_put(np.ones(2), device) for device in jax.local_devices()]
        whole = jax.make_array_from_single_device_arrays((64,), rows, parts)
        assert (whole.sum(), len(whole.addressable_shards), whole.is_fully_addressable) == (64, 4, False)
        assert jax.make_array_from_callback((64,), rows, lambda at: np.ones(8)[at]).sum() == 64
        joined = multihost_utils.host_local_array_to_global_array(np.ones(8), mesh, P("rows"))
        assert multihost_utils.global_array_to_host_local_array(joined, mesh, P("rows")).shape == (8,)
        assert (joined.shape, multihost_utils.process_allgather(np.ones(3)).shape) == ((64,), (8, 3))
        multihost_utils.sync_global_devices("start")
        (store := jax._src.distributed.global_state.client).key_value_set("tuned 12/0", "ours")
        assert store.blocking_key_value_get("tuned 12/7", 1) == "ours"
        trains(lambda w: (w @ w).sum(), zeros(8, 8))""",
        device="2xv6e-4x4",
    )


def test_on_a_gpu_attention_stores_no_scores():
    result = planned(
        """
        assert (jax.default_backend(), jax.devices("cuda")[0].compute_capability) == ("gpu", "9.0")
        def loss(x):
            return jax.nn.dot_product_attention(x, x, x, implementation="cudnn").sum()
        trains(loss, zeros(2, 2**16, 8, 128, place=rows))""",
        device="H100-2",
    )
    assert result["total_bytes"] < 2 * GIB
    assert result["step_flops"] == 6 * 2 * 8 * 128 * 2**32


def test_each_host_adds_its_own_batch():
    result = planned(
        """
        x = jax.make_array_from_process_local_data(rows, np.zeros((4096, 1024), "float32"))
        trains(lambda w, x: (x @ w).sum(), zeros(1024, 1), x)""",
        device="v5e-16",
    )
    assert result["arguments_bytes"] == pytest.approx(4096 * 1024 * 4 / 4, rel=0.01)


@pytest.mark.parametrize(("layers", "fits"), [(32, True), (128, False)])
def test_what_is_offloaded_counts_against_the_host(layers, fits):
    result = planned(f"""
        from jax.ad_checkpoint import checkpoint_name
        policy = jax.checkpoint_policies.save_and_offload_only_these_names(
            names_which_can_be_saved=[], names_which_can_be_offloaded=["x"],
            offload_src="device", offload_dst="pinned_host")
        layer = jax.checkpoint(lambda x, w: (jnp.tanh(checkpoint_name(x, "x") @ w), None), policy=policy)
        x = zeros(8 * 2**20, 128, place=rows)
        trains(lambda w, x: jax.lax.scan(layer, x, w)[0].sum(), zeros({layers}, 128, 128), x)""")
    assert (result["fits"], result["total_bytes"] < 4 * GIB) == (fits, True)
    assert result["host_bytes"] == pytest.approx(8 * layers * GIB / 2, rel=0.05)


def test_kernels_and_ragged_products_count_once():
    result = planned(
        """
        from jax.experimental import pallas
        cost = pallas.CostEstimate(flops=10**12, transcendentals=0, bytes_accessed=0)
        def loss(w, x):
            x = pallas.pallas_call(lambda *_: None, x, cost_estimate=cost)(x)
            return (jax.lax.ragged_dot(x, w, jnp.full(16, 256)) ** 2).sum()
        trains(loss, zeros(16, 512, 512), zeros(4096, 512))""",
        device="v5e",
    )
    assert (result["step_flops"], result["outlook"]) == (10**12 + 2 * 2 * 4096 * 512**2, "should fit")


def test_a_kernel_is_counted_from_its_body_and_its_mask():
    result = planned(
        """
        from jax.experimental.pallas.ops.tpu import splash_attention as splash
        mask = splash.MultiHeadMask([splash.CausalMask((4096, 4096))] * 8)
        attend = splash.make_splash_mha_single_device(mask, block_sizes=splash.BlockSizes(1024, 1024, 1024))
        step = jax.jit(lambda q, k, v: attend(q, k, v))
        for _ in range(2):
            step(*[zeros(8, 4096, 128)] * 3)""",
        device="v5e",
    )
    assert result["step_flops"] == 8 * 10 * 2 * 2 * 1024 * 1024 * 128  # Ten of sixteen blocks.
    assert result["least_step_seconds"] == pytest.approx(result["step_flops"] / 197e12)


def test_the_bound_leaves_out_what_a_kernel_may_skip_or_overstates():
    result = planned(
        """
        from jax.experimental import pallas
        def sometimes(x, y):
            @pallas.when(x[0, 0] > 0)
            def _():
                y[...] = x[...] @ x[...]
        def always(x, y):
            y[...] = x[...] @ x[...]
        boast = pallas.CostEstimate(flops=10**15, transcendentals=0, bytes_accessed=0)
        call = pallas.pallas_call
        step = jax.jit(lambda x: call(always, x, cost_estimate=boast)(call(sometimes, x)(x)))
        step(step(zeros(2048, 2048)))""",
        device="v5e",
    )
    assert result["step_flops"] == 2 * 2 * 2048**3
    assert result["least_step_seconds"] == pytest.approx(2 * 2048**3 / 197e12)


def test_it_goes_past_an_evaluation_and_many_small_batches_to_the_update():
    result = planned(
        """
        w, x = zeros(1024, 1024), zeros(8, 1024)
        evaluate, slope = jax.jit(lambda w, x: (x @ w).sum()), jax.jit(jax.grad(lambda w, x: (x @ w).sum()))
        for _ in range(300):
            evaluate(w, x)
        while True:
            slopes = [slope(w, x) for _ in range(64)]
            w, moments = jax.jit(lambda w, s: (w - s, jnp.zeros((2**23, 1024)) + s[0]))(w, slopes[0])""",
        XLA_FLAGS="--xla_dump_hlo_module_re=other --xla_tpu_no_such_flag",
    )
    assert not result["fits"]
    assert "the rehearsal stopped after 65 calls" in " ".join(result["summary"])


def test_a_program_that_is_only_compiled_is_planned():
    result = planned("""
        step = jax.jit(lambda w: w - jax.grad(lambda w: (w @ w).sum())(w))
        compiled = step.lower(jax.ShapeDtypeStruct((2**16, 2**16), "float32", sharding=copied)).compile()
        assert compiled.memory_analysis().argument_size_in_bytes == 2**34 and compiled.cost_analysis()["flops"]""")
    assert (result["fits"], result["arguments_bytes"]) == (False, 16 * GIB)


def test_only_a_donated_array_that_is_reused_is_deleted():
    planned("""
        w, x = zeros(1024, 1024), zeros(2048, 1024)
        jax.jit(lambda w, x: w + x.sum(), donate_argnums=(0, 1))(w, x)
        assert (w.is_deleted(), x.is_deleted()) == (True, False)
        trains(lambda w: (w @ w).sum(), zeros(8, 8))""")


def test_unrolled_layers_keep_what_their_norms_gradients_need():
    def total(layers):
        result = planned(f"""
            layer = jax.checkpoint(lambda x, scale, w: jnp.tanh((x * scale) @ w))
            def loss(scales, w, x):
                for scale in scales:
                    x = layer(x, scale, w)
                return x.sum()
            jax.jit(jax.grad(loss))([zeros(256)] * {layers}, zeros(256, 256), zeros(8 * 2**16, 256, place=rows))""")
        return result["total_bytes"], result["error_share"]

    (few, usual), (many, wider) = total(4), total(64)
    assert (many - few) / 60 == pytest.approx(2 * 2**16 * 256 * 4, rel=0.5)
    assert usual < wider


def test_a_value_of_another_hosts_gives_no_verdict():
    code = "jax._src.distributed.global_state.client.blocking_key_value_get('peer', 1)"
    done = plan("-c", START + code, device="v5e-16")
    assert (done.returncode, "<string>:12 it waits for a value" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(("use", "is_refused"), [("", False), ("models.torch_xla.device()", True)])
def test_a_library_may_import_pytorch_xla_as_long_as_it_is_not_used(tmp_path, use, is_refused):
    (packages := tmp_path / "site-packages").joinpath("torch_xla/core").mkdir(parents=True)
    for name, text in {"models": "import torch_xla", "torch_xla/__init__": "", "torch_xla/core/xla_model": ""}.items():
        (packages / f"{name}.py").write_text(text)
    code = f"{START}import models; {use}\ntrains(lambda w: (w @ w).sum(), zeros(8, 8))"
    done = plan("-c", code, PYTHONPATH=str(packages))
    assert (done.returncode, "PyTorch/XLA" in done.stderr) == (2 * is_refused, is_refused)


def test_a_patch_that_does_not_take_gives_no_verdict():
    done = plan("-c", "import jax; jax.default_backend = lambda: 'cpu'; jax.devices()")
    assert (done.returncode, "the chip's properties: AssertionError" in done.stderr) == (2, True), done.stderr
