"""roll-loop in both frameworks, and PyTorch/XLA's other rewrites."""

import pytest
from rewriting import Job, block, replaced

RNN = """
    import jax
    import jax.numpy as jnp


    def run(w, xs):
        h = jnp.zeros(3)
        outputs = []
        for t in range(xs.shape[1]):  # Over time.
            # Keep me.
            h = jnp.tanh(h @ w + xs[:, t])
            outputs.append(2 * h)
        return jnp.stack(outputs, axis=1)


    def loss(w, xs):
        return run(w, xs).sum()
"""
LINEN = """
    import flax.linen as nn
    import jax.numpy as jnp


    class Model(nn.Module):
        @nn.compact
        def __call__(self, xs):
            h = jnp.zeros(3)
            cell = nn.GRUCell(3)
            for x in xs:
                h, _ = cell(h, x)
            return h
"""
ROLLED = """
    import jax
    import jax.numpy as jnp


    def run(w, xs):
        h = jnp.zeros(3)

        def step(h, xs_t):  # Over time.
            # Keep me.
            h = jnp.tanh(h @ w + xs_t)
            return h, 2 * h

        _, outputs = jax.lax.scan(step, h, jnp.moveaxis(xs, 1, 0))
        return jnp.moveaxis(outputs, 0, 1)


    def loss(w, xs):
        return run(w, xs).sum()
"""
BODY = "h = jnp.tanh(h @ w + xs[:, t])"


class TestJax:
    @pytest.mark.parametrize("site", [BODY, "return run"])
    def test_a_loop_at_or_under_the_line_becomes_a_scan(self, tmp_path, site):
        assert Job(tmp_path, RNN).blamed(site).patched("roll-loop") == block(ROLLED)

    def test_line_ends_and_indentation_are_the_file_s_own(self, tmp_path):
        def restyled(text):
            return block(text).replace("    ", "\t").replace("\n", "\r\n")

        job = Job(tmp_path, RNN).blamed(BODY)
        (tmp_path / "train.py").write_bytes(restyled(RNN).encode())
        assert job.patched("roll-loop") == restyled(ROLLED)

    def test_a_linen_module_is_scanned_with_its_weights_shared(self, tmp_path):
        job = Job(tmp_path, LINEN).blamed("h, _ = cell")
        assert 'nn.scan(step, variable_broadcast="params", split_rngs={"params": False})(' in job.patched("roll-loop")

    @pytest.mark.parametrize(
        ("body", "reason"),
        [
            ("h = nn.Dense(3)(h + x)", "makes a layer with its own weights"),
            ("h = self.mix(cell(h, x))", "nn.scan takes one module"),
            ("h = h + draw(self.make_rng('noise'))", "would draw other numbers"),
        ],
    )
    def test_refusals_in_linen(self, tmp_path, body, reason):
        job = Job(tmp_path, replaced(LINEN, "h, _ = cell(h, x)", body))
        assert reason in job.blamed(body).refusal("roll-loop")

    @pytest.mark.parametrize(
        ("edits", "reason"),
        [
            (("# Keep me.", "if done: break"), "`break` has no equal in a scan"),
            (("# Keep me.", "print(t)"), "would run once, not in every trip"),
            (("# Keep me.", "w = w if t % 2 else -w"), "`t` decides a Python branch"),
            (("# Keep me.", "if h.sum() > 0: w = -w"), "`h` decides a Python branch"),
            (("# Keep me.", "h = h + xs[:, :t].sum()"), "`t` sets a shape"),
            (("# Keep me.", "h = jnp.concatenate([h, h])"), "`h` grows in every trip"),
            (("# Keep me.", "h = h + outputs[-1]"), "does more with `outputs`"),
            (("# Keep me.", "t = t + 1"), "the body changes `t`"),
            (("h = jnp.zeros(3)", "h = None"), "`h` is None in the first trip"),
            (("axis=1)", "axis=1) / t"), "`t` is read after the loop"),
            (("outputs.append(2 * h)", "outputs[t] = h"), "is filled in place"),
            (("range(xs.shape[1])", "reversed(xs.T + 1)"), "not over a range or an array"),
            (("for t in range(xs.shape[1])", "while h.sum() < 9"), "no count that is known ahead"),
            (("    return jnp.stack", "    else:\n        pass\n    return jnp.stack"), "has an `else`"),
        ],
    )
    def test_refusals(self, tmp_path, edits, reason):
        assert reason in Job(tmp_path, replaced(RNN, *edits)).blamed(BODY).refusal("roll-loop")

    @pytest.mark.parametrize("name", ["h", "t"])
    def test_a_closure_would_not_see_the_loops_variables_change(self, tmp_path, name):
        edits = ("outputs = []", f"outputs, push = [], lambda: 0 * {name}", "2 * h", "h + push()")
        assert f"no longer see `{name}` change" in Job(tmp_path, replaced(RNN, *edits)).blamed(BODY).refusal(
            "roll-loop"
        )

    def test_a_comprehension_is_refused(self, tmp_path):
        job = Job(tmp_path, "def run(xs):\n    return [f(x) for x in xs]\n").blamed("return")
        assert "a comprehension" in job.refusal("roll-loop")

    def test_a_branch_of_the_body_must_be_run(self, tmp_path):
        job = Job(tmp_path, replaced(RNN, "# Keep me.", "if sampling:\n            h = sample(h)"))
        assert job.blamed(BODY).must_run("roll-loop") == ["train.py:10"]


