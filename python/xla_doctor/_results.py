"""The JSON reports as typed objects. Their fields are the keys in schema.json."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

Json = dict[str, Any]
_Record = TypeVar("_Record")


def build(kind: type[_Record], data: Mapping[str, Any], **given: Any) -> _Record:
    """Fills a dataclass from the keys that it knows, and each field that has a `holds` with such records."""
    values = dict(given)
    for member in dataclasses.fields(kind):  # type: ignore[arg-type]
        if member.name in given or member.name not in data:
            continue
        value, inner = data[member.name], member.metadata.get("holds")
        if isinstance(value, list):
            value = [build(inner, item) if inner else item for item in value]
        elif inner:
            value = build(inner, value)
        values[member.name] = value
    return kind(**values)


@dataclass(frozen=True)
class Input:
    path: str
    kind: str
    bytes: int
    notes: list[str]


@dataclass(frozen=True)
class Evidence:
    path: str = ""
    text: str = ""
    line: int | None = None
    at_seconds: float | None = None


@dataclass(frozen=True)
class Site:
    file: str
    line: int
    function: str | None = None


@dataclass(frozen=True)
class Symptom:
    id: str
    evidence: list[Evidence] = field(metadata={"holds": Evidence})


@dataclass(frozen=True)
class Gain:
    basis: str
    seconds: float | None = None
    bytes: int | None = None
    per_step: bool = False


@dataclass(frozen=True)
class Fix:
    text: str
    code: str | None = None
    gain: Gain | None = field(default=None, metadata={"holds": Gain})
    kind: str | None = None
    automatic: bool = False


@dataclass(frozen=True)
class Impact:
    fatal: bool
    time_share: float | None = None
    bytes: int | None = None


@dataclass(frozen=True)
class Finding:
    id: str
    severity: str
    confidence: str
    title: str
    hosts: list[str]
    facts: dict[str, float | str]
    details: list[str]
    impact: Impact = field(metadata={"holds": Impact})
    evidence: list[Evidence] = field(metadata={"holds": Evidence})
    sites: list[Site] = field(metadata={"holds": Site})
    explains: list[Symptom] = field(metadata={"holds": Symptom})
    fixes: list[Fix] = field(metadata={"holds": Fix})
    job: str | None = None


@dataclass(frozen=True)
class RuledOut:
    id: str
    reason: str
    job: str | None = None


@dataclass(frozen=True)
class FindingChange:
    change: str
    id: str
    severity: str
    title: str


@dataclass(frozen=True)
class Change:
    name: str
    unit: str
    before: float
    after: float
    verdict: str
    change_share: float | None = None
    noise_share: float = 0


@dataclass(frozen=True)
class Candidate:
    values: dict[str, str]
    device: str
    fits: bool
    basis: str
    reason: str | None = None
    outlook: str | None = None
    total_bytes: int | None = None
    step_seconds: float | None = None
    step_low_seconds: float | None = None
    step_high_seconds: float | None = None
    examples_per_second: float | None = None
    tokens_per_second: float | None = None
    dollars_per_million: float | None = None


@dataclass(frozen=True, repr=False)
class Result:
    """`json` is the whole report, and `render("html")` gives it in any format of the command line."""

    json: Json
    render: Callable[[str], str] = field(compare=False)

    def __repr__(self) -> str:
        return self.render("text").rstrip()

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's leave each other alone.
        page = html.escape(self.render("html"))
        return (
            f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 36em; border: 0; resize: vertical"></iframe>'
        )


@dataclass(frozen=True, repr=False)
class Report(Result):
    inputs: list[Input] = field(metadata={"holds": Input})
    findings: list[Finding] = field(metadata={"holds": Finding})
    ruled_out: list[RuledOut] = field(metadata={"holds": RuledOut})
    next_steps: list[str]
    ignored: list[str]
    incomplete: list[str] = field(default_factory=list)
    step: Json | None = None

    @property
    def has_alarm(self) -> bool:
        """Whether the command line would exit with a status other than 0."""
        return bool(self.incomplete) or any(finding.severity != "note" for finding in self.findings)


@dataclass(frozen=True, repr=False)
class Inspection(Result):
    inputs: list[Input] = field(metadata={"holds": Input})
    tables: dict[str, list[Json]]


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    findings: list[FindingChange] = field(metadata={"holds": FindingChange})
    changes: list[Change] = field(metadata={"holds": Change})
    ops: list[Change] = field(metadata={"holds": Change})
    failed: bool
    summary: list[str]
    layers: list[Change] = field(default_factory=list, metadata={"holds": Change})
    collectives: list[Change] = field(default_factory=list, metadata={"holds": Change})


@dataclass(frozen=True, repr=False)
class Plan(Result):
    summary: list[str]
    fits: bool | None = None
    device_count: int | None = None
    parameter_count: int | None = None
    state_bytes: int | None = None
    gradient_bytes: int | None = None
    activation_bytes: int | None = None
    total_bytes: int | None = None
    usable_bytes: int | None = None
    utilization: float | None = None
    tokens_per_second: float | None = None
    step_seconds: float | None = None
    measured_utilization: float | None = None
    scaled_examples_per_second: float | None = None
    scaled_seconds: float | None = None
    arguments_bytes: int | None = None
    host_bytes: int | None = None
    usable_host_bytes: int | None = None
    outlook: str | None = None
    step: Json | None = None
    findings: list[Finding] = field(default_factory=list, metadata={"holds": Finding})
    device: str | None = None
    least_step_seconds: float | None = None
    step_low_seconds: float | None = None
    step_high_seconds: float | None = None
    examples_per_second: float | None = None
    largest_batch: int | None = None
    largest_batch_gain_share: float | None = None
    candidates: list[Candidate] = field(default_factory=list, metadata={"holds": Candidate})
    command: str | None = None
    out_of_time: bool | None = None


@dataclass(frozen=True, repr=False)
class Cure(Result):
    """`passed` is the verdict on a patch that was given."""

    summary: list[str]
    patched: bool
    results_verified: bool
    out_of_time: bool
    rewrites: list[Json]
    passed: bool | None = None
    patch: str | None = None
    patch_path: str | None = None
    command: str | None = None
    whole_job: bool | None = None
    step_count: int | None = None
    largest_difference: float | None = None
    costs: list[Json] = field(default_factory=list)
    fits: bool | None = None
    before_bytes: int | None = None
    total_bytes: int | None = None
    findings: list[FindingChange] = field(default_factory=list, metadata={"holds": FindingChange})
    changes: list[Change] = field(default_factory=list, metadata={"holds": Change})
    collectives: list[Change] = field(default_factory=list, metadata={"holds": Change})
