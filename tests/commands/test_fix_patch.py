"""`fix --patch`, on real JAX jobs."""

import difflib
import subprocess
import sys

import pytest
from rewriting import block, replaced
from test_fix import LARGE, MODEL, TRAIN, fix, names_in
from watching import DOCTOR

SHORT = replaced(TRAIN, "range(40)", "range(12)")
TRACED = replaced(MODEL, '@partial(jax.jit, static_argnames="rate")', "@jax.jit")


def judge(folder, files, changed, *flags, **options):
    """Names are those of modules, unless they have a suffix."""
    patch = ""
    for name, text in changed.items():
        path, old = name if "." in name else f"{name}.py", block(files.get(name, "")).splitlines(True)
        patch += "".join(
            difflib.unified_diff(old, block(text).splitlines(True), f"a/{path}" if old else "/dev/null", f"b/{path}")
        )
    (folder / "mine.patch").write_text(patch)
    return fix(folder, "--patch", "mine.patch", *flags, **options, **files)


@pytest.mark.parametrize("forbidden", ["nothing", "namespaces"])
def test_a_cure_with_new_files_passes_and_nothing_changes(tmp_path, root, forbidden):
    reading = replaced(SHORT, "from model import", "from fast.model import", "0.99", "float(open('decay.txt').read())")
    changed = {"train": reading, "fast/model": TRACED, "decay.txt": "0.99\n", "tool": "print(1)\n"}
    prefix = [sys.executable, root / "tests/forbidding.py", forbidden]
    done = judge(tmp_path, {"train": SHORT, "model": MODEL}, changed, prefix=prefix)
    assert (done.returncode, done.cure["passed"], done.cure["results_verified"]) == (0, True, True), done.stdout
    assert names_in(tmp_path) == ["mine.patch", "model.py", "train.py", "xla-doctor-fix/proof.md"]
    assert "mine.patch passes" in (tmp_path / "xla-doctor-fix/proof.md").read_text()
    compiles = next(row for row in done.cure["changes"] if row["name"] == "compiles")
    assert compiles["before"] - compiles["after"] >= 10


@pytest.mark.parametrize(
    ("model", "objection"),
    [
        (replaced(TRACED, "w - rate *", "w - 1.1 * rate *"), "the results change: `"),
        (replaced(TRACED, "x @ w", "x @ v"), "the patched job fails: NameError"),
        (replaced(MODEL, "    loss, g", "    __import__('time').sleep(0.4)\n    loss, g"), "it is slower"),
        (replaced(MODEL, "def loss_of(w, x):", "def loss_of(w, x):  # Of one batch."), None),
    ],
    ids=["wrong", "broken", "slower", "harmless"],
)
def test_the_first_line_says_why(tmp_path, model, objection):
    done = judge(tmp_path, {"train": SHORT, "model": MODEL}, {"model": model})
    assert (done.returncode, (objection or "passes") in done.cure["summary"][0]) == (int(bool(objection)), True)


def test_a_change_that_no_trial_reaches_is_not_proved(tmp_path):
    train = block(SHORT) + "if loss > 99:\n    w = w * 2\n"
    done = judge(tmp_path, {"train": train, "model": TRACED}, {"train": replaced(train, "w * 2", "w * 3")})
    assert (done.returncode, "never reached `w = w * 3`" in done.cure["summary"][0]) == (1, True)


def test_a_loop_of_fewer_and_longer_steps_is_compared_at_its_end(tmp_path):
    loop = "range(12):\n    w, loss = update(w, x, 0.99**step)\n"
    pairs = "range(0, 12, 2):\n    w, loss = update(update(w, x, 0.99**step)[0], x, 0.99 ** (step + 1))\n"
    done = judge(tmp_path, {"train": SHORT, "model": MODEL}, {"train": replaced(SHORT, loop, pairs), "model": TRACED})
    assert done.returncode == 0, done.stdout


def test_with_a_device_the_plans_are_compared(tmp_path, monkeypatch, api):
    done = judge(
        tmp_path,
        {"train": LARGE},
        {"train": replaced(LARGE, "scan(layer", "scan(jax.checkpoint(layer)")},
        "--device=v5e",
    )
    assert (done.returncode, done.cure["fits"], done.cure["results_verified"]) == (0, True, False)
    (tmp_path / "mine.patch").write_text((tmp_path / "mine.patch").read_text().replace("jax.checkpoint", "jax.jit"))
    monkeypatch.chdir(tmp_path)
    verdict = api.fix(sys.executable, "train.py", patch="mine.patch", device="v5e")
    assert (verdict.passed, verdict.summary[0]) == (False, "mine.patch fails: it does not fit v5e")
    with pytest.raises(ValueError, match=r"^missing\.patch is no file"):
        api.fix(sys.executable, "train.py", patch="missing.patch")


@pytest.mark.parametrize("name", ["launch", "python_job"])
def test_a_launcher_never_runs_outside_a_trial(tmp_path, name):
    (tmp_path / name).write_text("#!/bin/sh\ntouch launched\n")
    (tmp_path / name).chmod(0o755)
    (tmp_path / "mine.patch").write_text("--- /dev/null\n+++ b/notes.txt\n@@ -0,0 +1 @@\n+text\n")
    done = subprocess.run([DOCTOR, "fix", "--patch=mine.patch", "--", f"./{name}"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, names_in(tmp_path)) == (2, sorted([name, "mine.patch"]))