DECODER = """
    import torch
    import torch.nn.functional as F
    import torch_xla


    class Decoder(torch.nn.Module):
        def __init__(self):
            self.cell, self.scale = torch.nn.GRUCell(3, 3), 1.0

        def forward(self, frames, h):
            outputs = []
            for t in range(frames.size(0)):
                h = self.cell(frames[t], h)
                outputs.append(h)
            return torch.stack(outputs, 1)


    model = Decoder()
    for step, (frames, h, mask) in enumerate(loader):
        error = model(frames, h)
        loss = error[mask].mean()
        loss.backward()
        optimizer.step()
        if step % 9 == 0:
            print(loss.item())
"""
CELL = "h = self.cell(frames[t], h)"


def decoder(folder, *edits, **options):
    return Job(folder, replaced(DECODER, *edits)).in_torch(**options)


class TestTorch:
    @pytest.mark.parametrize("sites", [[CELL], ["loss.backward()"], []])
    def test_a_decoder_becomes_a_scan_wherever_the_samples_fell(self, tmp_path, sites):
        patched = decoder(tmp_path).blamed(*sites).patched("roll-loop")
        assert "is_fn_pure=True" in patched
        assert (
            block(patched[patched.index("    def forward(self, frames") : patched.index("model = ")]).strip()
            == block("""
            def forward(self, frames, h):
                def step(state, inputs, cell):
                    (h,) = state
                    (frames_t,) = inputs
                    h = cell(frames_t, h)
                    return (h,), (h,)

                _, (outputs,) = ScannedLoop.run(step, (h,), (frames,), self.cell)
                return outputs.movedim(0, 1)
        """).strip()
        )

    @pytest.mark.parametrize(
        ("edits", "reason"),
        [
            ((CELL, CELL + "; h = F.dropout(h)"), "draws random numbers"),
            (
                (CELL, CELL + "; h = self.drop(h)", "1.0", "1.0\n        self.drop = torch.nn.Dropout(0.1)"),
                "draws random",
            ),
            ((CELL, CELL + "; h = h / h.max().item()"), "reads a tensor on the host"),
            ((CELL, CELL + "; h = h + table[t % 2]"), "needs the index as a Python number"),
            (
                (CELL, CELL + "; h = h * self.scale", "loss.backward()", "model.scale *= 0.9"),
                "would keep its first value",
            ),
        ],
    )
    def test_a_body_that_cannot_be_traced_once_is_refused(self, tmp_path, edits, reason):
        assert reason in decoder(tmp_path, *edits).blamed(CELL).refusal("roll-loop")

    def test_the_barrier_comes_before_the_log_line(self, tmp_path):
        assert "optimizer.step()\n    torch_xla.sync()\n    if step" in decoder(tmp_path).patched("cut-graph")

    def test_a_barrier_is_opt_in_where_the_device_may_draw(self, tmp_path):
        assert decoder(tmp_path).doubts("cut-graph") == ""
        job = decoder(tmp_path, "1.0", "torch.nn.Dropout(0.0)")
        assert "would draw other numbers after a barrier" in job.doubts("cut-graph")

    def test_an_old_release_gets_its_own_barrier(self, tmp_path):
        assert decoder(tmp_path, version="2.1.0").changes("cut-graph") == block("""
            + import torch_xla.core.xla_model as xm
            +     xm.mark_step()
        """)

    @pytest.mark.parametrize(
        ("edits", "reason"),
        [
            (("loss.backward()", "torch_xla.sync()"), "has a barrier already"),
            (("print(loss.item())", "pass\n    break"), "does not run to its end"),
            (("for step, (frames, h, mask) in enumerate(loader)", "def fit()"), "not in the project's own files"),
        ],
    )
    def test_refusals_of_a_barrier(self, tmp_path, edits, reason):
        assert reason in decoder(tmp_path, *edits).refusal("cut-graph")

    @pytest.mark.parametrize(
        ("before", "after"),
        [
            ("error[mask].mean()", "masked_mean(error, mask)"),
            ("torch.masked_select(error, h > 0).sum()", "masked(error, h > 0).sum()"),
            (
                "F.cross_entropy(error[mask], h[mask])",
                "F.cross_entropy(error.flatten(0, -2), h.masked_fill(~mask, -100).flatten(), ignore_index=-100)",
            ),
        ],
    )
    def test_a_selection_becomes_a_mask(self, tmp_path, before, after):
        job = decoder(tmp_path, "error[mask].mean()", before).blamed("loss = ")
        assert f"    loss = {after}\n" in job.patched("replace-op")

    def test_a_selection_that_no_sample_showed_is_searched_for(self, tmp_path):
        assert "masked_mean(error, mask)" in decoder(tmp_path).blamed().patched("replace-op")

    @pytest.mark.parametrize(
        "use", ["error[mask].max()", "error[mask].mean(dim=0)", "F.mse_loss(error[mask], h[~mask])"]
    )
    def test_another_use_of_a_selection_is_refused(self, tmp_path, use):
        job = decoder(tmp_path, "error[mask].mean()", use).blamed("loss = ")
        assert "is no sum, mean or loss over a mask" in job.refusal("replace-op")
