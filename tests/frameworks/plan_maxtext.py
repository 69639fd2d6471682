"""`plan` on MaxText as it is published, against runs that its authors have published."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GIB = 2**30
OFFLOADING = [f"{name}=offload" for name in ("decoder_layer_input", "query_proj", "key_proj", "value_proj", "out_proj")]


def plan(folder, device, *settings):
    command = [ROOT / "build/release/xla-doctor", "plan", "--format", "json", "--device", device, "--"]
    command += [ROOT / "build/env-maxtext/bin/python", "-m", "maxtext.trainers.pre_train.train"]
    command += [*(ROOT / "tests/frameworks/maxtext-offline.txt").read_text().split(), *settings]
    variables = {**os.environ, "DECOUPLE_GCLOUD": "TRUE"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=700)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_experts_on_a_v5p_take_what_was_published(tmp_path):
    result = plan(tmp_path, "v5p-8", "model_name=deepseek2-16b", "per_device_batch_size=1", "max_target_length=2048")
    assert result["total_bytes"] == pytest.approx(70.0 * GIB, rel=0.15)
    assert result["arguments_bytes"] == pytest.approx(44.5 * GIB, rel=0.02)


def test_llama_fits_a_v6e_by_offloading(tmp_path):
    sizes = ["model_name=llama3.1-8b", "per_device_batch_size=3", "max_target_length=8192"]
    result = plan(tmp_path, "v6e-8", *sizes, "remat_policy=custom", *OFFLOADING)
    assert result["outlook"] == "should fit"
    assert result["host_bytes"] > 8 * 16 * GIB
    assert any("splash" in op.get("layer", "") for op in result["step"]["ops"])
