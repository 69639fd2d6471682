"""What planning a script of 6.6 billion parameters costs, on 16 devices and on 256, a search, and planning
MaxText. Exits 1 if a target is missed."""

from __future__ import annotations

import os
import subprocess
import sys

from measure import DOCTOR, ROOT, SCRATCH, Command, report, side_by_side

SCRIPT = ROOT.parent / "shared/cases/slices/decoder_7b.py"


def plan_maxtext() -> list[bool]:
    python = ROOT / "build/env-maxtext/bin/python"
    settings = (ROOT / "tests/frameworks/maxtext-offline.txt").read_text().split()
    settings += ["model_name=llama2-7b", "per_device_batch_size=4", "max_target_length=4096"]
    os.environ |= {"DECOUPLE_GCLOUD": "TRUE", "JAX_PLATFORMS": "cpu"}
    # The peer really makes its weights, so it gets few. A scanned step takes as long to lower at any width.
    narrow = ["override_model_config=true", "base_emb_dim=128", "base_mlp_dim=128", "base_num_decoder_layers=2"]
    peer: Command = ["unshare", "--map-root-user", "--net", python, ROOT / "bench/lower_maxtext.py", *settings, *narrow]
    SCRATCH.mkdir(parents=True, exist_ok=True)
    lowering = min(
        float(subprocess.run(peer, cwd=SCRATCH, capture_output=True, check=True).stdout.split()[-1]) for _ in range(2)
    )
    job: Command = [python, "-m", "maxtext.trainers.pre_train.train", *settings]
    (cost,) = side_by_side([[DOCTOR, "plan", "--device", "v5e-16", "--", *job]], 3)
    print(f"plan: MaxText takes {cost}, and importing it and lowering its step {lowering:.1f} s")
    return [
        report("plan: MaxText over importing and lowering", cost.seconds / lowering, 1.5, "x"),
        report("plan: memory for MaxText", cost.megabytes, 2000, "MB"),
    ]


def search() -> list[bool]:
    def plan(*flags: str, script: str) -> Command:
        return [
            DOCTOR,
            "plan",
            "--device",
            *flags,
            "--",
            sys.executable,
            ROOT / "examples/train_7b.py",
            *script.split(),
        ]

    # Two batches are too few to interpolate, so every combination takes a rehearsal.
    grid = ["--vary=batch=1,2", "--vary=remat=dots,full", "--vary=tensor=1,2", "--vary=length=512,1024,1536,2048,4096"]
    knobs = "--batch {batch} --remat {remat} --tensor {tensor} --length {length}"
    one, line = side_by_side(
        [plan("v6e-8", script=""), plan("v6e-8", "--vary=batch=1..64", script="--batch {batch}")], 3
    )
    (many,) = side_by_side([plan("v6e-8,v6e-16,v5e-16,v5e-32,v5p-8", *grid, "--time-limit=3600", script=knobs)], 1)
    return [
        report("plan: 64 batch sizes over one", line.seconds / one.seconds, 5, "x"),
        report("plan: 200 combinations of a 7B script", many.seconds, 600, "s"),
    ]


def main() -> int:
    small, large = (
        [DOCTOR, "plan", "--device", device, "--", sys.executable, SCRIPT] for device in ("v5e-16", "v5e-256")
    )
    on_16, on_256 = side_by_side([small, large], 3)
    print(f"plan: {on_16.seconds:.1f} s on 16 devices, {on_256.seconds:.1f} s on 256")
    results = [
        report("plan: a 7B script with its changes", on_16.seconds, 120, "s"),
        report("plan: 256 devices over 16", on_256.seconds / on_16.seconds, 3, "x"),
        report("plan: memory of the rehearsal", on_16.megabytes, 2000, "MB"),
        *search(),
        *plan_maxtext(),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
