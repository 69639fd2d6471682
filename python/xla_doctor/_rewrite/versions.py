"""Versions of the user's project, each in a folder: its changed files, its patch, and the files that a trial runs."""

from __future__ import annotations

import difflib
import json
import re
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Any

Hunk = tuple[int, int, tuple[bytes, ...]]  # The lines from and to, and those that take their place.


def lines_of(data: bytes) -> list[bytes]:
    """As patch counts them."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def hunks_between(before: bytes, after: bytes) -> list[Hunk]:
    new = lines_of(after)
    codes = difflib.SequenceMatcher(None, lines_of(before), new, autojunk=False).get_opcodes()
    return [(first, last, tuple(new[low:high])) for tag, first, last, low, high in codes if tag != "equal"]


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """None if both change the same lines."""
    hunks = sorted({*hunks_between(base, ours), *hunks_between(base, theirs)})
    if any(later[0] < earlier[1] or later[0] == earlier[0] for earlier, later in zip(hunks, hunks[1:])):
        return None
    lines = lines_of(base)
    for first, last, new in reversed(hunks):
        lines[first:last] = new
    return b"".join(lines)


def patch_between(name: str, before: bytes, after: bytes) -> bytes:
    # A tab ends a name with spaces, for both git and patch.
    names = [f"{side}/{name}{chr(9) * (' ' in name)}".encode(errors="surrogateescape") for side in "ab"]
    lines = difflib.diff_bytes(difflib.unified_diff, lines_of(before), lines_of(after), names[0], names[1])
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


@dataclass
class Leeway:
    """How a right patch's run differs from the original's. Variables are named as in "self/state"."""

    unsettled: list[str] = field(default_factory=list)  # They hold other values, which nothing reads.
    retyped: list[str] = field(default_factory=list)  # They may hold a number as an array, or a deleted array.
    pads: bool = False
    reads_ahead: bool = False
    needs_every_trip: bool = False  # A trial must not skip to the loop's last ones.

    def __or__(self, other: Leeway) -> Leeway:
        joined = (
            ours + theirs if isinstance(ours, list) else ours | theirs
            for ours, theirs in zip(astuple(self), astuple(other))
        )
        return Leeway(*joined)


@dataclass
class Version:
    changed: dict[str, bytes] = field(default_factory=dict)
    must_run: list[list[str]] = field(default_factory=list)  # Each a file, and a statement's fingerprint.
    leeway: Leeway = field(default_factory=Leeway)

    @staticmethod
    def load(folder: Path) -> Version:
        saved: dict[str, Any] = json.loads((folder / "version.json").read_text())
        changed = {name: (folder / "changed" / name).read_bytes() for name in saved["changed"]}
        return Version(changed, saved["must_run"], Leeway(**saved["leeway"]))

    def save(self, folder: Path, originals: dict[str, bytes]) -> None:
        write_files(folder / "changed", self.changed)
        patches = (patch_between(name, originals.get(name, b""), self.changed[name]) for name in sorted(self.changed))
        (folder / "fix.patch").write_bytes(b"".join(patches))
        saved = {"changed": list(self.changed), "must_run": self.must_run, "leeway": asdict(self.leeway)}
        (folder / "version.json").write_text(json.dumps(saved))

    def joined(self, other: Version, base: dict[str, bytes]) -> Version | None:
        """With another version that was made from the same files."""
        changed = dict(self.changed)
        for name, data in other.changed.items():
            both = merged(base[name], changed.get(name, base[name]), data)
            if both is None:
                return None
            changed[name] = both
        return Version(changed, [*self.must_run, *other.must_run], self.leeway | other.leeway)


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
