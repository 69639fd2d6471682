"""Takes a trial from its last measured step to the job's end. The version's source calls these around its loops.

On the way it may make a few more trips of each loop, with the counters moved on to where a long run would take them:
to trips spread over the rest, to one that takes each branch not yet taken, to a round number, and to the last."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

PARTS_OF_STEPS, PARTS_OF_EPOCHS = 10, 3
MOST_BRANCHES = 8
MOST_TRIPS_SEARCHED = 100_000


@dataclass
class _Loop:
    is_first_entry: bool
    length: int | None = None
    first_count: int = 0
    strides: dict[str, int] = field(default_factory=dict)  # Of the variables that run over a range.
    sought: list[int] = field(default_factory=list)
    tests: dict[str, Callable[[int], object]] = field(default_factory=dict)
    trip: int = -1
    skipped: int = 0
    far_trips: list[int] | None = None

    def plan_far_trips(self, parts: int) -> list[int]:
        if self.length is None:
            return []
        last_count = self.first_count + self.length - 1
        unit = 10 ** (len(str(max(1, last_count - 1))) - 1)
        round_trip = (last_count - 1) // unit * unit - self.first_count
        # Off the round numbers, or each might run an evaluation.
        spread = [self.length * part // parts // 10 * 10 + 3 for part in range(1, parts)]
        wanted = {round_trip - 1, round_trip, *spread} if self.is_first_entry else set()
        return sorted(trip for trip in {*wanted, *self.sought, self.length - 1} if self.trip < trip < self.length)

    def seek(self, test: Callable[[int], object], length: int) -> None:
        """`test` says whether a branch is taken that many trips on."""
        marks = (length * part // 1000 + off for part in range(1, 1000) for off in (-1, 0, 1))
        trips = itertools.chain(range(self.trip + 1, min(length, self.trip + MOST_TRIPS_SEARCHED)), marks)
        with contextlib.suppress(Exception):
            found = (trip for trip in trips if trip > self.trip and test(trip - self.trip) is True)
            self.sought += itertools.islice(found, len(self.sought) < MOST_BRANCHES and isinstance(test(1), bool))


class Course:
    def __init__(self, skips: bool, ran: Container[str]) -> None:
        self.is_leaving = False
        self.likely_steps: int | None = None  # For a loop that does not tell its length.
        self._ran = ran
        self._skips = skips
        self._loops: dict[int, _Loop] = {}  # By depth; the training loop's is 0.
        self._positions: dict[int, int] = {}
        self._jumps: dict[int, int] = {}

    def enter(self, depth: int) -> None:
        self._loops[depth] = _Loop(not self.is_leaving)

    def over(self, depth: int, name: str, iterable: Any) -> Any:
        loop = self._loops[depth]
        counted = getattr(iterable, "iterable", iterable) if "tqdm" in type(iterable).__module__ else iterable
        with contextlib.suppress(Exception):
            self.ends_within(depth, len(counted))
        if isinstance(counted, range):
            loop.strides[name] = counted.step
            loop.first_count = counted.start if counted.step == 1 else 0
        return iterable

    def ends_within(self, depth: int, trips: int) -> None:
        """Counted from the start of the trip that is under way."""
        loop = self._loops[depth]
        length = max(loop.trip, 0) + trips
        loop.length = min(length, loop.length or length)

    def trips(self, depth: int, iterable: Iterable[Any]) -> Iterator[Any]:
        items, end = iter(iterable), object()
        while self.goes_on(depth) and (item := next(items, end)) is not end:
            yield item

    def goes_on(self, depth: int) -> bool:
        loop = self._loops[depth]
        if self.is_leaving and loop.trip >= 0:
            if loop.far_trips is None:
                loop.far_trips = self._plan_far_trips(depth) if self._skips else []
            if not loop.far_trips:
                return False
            skipped = loop.far_trips.pop(0) - loop.trip - 1
            loop.skipped += skipped
            loop.trip += skipped
        loop.trip += 1
        position = self._position(depth)
        is_far = self.is_leaving and self._skips
        self._jumps[depth] = max(0, position - self._positions.get(depth, position) - 1) if is_far else 0
        self._positions[depth] = position
        return True

    def branches(self, depth: int, tests: dict[str, Callable[[int], object]]) -> None:
        """By label, the tests that depend only on the loop's counters, as they will be some trips on."""
        self._loops[depth].tests = tests

    def _plan_far_trips(self, depth: int) -> list[int]:
        loop = self._loops[depth]
        if loop.length is None and len(self._loops) == 1:
            loop.length = self.likely_steps
        for test in (test for label, test in loop.tests.items() if label not in self._ran):
            loop.seek(test, loop.length or loop.trip + MOST_TRIPS_SEARCHED)
        if loop.length is None and loop.sought:
            loop.length = max(loop.sought) + 2
        is_outermost = depth + 1 not in self._loops
        return loop.plan_far_trips((PARTS_OF_EPOCHS if depth else PARTS_OF_STEPS) if is_outermost else 1)

    def length(self) -> int | None:
        """The steps of a whole run, if its loops tell."""
        lengths = [loop.length for loop in self._loops.values() if loop.length]
        return math.prod(lengths) if len(lengths) == len(self._loops) else None

    def _position(self, depth: int) -> int:
        """How many trips of the loop a whole run would have made by now."""
        loop = self._loops.get(depth)
        return loop.trip + (loop.length or 0) * self._position(depth + 1) if loop else 0

    def jump(self, depth: int) -> int:
        """The trips that were passed over just before this one."""
        return self._jumps.get(depth, 0)

    def moved(self, depth: int, name: str, value: Any, is_index: bool) -> Any:
        loop = self._loops[depth]
        stride = 1 if is_index else loop.strides.get(name)
        return value + stride * loop.skipped if stride else value
