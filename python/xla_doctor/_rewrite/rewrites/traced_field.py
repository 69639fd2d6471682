"""traced-argument, for Equinox: a count in a module starts out as an array, so that `filter_jit` traces it.

Needs: the field only ever goes up by one; all code that reads it inside the jitted function can take an array of 32
bits; and nothing reads it elsewhere that a trial does not run. A float is left alone, since as an array it would be
trained.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ..editor import Editor
from ..footprint import Footprint
from ..jits import Jit
from ..later_steps import branches_that_may_open, later_callers
from ..names import called, only_value
from ..narrowing import STEP_COUNT, Narrowing, constant
from ..proposal import Case, Doubt, Observed, Proposal, statements_with
from ..purity import TracedCode, parameter_values
from ..source import Refusal
from ..syntax import argument, brief, call_of, find, is_read, keyword, last_name, name_of, parent, path_of, targets_of
from ..tracing import Tracing
from ..versions import Leeway


class _FieldNarrowing(Narrowing):
    """The module's other fields are arrays where their annotations say so."""

    def __init__(self, case: Case, home: ast.AST, owner: ast.ClassDef) -> None:
        super().__init__(case, home, ())
        fields = (each for each in owner.body if isinstance(each, ast.AnnAssign))
        self._array_fields = {
            path_of(each.target)
            for each in fields
            if "Array" in ast.unparse(each.annotation) or "jnp." in ast.unparse(each.annotation)
        }

    def is_number(self, node: ast.AST, depth: int = 8) -> bool:
        return getattr(node, "attr", "") not in self._array_fields and super().is_number(node, depth)


def _declaration(case: Case, field: str, near: ast.AST) -> tuple[ast.ClassDef, ast.AnnAssign]:
    found = [
        (owner, each)
        for each in find((source.tree for source in case.loaded()), ast.AnnAssign)
        if path_of(each.target) == field and isinstance(owner := parent(each), ast.ClassDef)
    ]
    if len(found) != 1:
        raise Refusal(f"it is not clear which class has the field `{field}`", near)
    return found[0]


def _values_given(case: Case, owner: ast.ClassDef, declaration: ast.AnnAssign) -> list[ast.expr]:
    """By its own constructor, or by those who call the one that is made for it, and by `replace`."""
    field, trees = path_of(declaration.target), [source.tree for source in case.loaded()]
    replaced = [keyword(call, field) for call in find(trees, ast.Call) if last_name(call.func) == "replace"]
    stores = [each for each in find(owner, ast.Assign) if f"self.{field}" in map(path_of, targets_of(each))]
    if stores:
        return [*(each.value for each in stores), *filter(None, replaced)]
    if any(case.project.origins(base) for base in owner.bases):
        raise Refusal(f"{owner.name} has fields from another class", owner)
    position = [each for each in owner.body if isinstance(each, ast.AnnAssign)].index(declaration)
    calls = filter(None, map(call_of, case.project.references(owner, owner.name)))
    return list(filter(None, [*(argument(call, position, field) for call in calls), *replaced]))


def _is_next_count(value: ast.expr, field: str) -> bool:
    value = only_value(value)
    if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add) and constant(value.right) == 1:
        value = value.left
    return isinstance(value, ast.Attribute) and value.attr == field


def rewrite(case: Case, jit: Jit, calls: Sequence[ast.Call], path: str) -> Proposal:
    """`path` is the parameter and the fields that lead to the number, as in "state.count"."""
    function, (parameter, *fields) = jit.function, path.split(".")
    field = fields[-1]
    owner, declaration = _declaration(case, field, function)
    given = _values_given(case, owner, declaration)
    firsts = [value for value in given if isinstance(constant(value), int)]
    default = declaration.value
    if default is not None and (
        called(default) != "equinox.field" or vars(default)["keywords"][1:] or not keyword(default, "static")
    ):
        raise Refusal(f"`{field}` has a default; give it as an array where {owner.name} is made", declaration)
    if not firsts:
        raise Refusal(f"it is not clear where `{field}` gets its first value", owner)

    inside = Footprint(case.flow, [function]).nodes
    attributes = find((source.tree for source in case.loaded()), ast.Attribute)
    uses = [each for each in attributes if each.attr == field and is_read(each)]
    tracing = Tracing(case, [function], f"`{path}`")
    tracing.follow_all(each for each in uses if each in inside)
    narrowing = _FieldNarrowing(case, function, owner)
    narrowing.follow_all(uses, STEP_COUNT)
    doubts = TracedCode(case, [function], traced=parameter_values(case, function, jit.parameters)).check()
    others = [value for value in given if value not in firsts and not _is_next_count(value, field)]
    others += [each for each in uses if isinstance(parent(each), ast.Lambda)]  # As tree_at selects it.
    doubts += [Doubt(f"{brief(each)} is no count of steps, so it may outgrow 32 bits", each) for each in others]

    editor = Editor()
    for value in firsts:
        editor.wrap(value, editor.imported(value, "jax.numpy") + ".asarray")
    editor.replace_statement(declaration, f"{field}: {editor.imported(owner, 'jax')}.Array\n")
    must_run = [
        *statements_with([*tracing.unknown_uses, *(each for each in uses if each not in inside)]),
        *later_callers(case, function),
        *branches_that_may_open(case, [function]),
    ]
    holders = [path_of(passed) for call in calls if (passed := jit.passed(call, parameter))]
    leeway = Leeway(retyped=["/".join([*name.split("."), *fields]) for name in holders if name])
    observed = [Observed("frozen", [call]) for call in calls]
    title = f"trace {path} in {name_of(function)}"
    return Proposal(title, declaration, editor, must_run, doubts + narrowing.doubts, observed, leeway)
