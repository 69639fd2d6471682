"""roll-loop, for PyTorch/XLA: a loop that unrolls into one huge graph becomes `torch_xla.experimental.scan`.

Needs: what loops.py checks; the body draws no random numbers, reads nothing on the host, and uses no attribute that
changes between steps, since it is traced once.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..editor import Editor, call_text, indented, tupled
from ..heap import Kind, Value
from ..loops import Input, LoopParts, attempts_at_loops, stacking_axis
from ..names import binder, bindings, called, free_reads, qualified
from ..proposal import Candidate, Case, Proposal
from ..purity import TracedCode
from ..source import Refusal
from ..syntax import assigned, brief, class_of, find, last_name, literal, parent, path_of

HELPER = '''class NAME({torch}.nn.Module):
    """Runs `body(state, inputs, *shared)` for each row of `inputs` as one XLA loop, which compiles once.

    scan traces a pure function of tensors, so the weights of the modules in `shared` are carried through it.
    """

    _traced = {{}}

    def __init__(self, body, shared):
        super().__init__()
        self.body, self.shared = body, [None if {torch}.is_tensor(x) else x for x in shared]
        self.parts = {torch}.nn.ModuleList(x for x in shared if isinstance(x, {torch}.nn.Module))
        self.step = lambda carry, row: self._step(carry, row)  # scan keeps its trace while this function lasts.

    def forward(self, state, inputs, tensors):
        return self.body(state, inputs, *(tensors.get(i, x) for i, x in enumerate(self.shared)))

    def _step(self, carry, row):
        state, floats = carry
        inputs, others = {tree_map}(lambda x: x.bool() if x.dtype == {torch}.int8 else x.clone(), row)
        tensors = {{**floats, **others}}
        weights = {{name: tensors.pop(name) for name in list(tensors) if isinstance(name, str)}}
        state, outputs = {torch}.func.functional_call(self, weights, (state, inputs, tensors))
        return (state, floats), outputs

    @classmethod
    def run(cls, body, state, inputs, *shared):
        key = (body.__code__, *(None if {torch}.is_tensor(x) else (x, getattr(x, "training", None)) for x in shared))
        loop = cls._traced.get(key) or cls._traced.setdefault(key, cls(body, shared))
        tensors = {{i: x for i, x in enumerate(shared) if {torch}.is_tensor(x)}}
        tensors.update([*loop.named_parameters(), *loop.named_buffers()])
        floats = {{name: x for name, x in tensors.items() if x.is_floating_point()}}
        # A carry must have gradients, so masks and indices are repeated for each trip instead.
        others = {{name: x.expand(len(inputs[0]), *x.shape) for name, x in tensors.items() if name not in floats}}
        state = tuple(x if {torch}.is_tensor(x) else inputs[0].new_tensor(x, dtype={torch}.float32) for x in state)
        # scan multiplies its inputs by one, after which `~mask` would flip the bits of an integer.
        rows = {tree_map}(lambda x: x.to({torch}.int8) if x.dtype == {torch}.bool else x, (inputs, others))
        (state, _), outputs = {scan}(loop.step, (state, floats), rows, is_fn_pure=True)
        return state, outputs
'''
RANDOM = ("dropout", "dropout1d", "dropout2d", "rand", "randn", "rand_like", "randn_like", "bernoulli", "multinomial")


def candidates(case: Case) -> Iterator[Candidate]:
    return attempts_at_loops(case, rewrite)


def _is_constant(name: ast.Name) -> bool:
    """A function, a class or a literal of the module's, which the body can go on reading from there."""
    return isinstance(binder(name), ast.Module) and all(
        isinstance(each, (ast.FunctionDef, ast.ClassDef)) or literal(getattr(each, "value", name)) is not ...
        for each in bindings(binder(name), name.id)
    )


def _tensors(case: Case, names: list[ast.Name]) -> list[Value]:
    return [value for name in names for value in case.flow.values[name] if value.kind is Kind.ARRAY]


def _check_body(case: Case, parts: LoopParts) -> None:
    for call in find(case.project.reach(parts.loop.body), ast.Call):
        layers = [each.value for each in case.project.origins(call.func) if isinstance(each, ast.Assign)]
        drops = [each for each in find(layers, ast.Call) if called(each).startswith("torch.nn.Dropout")]
        if (last_name(call.func) in RANDOM and called(call)) or any(
            literal(next(iter(d.args), None)) != 0 for d in drops
        ):
            raise Refusal(
                f"{brief(call)} draws random numbers, which scan cannot trace; draw masks before the loop", call
            )
        if last_name(call.func) in ("item", "tolist", "cpu", "numpy"):
            raise Refusal(f"{brief(call)} reads a tensor on the host in every trip", call)
    passed = [name for name in free_reads(parts.code) if not _is_constant(name)]
    parts.doubts += TracedCode(case, parts.code, passed, _tensors(case, passed)).check_reads(gets_weights=True)
    for subscript in find(parts.loop.body, ast.Subscript):
        if any(name in parts.index_reads for name in find(subscript.slice, ast.Name)):
            raise Refusal(f"{brief(subscript)} needs the index as a Python number", subscript)


