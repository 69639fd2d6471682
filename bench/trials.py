"""What a trial adds to a job, in each kind of sandbox and of folder, and how long a cure takes.
Exits 1 if a target is missed."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import DOCTOR, ROOT, SCRATCH, Command, report, side_by_side

FILE_COUNT = 100_000
SANDBOXES: dict[str, Command] = {
    "overlay": [],
    "copy": [sys.executable, "-S", ROOT / "tests/forbidding.py", "namespaces"],
}
# It opens as many files as a job does to start, and writes a log.
JOB = [sys.executable, "-c", "import numpy, libcst; open('train.log', 'w').write('step 1'); print('it', 'ran')"]


def add_files(folder: Path, folder_count: int) -> None:
    for number in range(FILE_COUNT):
        parent = folder / f"data/{number % folder_count}" if folder_count else folder
        parent.mkdir(parents=True, exist_ok=True)
        (parent / f"{number}.jpg").touch()


def seconds_of(command: Command, folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if "it ran" not in done.stdout + done.stderr:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start


def cure_example() -> bool:
    os.chdir(ROOT / "examples")
    os.environ["JAX_PLATFORMS"] = "cpu"
    job: Command = [sys.executable, "-B", "train_rnn.py"]
    bare, cure = side_by_side([job, [DOCTOR, "fix", "--out", SCRATCH / "cure", "--", *job]], 3)
    return report("fix: the README's example over its bare run", cure.seconds / bare.seconds, 5, "x")


def main() -> int:
    top = SCRATCH / "trials"
    shutil.rmtree(top, ignore_errors=True)
    names = ("nothing", "50 GB", "100,000 files in 100 folders", "100,000 files in one")
    folders = {name: top / str(number) for number, name in enumerate(names)}
    for folder in folders.values():
        folder.mkdir(parents=True)
    with (top / "1/data.bin").open("wb") as data:
        data.truncate(50 * 10**9)
    add_files(top / "2", 100)
    add_files(top / "3", 0)
    results = []
    for sandbox, prefix in SANDBOXES.items():
        bare, trial = [*prefix, *JOB], [*prefix, DOCTOR, "plan", "--device", "v5e", "--", *JOB]
        for name, folder in folders.items():
            added = statistics.median(seconds_of(trial, folder) - seconds_of(bare, folder) for _ in range(5))
            results.append(report(f"trial: {sandbox}, with {name}", added, 1, "s"))
    shutil.rmtree(top)
    results.append(cure_example())
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
