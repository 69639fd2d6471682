"""What the watched trial saw, from the probe's recording and the survey's notes."""

from __future__ import annotations

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class Place(NamedTuple):
    file: str
    line: int

    @staticmethod
    def parse(text: str) -> Place:
        file, _, line = text.rpartition(":")
        return Place(file, int(line) if line.isdigit() else 0)


class Change(NamedTuple):
    """How an argument differs from that of the compile before."""

    argument: str
    aspect: str
    before: str
    after: str


@dataclass
class Compile:
    definition: Place
    stack: list[Place]  # The innermost first.
    is_new_object: bool = False
    changes: list[Change] = field(default_factory=list)


@dataclass
class Caller:
    """A place that launches one function."""

    definition: Place
    stack: list[Place]
    count: int
    is_builtin: bool = False
    donatable: list[str] = field(default_factory=list)  # Positions and keywords.


@dataclass
class Evidence:
    compiles: list[Compile] = field(default_factory=list)
    callers: list[Caller] = field(default_factory=list)
    update_stack: list[Place] = field(default_factory=list)  # Of a PyTorch optimizer's step.
    uploaded_shapes: list[list[int]] = field(default_factory=list)
    loaded: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    spans_hosts: bool = False  # Of the slice that the job is planned for.
    # For each file and function, each variable's kind as survey.kind_of() gives it.
    kinds: dict[tuple[str, str], dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def is_torch(self) -> bool:
        return "torch_xla" in self.settings


def _records(path: Path) -> Iterator[list[Any]]:
    with path.open(errors="replace") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):  # The job was killed, perhaps while writing.
                yield json.loads(line)


def _places(stack: list[dict[str, Any]]) -> list[Place]:
    return [Place(each["file"], each["line"]) for each in stack]


def read_evidence(recorded: dict[str, Any], folder: Path) -> Evidence:
    """`recorded` is what the executable has read of the recording, and `folder` has the survey's notes."""
    evidence = Evidence(
        settings=recorded["settings"], uploaded_shapes=[json.loads(each) for each in recorded["uploads"]]
    )
    for each in recorded["compiles"]:
        changes = [Change(**change) for change in each["changes"]]
        evidence.compiles.append(
            Compile(Place.parse(each["definition"]), _places(each["stack"]), each["is_new_object"], changes)
        )
    for each in recorded["callers"]:
        evidence.callers.append(
            Caller(
                Place.parse(each["definition"]),
                _places(each["stack"]),
                each["count"],
                each["is_builtin"],
                each["donatable"],
            )
        )
    for kind, *fields in (record for path in folder.glob("trial.events") for record in _records(path)):
        if kind == "kinds":
            evidence.kinds[fields[0], fields[1]].update(fields[2])
        elif kind == "update":
            evidence.update_stack = [Place(*place) for place in fields[0]]
        elif kind == "uploaded":
            evidence.uploaded_shapes.append(fields[0])
        elif kind == "loaded":
            evidence.loaded = list(dict.fromkeys([*evidence.loaded, *fields[0]]))
    return evidence
