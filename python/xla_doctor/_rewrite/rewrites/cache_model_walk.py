"""hoist-jit, for NNX: the model is walked once, before the loop, by `nnx.cached_partial`.

Needs: the loop gives the jitted function the same objects in every trip, and nothing else changes them meanwhile. The
cache shares their variables, but keeps the first value of any other attribute, such as a mode.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from itertools import takewhile

from ..editor import Editor, call_text
from ..footprint import Footprint
from ..heap import Kind
from ..jits import jits_of
from ..operations import Use
from ..proposal import Candidate, Case, Doubt, Proposal
from ..source import Refusal
from ..syntax import arguments_of, assigned, brief, find, last_name, loops_around, path_of, statement_of, targets_of

SET_ATTRIBUTES = ("train", "eval", "set_attributes", "pop")


def candidates(case: Case) -> Iterator[Candidate]:
    renewed = {each.definition for each in case.evidence.compiles if each.is_new_object}
    statements = [] if renewed else case.statements(case.sites)
    for call in find([each for each in statements if loops_around(each)], ast.Call):
        jits = [jit for function in case.project.functions(call.func) for jit in jits_of(case.project, function)]
        is_wrapped = any(last_name(each) == "jit" for each in find(case.project.origins(call.func), ast.Attribute))
        has_models = bool(call.args) and case.kinds_at(call).get(path_of(call.args[0])) == "nnx"
        if has_models and (is_wrapped or any(jit.flavour == "nnx" for jit in jits)):
            yield functools.partial(rewrite, case, call)


def rewrite(case: Case, call: ast.Call) -> Proposal:
    kinds, loop = case.kinds_at(call), loops_around(call)[0]
    models = list(takewhile(lambda each: kinds.get(path_of(each)) == "nnx", call.args))
    stored = [path_of(target) for statement in find(loop, ast.stmt) for target in targets_of(statement)]
    for given in (call.func, *models):
        if any(f"{path_of(given)}.".startswith(f"{name}.") for name in filter(None, (*assigned([loop]), *stored))):
            raise Refusal(f"the loop gives {brief(given)} another value", loop)
    held = case.flow.heap.reachable(value for each in models for value in case.flow.values[each])
    objects = {value.root for value in held if value.kind is not Kind.SCOPE}
    doubts = []
    # NNX itself raises an error if the step changes more than variables.
    for change in Footprint(case.flow, [*loop.body, *arguments_of(call)], [call]).changes():
        sets_variables = (
            change.use is Use.TRAINS and last_name(getattr(change.node, "func", change.node)) not in SET_ATTRIBUTES
        )
        if change.value.root not in objects or sets_variables:
            continue
        if change.use is not Use.MAY_CHANGE:
            raise Refusal(f"the step would no longer see what {brief(change.node)} changes", change.node)
        doubts.append(Doubt(f"{brief(change.node)} may change the model in a way that the cache hides", change.node))

    editor = Editor()
    name = editor.fresh(call, f"cached_{last_name(call.func)}")
    head = f"{name} = {editor.imported(call, 'flax.nnx')}.cached_partial"
    editor.insert_before(
        loop, call_text(head, [editor.code(each) for each in (call.func, *models)], loop.col_offset) + "\n"
    )
    editor.replace(call.func, name)
    editor.change(call, lambda old: old.with_changes(args=old.args[len(models) :]))
    return Proposal(f"walk the model once for {last_name(call.func)}", statement_of(call), editor, [], doubts)
