"""`plan --vary`, and `diff` of saved plans."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import jsonschema
import pytest
from test_plan_scripts import SMALL, command_for, plan
from test_rehearsal import START, planned
from watching import DOCTOR

TOWER = (
    START
    + """
import sys, time
batch, *options = sys.argv[1:]
assert "refuse" not in options, "no such option"
time.sleep(600 * ("stall" in options))
w = zeros(16, 2048, 2048, place=NamedSharding(mesh, P(None, "rows")) if "shard" in options else copied)
layer = lambda x, w: (jax.lax.with_sharding_constraint(jnp.tanh(x @ w), rows), None)
layer = jax.checkpoint(layer) if "--remat" in options or os.environ.get("REMAT") == "1" else layer
trains(lambda w, x: jax.lax.scan(layer, x, w)[0].sum(), w, zeros(int(batch), 512, 2048, place=rows))
"""
)


def search(*knobs, script=("{batch}",), flags=(), **options):
    return plan("-c", TOWER, *script, flags=[*(f"--vary={knob}" for knob in knobs), *flags], **options)


def test_the_best_of_a_range_is_what_its_own_plan_says(root):
    done = search("batch=1..2048")
    jsonschema.validate(done.plan, json.loads((root / "python/xla_doctor/schema.json").read_text()))
    candidates = done.plan["candidates"]
    best, alone = candidates[0], plan("-c", TOWER, candidates[0]["values"]["batch"]).plan
    assert (done.returncode, len(candidates), best["basis"]) == (0, 2048, "rehearsed")
    assert (best["total_bytes"], best["step_seconds"]) == (alone["total_bytes"], alone["step_seconds"])
    assert int(best["values"]["batch"]) == pytest.approx(alone["largest_batch"], rel=0.05)
    assert sum(each["basis"] in ("rehearsed", "rejected") for each in candidates) <= 4
    rates = [each["examples_per_second"] for each in candidates if each["fits"]]
    assert rates == sorted(rates, reverse=True)
    assert "does not divide among 8 devices" in candidates[-1]["reason"]


def test_flags_come_and_go_and_a_rejected_value_is_a_row():
    done = search("option=--remat --other,,refuse", script=["64", "{option}"])
    assert [(each["values"]["option"], each["basis"]) for each in done.plan["candidates"]] == [
        ("", "rehearsed"),
        ("--remat --other", "rehearsed"),
        ("refuse", "rejected"),
    ]
    assert "no such option" in done.plan["candidates"][-1]["reason"]
    assert done.plan["command"].endswith("' 64")


def test_a_name_in_capitals_is_a_variable():
    done = search("REMAT=0,1", script=["1280"])
    assert [(each["values"], each["fits"]) for each in done.plan["candidates"]] == [
        ({"REMAT": "1"}, True),
        ({"REMAT": "0"}, False),
    ]
    assert shlex.split(done.plan["command"])[:3] == ["env", "REMAT=1", sys.executable]


def test_prices_change_the_ranking_and_python_gets_every_format_from_one_search(api):
    prices = {"v5e-8": 1, "v6e-8": 50}
    result = api.plan(sys.executable, "-c", TOWER, "{b}", device=list(prices), vary={"b": [64]}, price=prices)
    cheap, fast = result.candidates
    assert (cheap.device, cheap.step_seconds > fast.step_seconds) == ("v5e-8", True)
    assert cheap.dollars_per_million == pytest.approx(1e6 / 3600 / cheap.examples_per_second)
    assert repr(result).endswith("' 64")
    assert "against memory" in result.render("html")


def test_the_status_is_1_if_none_fits_and_2_if_none_runs():
    done = search("batch=8192,16384")
    assert (done.returncode, done.plan["fits"], "command" in done.plan) == (1, False, False)
    done = search("batch=8,16", script=["{batch}", "refuse"])
    assert (done.returncode, "no such option" in done.stderr) == (2, True)


def test_a_winner_whose_kernel_was_not_priced_says_so():
    done = plan(SMALL, "{habit}", flags=["--vary=habit=kernel"])
    assert "it may be slower: only memory traffic is counted" in " ".join(done.plan["summary"])


def test_when_time_is_up_it_gives_the_best_so_far():
    done = search("option=a,stall", script=["8", "{option}"], flags=["--time-limit=20"])
    assert (done.returncode, done.plan["out_of_time"]) == (0, True)
    assert [each["basis"] for each in done.plan["candidates"]] == ["rehearsed", "untried"]


def test_an_interrupted_search_leaves_nothing(tmp_path):
    command = command_for("-c", "import time; time.sleep(600)", "{n}", flags=["--vary=n=a,b,c"])
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        while not list(tmp_path.glob("*/output")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, list(tmp_path.iterdir())) == (-signal.SIGINT, [])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--vary=batch=1..999999999999"], "at most 4,096"),
        (["--vary=batch=1..100", "--vary=N=1..100"], "10,000 combinations"),
        (["--vary=batch=64..1"], "is no range"),
        (["--vary=batch=0.5..4"], "is no range"),
        (["--vary=batch"], "a name and its values"),
        (["--vary=rows=1,2"], "has no {rows}"),
        (["--vary=BATCH=1,2"], "has no {BATCH}"),
        (["--vary=batch=1", "--vary=batch=2"], "twice"),
        (["--price=v6e-8=3"], "not in --device"),
        (["--price=v5e-8=free"], "dollars an hour"),
    ],
)
def test_mistakes_are_refused_before_any_trial(flags, said):
    done = plan("no-such-script.py", "{batch}", flags=flags)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_diff_fails_a_plan_that_stops_fitting_adds_a_collective_or_is_slower(tmp_path):
    scripts = {"base": ["64"], "large": ["8192"], "shard": ["64", "shard"], "remat": ["64", "--remat"]}
    for name, script in scripts.items():
        (tmp_path / name).write_text(plan("-c", TOWER, *script).stdout)

    def diff(*arguments):
        done = subprocess.run([DOCTOR, "diff", "--format=json", *arguments], cwd=tmp_path, capture_output=True)
        return done.returncode, [line for line in json.loads(done.stdout)["summary"] if line.startswith("failed")]

    assert diff("base", "base") == diff("remat", "base") == diff("--fail-if-slower=90", "base", "remat") == (0, [])
    assert diff("base", "remat") == (1, ["failed: slower by more than 1%"])
    for later, said in (("large", "it no longer fits"), ("shard", "it adds all-gather over rows")):
        status, reasons = diff("base", later)
        assert (status, any(said in reason for reason in reasons)) == (1, True), reasons


def test_a_step_has_the_update_that_follows_it_and_a_larger_batch_is_offered():
    def time_with(update):
        return planned(f"""
            w, x = zeros(8192, 8192), zeros(512, 8192, place=rows)
            slope, update = jax.jit(jax.grad(lambda w, x: ((x @ w) ** 2).sum())), jax.jit(lambda w, s: {update})
            for _ in range(3):
                w = update(w, slope(w, x))""")

    plain, costly = time_with("w - s"), time_with("w - s @ s")
    assert costly["step_seconds"] - plain["step_seconds"] > 0.5 * 2 * 8192**3 / 197e12
    assert plain["least_step_seconds"] <= plain["step_low_seconds"] < plain["step_seconds"] < plain["step_high_seconds"]
    assert sum(part["seconds"] for part in plain["step"]["parts"]) == pytest.approx(plain["step_seconds"])
    assert plain["examples_per_second"] == pytest.approx(512 / plain["step_seconds"])
    assert (plain["largest_batch"] > 512, plain["largest_batch_gain_share"] > 1) == (True, True)
