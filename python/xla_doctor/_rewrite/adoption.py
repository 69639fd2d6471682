"""The project before and after a change that someone else wrote, as git reads it. The user's files are only read."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

from .source import Refusal
from .versions import write_files

Files = dict[str, bytes]
# How many leading folders a patch's paths may have, in order of likelihood.
PREFIX_DEPTHS = (1, 0, 2, 3, 4, 5, 6)
MOST_CHANGED_FILES = 2000


def _git(*arguments: str, patch: bytes = b"", folder: str | None = None) -> bytes:
    # In a folder of ours, it must not take a repository above that for the patch's.
    own = {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder), "GIT_DIR": os.devnull} if folder else {}
    variables = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", **own}
    try:
        done = subprocess.run(["git", *arguments], input=patch, cwd=folder, env=variables, capture_output=True)
    except FileNotFoundError:
        raise Refusal("--patch needs git, which is not installed") from None
    if done.returncode:
        raise Refusal(done.stderr.decode(errors="replace").strip().partition("\n")[0].partition(": ")[2])
    return done.stdout


def _on_disk(name: str) -> bytes | None:
    path = Path.cwd() / name
    if path.resolve() != path or Path.cwd() not in path.parents:
        raise Refusal(f"{name} is a link, or is outside the working folder")
    return path.read_bytes() if path.is_file() else None


def _applied(patch: bytes, *options: str) -> Files:
    with tempfile.TemporaryDirectory() as folder:

        def apply(*more: str) -> bytes:
            return _git("apply", "--ignore-whitespace", *options, *more, patch=patch, folder=folder)

        # A file that is renamed has its old name only in the reverse's list.
        lists = apply("--numstat", "-z") + apply("--numstat", "-z", "--reverse")
        names = {os.fsdecode(row.split(b"\t", 2)[-1]) for row in lists.split(b"\0") if row}
        present = {name: data for name in names if (data := _on_disk(name)) is not None}
        write_files(Path(folder), present)
        apply()
        if not names:
            raise Refusal("it changes no file")
        # What it deletes is shown empty.
        return {name: path.read_bytes() if (path := Path(folder, name)).is_file() else b"" for name in names}


def _from_patch(patch: bytes) -> tuple[Files, Files]:
    problems = []
    for depth in PREFIX_DEPTHS:
        for is_applied in (False, True):
            try:
                files = _applied(patch, f"-p{depth}", *["--reverse"] * is_applied)
            except Refusal as problem:
                problems.append(problem)
            else:
                return (files, {}) if is_applied else ({}, files)
    raise Refusal(f"the patch does not apply in this folder: {problems[0]}")


def _at_revision(revision: str) -> Files:
    """Those that differ from the working folder's."""
    rows = _git("diff", "--name-status", "--no-renames", "--relative", "-z", revision, "--").split(b"\0")
    states = dict(zip(map(os.fsdecode, rows[1::2]), rows[::2]))
    if len(states) > MOST_CHANGED_FILES:
        raise Refusal(f"over {MOST_CHANGED_FILES:,} files differ from {revision}; check out one that is nearer")
    files = {name: b"" if state == b"A" else _git("show", f"{revision}:./{name}") for name, state in states.items()}
    return {name: data for name, data in files.items() if data != (_on_disk(name) or b"")}


def _commit(revision: str) -> str:
    return _git("rev-parse", "--verify", "--end-of-options", f"{revision or 'HEAD'}^{{commit}}").decode().strip()


def _from_revisions(revisions: str) -> tuple[Files, Files]:
    first, dots, last = revisions.partition("..." if "..." in revisions else "..")
    try:
        base, tip = _commit(first), _commit(last)
    except Refusal as problem:
        raise Refusal(f"{revisions} is no file, and git takes it for no revision: {problem}") from None
    if dots == "...":
        base = _git("merge-base", base, tip).decode().strip()
    return _at_revision(base), _at_revision(tip) if dots else {}


def both_sides(patch: Path | None, revisions: str) -> tuple[Files, Files]:
    """Each has the files in which it differs from the working folder."""
    before, after = _from_patch(patch.read_bytes()) if patch else _from_revisions(revisions)
    if all(before.get(name, _on_disk(name)) == after.get(name, _on_disk(name)) for name in {*before, *after}):
        raise Refusal(f"{revisions} changes nothing in this folder")
    return before, after
