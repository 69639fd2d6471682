"""The rewrites of factories, and of what Equinox's and NNX's jits do at each call."""

import pytest
from rewriting import Job, replaced
from test_rewrite_properties import assert_same

FACTORY = """
    import jax
    import jax.numpy as jnp
    import numpy as np


    def loss_for(x, scale):
        def loss(w):
            return scale * jnp.sum((x @ w) ** 2)

        return jax.jit(loss)


    w, result = jnp.ones(3), []
    for step in range(3):
        batch = np.full((2, 3), step + 1, "float32")
        objective = loss_for(batch, 0.5)
        result.append(jax.grad(objective)(w))
"""
COUNTER = """
    import equinox as eqx
    import jax
    import jax.numpy as jnp


    class Mean(eqx.Module):
        value: jax.Array
        count: int


    @eqx.filter_jit
    def absorb(mean, x):
        count = mean.count + 1
        return Mean(mean.value + (x - mean.value) / count, count)


    mean, result = Mean(jnp.zeros(3), 0), []
    for step in range(4):
        mean = absorb(mean, jnp.arange(3.0) * step)
        result.append(mean.value)
"""
WALK = """
    import jax.numpy as jnp
    import optax
    from flax import nnx


    @nnx.jit
    def train(model, optimizer, x):
        loss, grads = nnx.value_and_grad(lambda m: jnp.sum(m(x) ** 2))(model)
        optimizer.update(model, grads)
        return loss


    model = nnx.Linear(3, 3, rngs=nnx.Rngs(0))
    optimizer, result = nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param), []
    for step in range(3):
        loss = train(model, optimizer, jnp.ones(3))
        result += [loss, model(jnp.ones(3))]
"""


def factory(folder, *edits):
    job = Job(folder, replaced(FACTORY, *edits)).compiles("def loss(w", "result.append", is_new=True)
    return job.holds("loss_for", {"x": "host-arrays", "scale": "float"})


def counter(folder, *edits, values=("1", "2")):
    return Job(folder, replaced(COUNTER, *edits)).compiles(
        "def absorb", "mean = absorb", ("mean.count", "static", *values)
    )


def walk(folder, *edits):
    job = Job(folder, replaced(WALK, *edits)).launches("def train", "loss = train").blamed("loss = train")
    return job.holds("<module>", {"model": "nnx", "optimizer": "nnx"})


@pytest.mark.parametrize(
    "edits",
    [
        (),
        ("return jax.jit(loss)", "jitted = jax.jit(loss)\n    return jitted"),
        ("    def loss(w)", "    @jax.jit\n    def loss(w)", "return jax.jit(loss)", "return loss"),
    ],
)
def test_a_factory_hands_out_one_jitted_function(tmp_path, edits):
    job = factory(tmp_path, *edits)
    assert "partial(jitted_loss, scale=scale, x=x)" in job.patched("hoist-jit")
    assert job.doubts("hoist-jit") == ""
    assert_same(job, "hoist-jit")


@pytest.mark.parametrize(
    ("edits", "objection"),
    [
        (("return jax.jit(loss)", "jitted = jax.jit(loss)\n    scale = 2.0\n    return jitted"), "is set after"),
        (("(objective)(w))", "(objective)(w))\n    batch[0] = 9\n    objective(w)"), "would keep its first value"),
        (("        return scale", "        print('traced')\n        return scale"), "only once, while tracing"),
    ],
)
def test_a_factory_is_left_alone(tmp_path, edits, objection):
    assert objection in factory(tmp_path, *edits).objection("hoist-jit")


@pytest.mark.parametrize("edits", [(), ("count: int", "count: int = eqx.field(static=True)")])
def test_a_count_in_a_module_becomes_an_array(tmp_path, edits):
    job = counter(tmp_path, *edits)
    assert "Mean(jnp.zeros(3), jnp.asarray(0))" in job.patched("traced-argument")
    assert job.doubts("traced-argument") == ""
    assert_same(job, "traced-argument")


@pytest.mark.parametrize(
    ("edits", "objection"),
    [
        (("mean.count + 1", "mean.count + x.size"), "may outgrow 32 bits"),
        (("/ count,", "/ (count * 4096),"), "may overflow"),
        (("/ count,", "/ (count if count < 9 else 9),"), "decides a Python branch"),
        (("count: int", "count: int = 0"), "has a default"),
    ],
)
def test_a_count_stays_static(tmp_path, edits, objection):
    assert objection in counter(tmp_path, *edits).objection("traced-argument")


def test_a_float_in_a_module_stays_static_and_a_count_read_elsewhere_must_be_tried(tmp_path):
    assert "passed by itself" in counter(tmp_path, values=("0.5", "0.25")).refusal("traced-argument")
    job = counter(tmp_path, "(mean.value)\n", "(mean.value)\nprint(mean.count * 'x')\n")
    assert "train.py:21" in job.must_run("traced-argument")


def test_a_model_is_walked_once(tmp_path):
    job = walk(tmp_path)
    assert "loss = cached_train(jnp.ones(3))" in job.patched("hoist-jit")
    assert job.doubts("hoist-jit") == ""
    assert_same(job, "hoist-jit")


@pytest.mark.parametrize(
    ("statement", "objection"),
    [
        ("if step > 999: model.eval()", "would no longer see"),
        ("model.use_bias = step < 999", "would no longer see"),
        ("optimizer = nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)", "another value"),
        ("import pruning; pruning.prune(model)", "the cache hides"),
    ],
)
def test_a_model_that_the_loop_changes_is_walked_each_time(tmp_path, statement, objection):
    assert objection in walk(tmp_path, "    result +=", f"    {statement}\n    result +=").objection("hoist-jit")
