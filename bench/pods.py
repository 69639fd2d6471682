"""Times `check` on whole pods: their logs, their digests, their recordings, and as many separate jobs."""

import shutil
import subprocess
import sys
from pathlib import Path

from measure import DOCTOR, ROOT, SCRATCH, report, side_by_side


def write_pod(hosts: int) -> Path:
    folder = SCRATCH / f"pod-{hosts}"
    subprocess.run([sys.executable, ROOT / "tests/pods.py", folder, str(hosts)], check=True)
    return folder


def write_hung_recordings(hosts: int) -> Path:
    """Every rank waits in a collective, so each has to be set beside all the others."""
    folder = SCRATCH / f"recordings-{hosts}"
    for host in range(hosts):
        run = folder / f"run-{host}"
        run.mkdir(parents=True, exist_ok=True)
        (run / "host.events").write_text(f'["xla-doctor-recording",1,"supervisor","worker-{host}",6,1000,0]\n')
        (run / "process-7.events").write_text(
            f'["xla-doctor-recording",1,"process","worker-{host}",7,1000,0]\n'
            f'["setting","rank","{host}"]\n["setting","ranks","{hosts}"]\n'
            '["frame",1,"/v/site-packages/jax/experimental/multihost_utils.py",9,"sync_global_devices","",0]\n'
            '["stack",1,[1]]\n["waiting",1000000,1,0]\n["silent",300000000,300,0,[]]\n'
        )
    return folder


def write_sweep(jobs: int) -> Path:
    folder = SCRATCH / f"sweep-{jobs}"
    folder.mkdir(parents=True, exist_ok=True)
    steps = "".join(f"I0412 10:00:{step:02}.000000 9 train.py:80] step {step} loss 2.5\n" for step in range(1, 41))
    for job in range(jobs):
        (folder / f"{job}.log").write_text(f"+ python train.py --workdir /runs/{job}\n{steps}KeyError: 'labels'\n")
    return folder


def write_digests(hosts: int) -> Path:
    """Hosts whose logs are the same get copies of one digest, under their own names."""
    logs = write_pod(1000)
    folder = SCRATCH / "digests"
    folder.mkdir(exist_ok=True)
    kinds, culprit = 60, 500
    digests = {
        host: subprocess.run(
            [DOCTOR, "check", "--format", "digest", f"worker-{host}.log"], cwd=logs, capture_output=True, check=True
        ).stdout
        for host in [*range(kinds), culprit]
    }
    shutil.rmtree(logs)
    for host in range(hosts):
        like = host if host == culprit else host % kinds
        (folder / f"worker-{host}.digest").write_bytes(
            digests[like].replace(b"worker-%d." % like, b"worker-%d." % host)
        )
    return folder


def main() -> int:
    met = []
    for name, write in (("logs", write_pod), ("recordings", write_hung_recordings), ("separate jobs", write_sweep)):
        folders = [write(1000), write(10_000)]
        small, large = side_by_side([[DOCTOR, "check", folder] for folder in folders], 5)
        print(f"{name}: 1,000 take {small}, and 10,000 take {large}")
        met.append(report(f"{name}: time for 10,000 against 1,000", large.seconds / small.seconds, 15, "x"))
        met.append(report(f"{name}: peak memory", large.megabytes, 1000, "MB"))
        for folder in folders:
            shutil.rmtree(folder)
    folder = write_digests(100_000)
    (cost,) = side_by_side([[DOCTOR, "check", folder]], 3)
    shutil.rmtree(folder)
    met += [report("100,000 digests", cost.seconds, 20, "s"), report("  peak memory", cost.megabytes, 2000, "MB")]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
