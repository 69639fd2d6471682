"""hoist-jit: a function that is jitted anew each time is jitted once, and what it closed over is passed to it.

Needs: it is called only where it is made, or is what a factory returns; each value that it takes from there is arrays,
a number or a constant; and it has no effect, and reads no state, that tracing once would freeze.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from ..editor import Editor, call_text, indented
from ..evidence import Place
from ..heap import Value
from ..jits import application, flavour_of, jits_of, uses_of, with_options
from ..later_steps import branches_that_may_open, later_callers, later_inputs
from ..lifting import Lifting, lift, outer_reads, quoted_names
from ..names import binder, bindings, free_reads, reads
from ..proposal import Candidate, Case, Doubt, Observed, Proposal, statements_with
from ..purity import TracedCode, parameter_values
from ..source import Refusal
from ..syntax import (
    Loop,
    call_of,
    find,
    is_within,
    keyword,
    last_name,
    literal,
    loops_around,
    module_of,
    name_of,
    parameters,
    parent,
    path_of,
    positional,
    scope_of,
    start,
    statement_of,
    targets_of,
    top_statement,
)
from . import cache_model_walk


def candidates(case: Case) -> Iterator[Candidate]:
    renewed = {each.definition: each.stack for each in case.evidence.compiles if each.is_new_object}
    for definition, stack in renewed.items():
        yield functools.partial(rewrite, case, definition, stack)
    yield from cache_model_walk.candidates(case)


def _maker(case: Case, definition: Place, stack: list[Place]) -> ast.FunctionDef | ast.Call:
    """The decorated function or the call of jit whose result the innermost statement of the stack calls."""
    statements = case.statements(stack)
    if not statements or case.project.statement(*stack[0]) is None:
        raise case.not_ours(stack[0] if stack else definition)
    for scope in dict.fromkeys(scope_of(each) for each in [statements[0], *case.statements([definition])]):
        decorated = [each for each in find(scope, ast.FunctionDef) if any(map(flavour_of, each.decorator_list))]
        makers: list[ast.FunctionDef | ast.Call] = [*decorated, *filter(application, find(scope, ast.Call))]
        for maker in makers:
            is_repeated = bool(loops_around(maker)) or not isinstance(scope_of(maker), ast.Module)
            if is_repeated and statements[0] in map(statement_of, uses_of(case.project, maker)[0]):
                return maker
    jits = jits_of(case.project, case.function_at(definition)) if case.statements([definition]) else []
    if len(jits) == 1 and isinstance(made := jits[0].result, (ast.FunctionDef, ast.Call)) and _is_returned(made):
        return made
    raise Refusal("it is not clear where the function is jitted", statements[0])


def _is_returned(maker: ast.FunctionDef | ast.Call) -> bool:
    """By a factory that makes it once in each call."""
    factory, owner = scope_of(maker), parent(maker)
    names = [getattr(maker, "name", ""), *(map(path_of, owner.targets) if isinstance(owner, ast.Assign) else ())]
    results = [
        result
        for each in find(factory, ast.Return)
        if scope_of(each) is factory and each.value
        for result in targets_of(each.value)
    ]
    return not loops_around(maker) and any(each is maker or path_of(each) in filter(None, names) for each in results)


def _check_early_binding(
    case: Case, maker: ast.AST, code: list[ast.AST], lifting: Lifting, wrapper: ast.expr
) -> list[Doubt]:
    """A closure sees its variables when it is first called, and then keeps their contents. A partial takes them when it
    is made, and sees their contents change."""
    for name in find(lifting.nodes, ast.Name):
        if late := [each for each in bindings(binder(name), name.id) if start(each) >= start(statement_of(maker))]:
            raise Refusal(f"`{name.id}` is set after the function is jitted", late[0])
    if flavour_of(wrapper) != "jax" or any(last_name(each) == "pmap" for each in ast.walk(wrapper)):
        raise Refusal("only a factory of jax.jit functions is rewritten", maker)
    return TracedCode(case, code, traced=_own_arguments(case, code, wrapper)).check_reads()


def _local_functions(roots: list[ast.AST], loop: Loop | None) -> list[ast.FunctionDef]:
    """Those that the roots use, and that are made anew with them."""
    found: list[ast.FunctionDef] = []
    pending = list(roots)
    for root in pending:
        for name in free_reads([root]):
            for made in bindings(binder(name), name.id):
                is_renewed = is_within(made, loop) if loop else not isinstance(binder(name), ast.Module)
                if isinstance(made, ast.FunctionDef) and is_renewed and made not in pending:
                    found.append(made)
                    pending.append(made)
    return found[::-1]


def rewrite(case: Case, definition: Place, stack: list[Place]) -> Proposal:
    maker = _maker(case, definition, stack)
    calls, lost = uses_of(case.project, maker)
    strays = [each for each in (*lost, *calls) if not is_within(each, scope_of(maker))] + lost
    is_handed_out = _is_returned(maker)
    if strays and not is_handed_out:
        raise Refusal("it is also used away from where it is made; keep one jitted function and reuse it", strays[0])
    loop = next(reversed(loops_around(maker)), None)
    wrapper = application(maker) or next(filter(flavour_of, getattr(maker, "decorator_list", ())))
    assert isinstance(wrapper, ast.expr)
    body: ast.AST = maker.args[0] if isinstance(maker, ast.Call) else maker
    companions = _local_functions([body], loop)
    if isinstance(body, ast.Name) and companions:
        body = companions.pop()
    roots = [body, *companions]
    own_names = [each.name for each in roots if isinstance(each, ast.FunctionDef)]
    editor = Editor()
    lifting = lift(case, editor, roots, outer_reads(roots, own_names), loop, takes_rows=False)
    code = _code_of(case, body)
    doubts = TracedCode(
        case, code, lifting.nodes, [*lifting.traced_objects(case), *_own_arguments(case, code, wrapper)]
    ).check()
    if lifting.values and keyword(wrapper, "in_shardings"):
        raise Refusal("in_shardings would need entries for what it closes over", wrapper)
    if any(value.kind in ("nnx", "equinox") and value.kind != flavour_of(wrapper) for value in lifting.values):
        raise Refusal("it closes over a model that this jit cannot take as an argument", maker)

    if is_handed_out:
        doubts += _check_early_binding(case, maker, code, lifting, wrapper)
    move = _Move(editor, maker, wrapper, body, [] if is_handed_out else calls, lifting, loop)
    move.make(companions)
    for function in (*companions, *([body] if isinstance(body, ast.FunctionDef) else [])):
        uses = reads(scope_of(function), function.name)
        is_still_named = is_handed_out if function is maker else not all(is_within(u, maker, *roots) for u in uses)
        if not is_still_named:
            editor.remove(function)
    must_run = [
        *statements_with(lifting.unknown_uses),
        *later_callers(case, maker if is_handed_out else calls[0]),
        *branches_that_may_open(case, code),
        *later_inputs(case, lifting.nodes),
    ]
    observed = [Observed("frozen", [call]) for call in calls]
    if is_handed_out and isinstance(body, ast.FunctionDef):
        observed = [Observed("frozen", body.body)]
    return Proposal(
        f"jit {name_of(body) if is_handed_out else move.name} once",
        maker,
        editor,
        must_run,
        doubts + lifting.doubts,
        observed,
    )


def _code_of(case: Case, body: ast.AST) -> list[ast.AST]:
    """What runs when the jitted function is traced."""
    if isinstance(body, (ast.FunctionDef, ast.Lambda)):
        return [body]
    return [body, case.flow.trial_call(body)]


def _own_arguments(case: Case, code: list[ast.AST], wrapper: ast.expr) -> list[Value]:
    """Those that it is traced with already, where that is all of them."""
    has_statics = any((each.arg or "static").startswith("static") for each in getattr(wrapper, "keywords", ()))
    functions = [each for each in code if isinstance(each, (ast.FunctionDef, ast.Lambda)) and not has_statics]
    return [value for function in functions for value in parameter_values(case, function, parameters(function))]


class _Move:
    """With no `calls`, the function is handed out, bound to what it closed over."""

    def __init__(
        self,
        editor: Editor,
        maker: ast.FunctionDef | ast.Call,
        wrapper: ast.expr,
        body: ast.AST,
        calls: list[ast.Call],
        lifting: Lifting,
        loop: Loop | None,
    ) -> None:
        self._editor, self._maker, self._wrapper, self._body = editor, maker, wrapper, body
        self._calls, self._lifting = calls, lifting
        self._anchor = loop or top_statement(maker)
        owner = parent(maker)
        self._assignment = owner if isinstance(owner, ast.Assign) and calls else None
        if (
            isinstance(maker, ast.Call)
            and calls
            and not call_of(maker)
            and not isinstance(getattr(owner, "targets", [0])[0], ast.Name)
        ):
            raise Refusal("the jitted function is kept elsewhere than in a plain variable", maker)
        self.name = last_name(self._assignment.targets[0]) if self._assignment else getattr(maker, "name", "")
        is_taken = len(bindings(scope_of(maker), self.name)) > 1 or (not loop and bindings(module_of(maker), self.name))
        if not self.name or is_taken or not calls:
            self.name = editor.fresh(maker, "jitted_" + (getattr(body, "name", "") or last_name(body) or "step"))
        is_plain = isinstance(body, (ast.FunctionDef, ast.Lambda)) and parameters(body) == positional(body)
        count = len(positional(body)) if isinstance(body, (ast.FunctionDef, ast.Lambda)) else -1
        fills_all = bool(calls) and all(len(call.args) == count and not find(call.args, ast.Starred) for call in calls)
        has_defaults = bool(getattr(getattr(body, "args", None), "defaults", ()))
        self._are_keywords = not (is_plain and fills_all) or has_defaults or bool(keyword(wrapper, "static_argnums"))

    def make(self, companions: list[ast.FunctionDef]) -> None:
        editor = self._editor
        inner = "".join(editor.block([each]) + "\n" for each in companions)
        editor.define_before(self._anchor, self._definition(inner))
        if self._assignment:
            editor.remove(self._assignment)
        if not self._calls:
            return self._hand_out()
        for call in self._calls:
            if last_name(call.func) != self.name:
                editor.replace(call.func, self.name)
            are_keywords = self._are_keywords
            editor.add_arguments(
                call, [f"{v.parameter}={v.code}" if are_keywords else v.code for v in self._lifting.values]
            )

    def _hand_out(self) -> None:
        editor, maker = self._editor, self._maker
        bound = [f"{value.parameter}={value.code}" for value in self._lifting.values]
        code = with_options(editor, maker, self.name, bound)
        if isinstance(maker, ast.FunctionDef):
            editor.replace_statement(maker, f"{maker.name} = {code}\n", keeps_comments=False)
        else:
            editor.replace(maker, code)

    def _decorator(self) -> str:
        editor, wrapper = self._editor, self._wrapper
        options = {each.arg: editor.code(each.value) for each in getattr(wrapper, "keywords", ())}
        if self._lifting.statics and flavour_of(wrapper) != "equinox":
            earlier = literal(keyword(wrapper, "static_argnames")) or ()
            if not isinstance(earlier, (str, tuple, list)):
                raise Refusal("its static_argnames is computed, not written out", wrapper)
            names = [earlier] if isinstance(earlier, str) else list(earlier)
            options["static_argnames"] = quoted_names([*names, *self._lifting.statics])
        jit = wrapper
        if isinstance(wrapper, ast.Call):
            jit = wrapper.func if flavour_of(wrapper.func) else wrapper.args[0]
        return with_options(editor, wrapper, editor.code(jit), [f"{name}={code}" for name, code in options.items()])

    def _definition(self, inner: str) -> str:
        editor, body, added = self._editor, self._body, self._lifting.parameters
        if isinstance(body, ast.FunctionDef):
            editor.add_parameters(body, added, self._are_keywords)
            editor.change(body, lambda old: old.with_changes(name=old.name.with_changes(value=self.name)))
            if inner:
                editor.insert_before(body.body[-1 if len(body.body) == 1 else bool(ast.get_docstring(body))], inner, 1)
            if body is not self._maker:
                return f"@{self._decorator()}\n{editor.block([body])}"
            editor.replace(self._wrapper, self._decorator())
            return editor.block([body])
        assert isinstance(body, ast.expr)
        assert isinstance(self._maker, ast.Call)
        if isinstance(body, ast.Lambda):
            given, result = [ast.unparse(body.args)], editor.code(body.body)
            given += ["*"] * (self._are_keywords and bool(added) and not body.args.vararg and not body.args.kwonlyargs)
        elif added or inner:
            given, result = ["*args"], f"{editor.operand(body)}(*args)"
        else:
            return f"{self.name} = {editor.code(self._maker)}\n"
        head = call_text(f"def {self.name}", [each for each in (*given, *added) if each], self._anchor.col_offset)
        return f"@{self._decorator()}\n{head}:" + indented(f"{inner}return {result}\n")
