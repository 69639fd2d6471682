"""Each fault that can be planted in a JAX job, and the near misses."""

import pytest
from watching import JOBS, KILL_WHEN_SILENT, alarms, assert_blames, hooks_off, report_on_silence, watch

JOB = JOBS / "jax_training.py"


@pytest.mark.parametrize(
    ("fault", "steps", "finding", "facts"),
    [
        ("shapes", 12, "recompilation", {"argument": "batch", "compile_count": 12}),
        ("closure", 12, "recompilation", {"function": "update"}),
        ("single-ops", 60, "recompilation", {}),
        ("unrolled", 8, "unrolled-loop", {"function": "update", "trip_count": 40}),
        ("slow-loader", 30, "input-bound", {}),
        ("ahead-of-time", 30, "input-bound", {}),
        ("pmap", 30, "input-bound", {}),
        ("callback", 30, "input-bound", {}),
        ("own-code", 30, "input-bound", {}),
        ("few-cpus", 60, "few-host-cpus", {"cpu_count": 1}),
        ("checkpoint", 70, "periodic-stall", {"period_steps": 15}),
        ("evaluation", 70, "periodic-stall", {"period_steps": 15}),
        ("shards", 90, "periodic-stall", {"period_steps": 20}),
        ("undonated", 10, "missing-donation", {"undonated_bytes": 82 << 20}),
        ("leak", 200, "memory-growth", {}),
    ],
)
def test_fault_is_found_at_its_line(tmp_path, fault, steps, finding, facts):
    report = watch(tmp_path, JOB, fault, str(steps)).report
    assert_blames(report, fault, finding, facts)
    assert hooks_off(report) == {}


@pytest.mark.parametrize("read", ["float", "item", "asarray"])
def test_a_read_is_blamed_and_not_the_loader_that_it_exposes(tmp_path, read):
    report = watch(tmp_path, JOB, read).report
    assert_blames(report, read, "host-sync", {"period_steps": 1})
    assert (alarms(report), hooks_off(report)) == (["host-sync"], {})


@pytest.mark.parametrize("variant", ["healthy", "buckets", "window", "all-donated"])
def test_healthy_job_raises_no_alarm(tmp_path, variant):
    done = watch(tmp_path, JOB, variant, "200")
    assert (done.returncode, alarms(done.report)) == (0, [])


def test_printed_sawtooth_is_explained(tmp_path):
    (note,) = watch(tmp_path, JOB, "sawtooth", "100").report["findings"]
    assert (note["id"], note["facts"]["period_steps"]) == ("async-dispatch", 20)


def test_starved_job_is_stopped_and_explained(tmp_path):
    report = watch(tmp_path, JOB, "starved", flags=KILL_WHEN_SILENT).report
    assert_blames(report, "starved", "no-progress", {"execute_count": 7})


def test_endless_trace_is_no_hang(tmp_path):
    report = report_on_silence(tmp_path, 8, JOB, "endless-trace")
    assert alarms(report) == ["slow-compile"]
    assert report["findings"][0]["title"].startswith("tracing was still running")


def test_endless_compile_is_explained_by_its_loop(tmp_path):
    decoder = JOBS.parent.parent / "examples/decoder.py"
    report = report_on_silence(tmp_path, 15, decoder)
    assert alarms(report) == ["unrolled-loop"]
    assert [symptom["id"] for symptom in report["findings"][0]["explains"]] == ["slow-compile"]