def _shared(case: Case, editor: Editor, parts: LoopParts) -> dict[str, str]:
    """What the body takes from around it, by parameter. Layers go singly, so that no other weight is carried."""
    loop = parts.loop
    own = {*assigned([loop]), *(output.name for output in parts.outputs)}
    names = [name for name in free_reads(loop.body) if name.id not in own and not qualified(name)]
    names = [name for name in names if not parts.is_sliced(name) and not _is_constant(name)]
    members = [parent(name) for name in names if name.id == "self"]
    needs_self = any(
        not isinstance(each, ast.Attribute) or case.project.methods(each.attr, class_of(loop)) for each in members
    )
    shared: dict[str, str] = {}
    taken = {name.id for name in find(parts.scope, ast.Name)}
    for name in names:
        attribute = parent(name)
        if name.id != "self" or needs_self or not isinstance(attribute, ast.Attribute):
            shared[name.id] = name.id
            continue
        known = [parameter for parameter, code in shared.items() if code == path_of(attribute)]
        parameter = (
            known[0] if known else editor.fresh(loop, attribute.attr) if attribute.attr in taken else attribute.attr
        )
        shared[parameter] = path_of(attribute)
        editor.replace(attribute, parameter)
    return shared


def _sliced(given: Input) -> str:
    return (
        given.array
        + (f".movedim({given.axis}, 0)" if given.axis else "")
        + (f"[{given.bounds}]" if given.bounds else "")
    )


def rewrite(case: Case, loop: ast.For) -> Proposal:
    editor = Editor()
    parts = LoopParts(case, editor, loop)
    if any(called(call) == "reversed" for call in find(loop.iter, ast.Call)):
        raise Refusal("the loop runs backwards, and a tensor takes no negative step", loop)
    _check_body(case, parts)
    shared = _shared(case, editor, parts)
    torch = editor.imported(loop, "torch")
    names, arrays = [each.name for each in parts.inputs], [_sliced(each) for each in parts.inputs]
    if parts.index_reads or not arrays:
        counts = [editor.code(each) for each in parts.range] or [f"len({parts.inputs[0].array})"]
        names.insert(0, parts.index)
        arrays.insert(0, f"{torch}.arange({', '.join(counts)}, device={editor.imported(loop, 'torch_xla')}.device())")
    for statement in find(loop.body, ast.AugAssign):
        if path_of(statement.target) in parts.carry:  # scan's inputs must not be changed in place.
            total = ast.unparse(ast.BinOp(ast.Name(path_of(statement.target)), statement.op, ast.Name("VALUE")))
            editor.replace_statement(
                statement, f"{path_of(statement.target)} = {total.replace('VALUE', editor.operand(statement.value))}\n"
            )

    body, values = parts.body()
    step, state, inputs = (editor.local_name(loop, wanted) for wanted in ("step", "state", "inputs"))
    unpack = "".join(f"{tupled(each)} = {name}\n" for each, name in ((parts.carry, state), (names, inputs)) if each)
    head = call_text(f"def {step}", [state, inputs, *shared], loop.col_offset) + ":" + editor.header_comment(loop)
    editor.define_before(loop, head + indented(f"{unpack}{body}return {tupled(parts.carry)}, {tupled(values)}\n"))

    scan = editor.imported(loop, "torch_xla.experimental.scan.scan")
    tree_map = editor.imported(loop, "torch.utils._pytree.tree_map")
    helper = editor.helper(loop, "ScannedLoop", HELPER.format(torch=torch, scan=scan, tree_map=tree_map))
    results, afterwards = _use_outputs(editor, parts)
    kept_carry = tupled(parts.carry) if any(map(parts.is_read_later, parts.carry)) else "_"
    head = f"{kept_carry}, {tupled(results) if results else '_'} = {helper}.run"
    call = call_text(head, [step, tupled(parts.carry), tupled(arrays), *shared.values()], loop.col_offset)
    editor.replace_statement(loop, f"{call}\n{afterwards}")
    return parts.proposal(case)


def _use_outputs(editor: Editor, parts: LoopParts) -> tuple[list[str], str]:
    """The names for the scan's stacked outputs, and the statements that put them where the loop left its own."""
    results, afterwards, replaced = [], "", []
    for output in parts.outputs:
        stackings = parts.stackings(output) if output.stored_axis is None else None
        if stackings is not None and all(
            last_name(call.func) == "stack" or str(stacking_axis(call)).isdigit() for call in stackings
        ):
            results.append(output.name)
            replaced.append(output)
            for call in stackings:
                axis = stacking_axis(call)
                assert isinstance(axis, int)
                moved = output.name + (f".movedim(0, {axis})" if axis else "")
                editor.replace(
                    call, moved if last_name(call.func) == "stack" else f"{moved}.flatten({axis}, {axis + 1})"
                )
            continue
        results.append(editor.fresh(parts.loop, f"stacked_{output.name}"))
        if output.stored_axis is None:
            afterwards += f"{output.name}.extend({results[-1]}.unbind())\n"
        else:
            moved = results[-1] + (f".movedim(0, {output.stored_axis})" if output.stored_axis else "")
            afterwards += f"{output.name}[{':, ' * output.stored_axis}{parts.bounds()}] = {moved}\n"
    parts.drop_empty_lists(replaced)
    for name in parts.last_values:
        results.append(editor.fresh(parts.loop, f"every_{name}"))
        afterwards += f"{name} = {results[-1]}[-1]\n"
    return results, afterwards
