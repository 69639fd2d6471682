"""`plan`'s step times for MaxText, against those that its authors have published in its repository and in tpu-recipes.
Exits 1 if the median error is over 20%."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from measure import DOCTOR, ROOT, SCRATCH, report


class Run(NamedTuple):
    name: str
    device: str
    seconds: float
    settings: str


def offloading(*names: str) -> str:
    return " ".join(["remat_policy=custom", *(f"{name}=offload" for name in names)])


def blocks(size: int, names: str = "q kv kv_compute q_dkv kv_dkv kv_dkv_compute q_dq kv_dq") -> str:
    return " ".join(f"sa_block_{name}={size}" for name in names.split())


def recipe(model: str, device: str, batch: int, length: int, seconds: float, *settings: str) -> Run:
    sizes = f"model_name={model} per_device_batch_size={batch} max_target_length={length} use_iota_embed=true"
    return Run(f"{model}, batch {batch}", device, seconds, " ".join([sizes, "attention=flash", *settings]))


def dense(billions: int, device: str, batch: int, teraflops: float, settings: str) -> Run:
    """Only a rate is published for these, which counts all of attention and nothing that is recomputed."""
    doublings, rest = divmod(billions.bit_length() - 1, 3)
    width, layers, heads = 2048 << doublings + (rest > 1), 16 << doublings, 16 << doublings + (rest > 0)
    weights = layers * width * heads * (4 * 128 + 3 * 448) + 32000 * width
    flops = batch * 2048 * (6 * weights + 12 * layers * heads * 128 * 2048)
    sizes = f"global_parameter_scale={billions} per_device_batch_size={batch} max_target_length=2048"
    settings = f"{sizes} use_iota_embed=true attention=flash {settings}"
    return Run(f"dense {billions}B, batch {batch}", device, flops / teraflops / 1e12, settings)


QKV = offloading("decoder_layer_input", "query_proj", "key_proj", "value_proj")
QKVO = f"{QKV} out_proj=offload"
FUSED = f"{blocks(2048)} sa_use_fused_bwd_kernel=true"
LONG_QUERIES = blocks(2048, "q_dkv q_dq")
DROPPING = f"{QKVO} {LONG_QUERIES} sa_block_q=2048 megablox=false sparse_matmul=false capacity_factor=1.25"
GEMMA = f"num_vocab_tiling=16 remat_policy=custom {blocks(1024, 'q kv kv_compute q_dq kv_dq')} sa_block_kv_dkv=2048"
TENSOR = "ici_fsdp_parallelism=-1 ici_tensor_parallelism="
RUNS = [
    recipe("llama3.1-8b", "v6e-8", 3, 8192, 3.443, QKVO, FUSED),
    recipe("llama3.1-8b", "v6e-64", 5, 8192, 5.652, QKVO, FUSED),
    recipe("llama3.1-70b", "v6e-32", 2, 8192, 17.79, QKV, FUSED, "weight_dtype=bfloat16"),
    recipe("llama3.1-70b", "v6e-256", 5, 8192, 42.66, QKV, FUSED),
    recipe("llama2-70b", "v6e-256", 2, 4096, 9.052, "remat_policy=qkv_proj_offloaded sa_block_q=1024", LONG_QUERIES),
    recipe(
        "llama3.1-405b",
        "2xv6e-256",
        1,
        8192,
        54.80,
        f"{offloading('decoder_layer_input')} {LONG_QUERIES} sa_block_q=1024",
        "ici_fsdp_parallelism=256 dcn_fsdp_parallelism=2",
    ),
    recipe("mistral-7b", "v6e-8", 6, 8192, 6.320, QKVO, FUSED),
    recipe("mixtral-8x7b", "v6e-256", 12, 4096, 13.48, DROPPING),
    recipe("gpt3-175b", "v6e-256", 3, 2048, 17.18, "remat_policy=full sa_block_q=1024", LONG_QUERIES),
    recipe("gemma3-12b", "v6e-256", 1, 32768, 7.318, GEMMA),
    recipe("gemma3-12b", "2xv6e-256", 1, 32768, 7.793, GEMMA),
    dense(16, "v5e-256", 6, 120, "remat_policy=full"),
    dense(32, "v5e-256", 4, 132, "remat_policy=full"),
    dense(64, "v5e-256", 2, 118, "remat_policy=full"),
    dense(128, "v5e-256", 1, 110, f"remat_policy=qkv_proj_offloaded {TENSOR}16 fused_qkv=true fused_mlp=true"),
    dense(32, "v5p-128", 6, 328, f"remat_policy=minimal {TENSOR}4"),
    dense(64, "v5p-128", 3, 323, f"remat_policy=minimal {TENSOR}4"),
    recipe("deepseek2-16b", "v5p-8", 24, 2048, 5.667, "use_iota_embed=false"),
    recipe("deepseek2-16b", "v5p-8", 1, 2048, 1.012, "use_iota_embed=false"),
    recipe(
        "llama3.1-405b", "v5p-1024", 2, 8192, 131.5, offloading("context", "mlpwo"), "num_vocab_tiling=4", blocks(2048)
    ),
    # No constant was chosen with these in view.
    recipe("llama3.1-8b", "v6e-256", 4, 8192, 4.546, QKVO, FUSED),
    recipe("llama3.1-70b", "v6e-64", 2, 8192, 18.69, QKV, FUSED),
    recipe(
        "mixtral-8x22b",
        "v6e-256",
        8,
        4096,
        24.71,
        DROPPING,
        "weight_dtype=bfloat16 ici_expert_parallelism=4",
        "allow_split_physical_axes=true custom_mesh=hybrid_ring_64x4",
    ),
    dense(64, "2xv5e-256", 2, 112, "remat_policy=full"),
    dense(128, "v5p-256", 1, 315, f"remat_policy=minimal {TENSOR}8"),
    recipe("deepseek3-671b", "v5p-1024", 6, 8192, 90.67, offloading("decoder_layer_input", "out_proj"), blocks(2048)),
]


def command_for(run: Run) -> list[str]:
    offline = (ROOT / "tests/frameworks/maxtext-offline.txt").read_text().split()
    settings = dict(setting.split("=") for setting in [*offline, *run.settings.split()])
    job = [str(ROOT / "build/env-maxtext/bin/python"), "-m", "maxtext.trainers.pre_train.train"]
    plan = [str(DOCTOR), "plan", "--format", "json", "--steps", "1", "--device", run.device]
    return [*plan, "--", *job, *(f"{name}={value}" for name, value in settings.items())]


def error_of(run: Run) -> float:
    variables = {**os.environ, "DECOUPLE_GCLOUD": "TRUE"}
    done = subprocess.run(command_for(run), cwd=SCRATCH, env=variables, stdout=subprocess.PIPE, check=False)
    plan = json.loads(done.stdout)
    error = float(plan["step_seconds"]) / run.seconds - 1
    outside = "" if plan["step_low_seconds"] <= run.seconds <= plan["step_high_seconds"] else ", outside its range"
    print(f"{run.name} on {run.device}: {plan['step_seconds']:.3g} s for {run.seconds:.3g}, {error:+.0%}{outside}")
    return error


def main() -> int:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        median = statistics.median(map(abs, pool.map(error_of, RUNS)))
    return 0 if report("plan: median error of MaxText's published steps", 100 * median, 20, "%") else 1


if __name__ == "__main__":
    sys.exit(main())
