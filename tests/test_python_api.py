import dataclasses
import functools
import http.server
import threading
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
from pods import write_pod

OOM = "RESOURCE_EXHAUSTED: Ran out of memory in memory space hbm. Used 17.00G of 15.75G hbm."


def test_a_report_is_the_command_lines_as_typed_objects(api, doctor, example):
    report = api.check(example)
    assert report.json == doctor.json(example)
    assert report.has_alarm
    top = report.findings[0]
    assert (top.id, top.impact.fatal, top.fixes[0].gain.basis) == ("hbm-oom", True, "estimate")
    assert top.evidence[0].path == str(example)
    assert top.job is None  # Named only where there are several.
    assert {member.name for member in dataclasses.fields(top)} == {"job", *report.json["findings"][0]}
    assert repr(report).startswith("error[hbm-oom]")
    assert "&lt;svg" in report._repr_html_()
    assert api.check(example, ignore="hbm-oom").ignored == ["hbm-oom"]


def test_text_bytes_and_exceptions(api):
    with pytest.raises(RuntimeError) as raised:
        raise RuntimeError(OOM)
    assert api.check(raised.value).findings[0].sites[0].function == "test_text_bytes_and_exceptions"
    for text in (OOM, OOM + "\n", OOM.encode(), [OOM, "step 1 loss 2.0\n"]):
        assert api.check(text).findings[0].facts["excess_bytes"] == 1.25 * 2**30


def test_jax_programs(api):
    import jax

    def step(weight, x):
        for _ in range(400):
            x = jax.numpy.tanh(x @ weight) + x
        return x

    square = jax.numpy.ones((8, 8))
    (finding,) = api.check(jax.jit(step).lower(square, square)).findings
    assert (finding.facts["trip_count"], finding.sites[0].line) == (400, step.__code__.co_firstlineno + 2)
    compiled = jax.jit(lambda x: x @ x).lower(square).compile()
    assert api.inspect(compiled).tables["modules"][0]["peak_bytes"] == 512


def test_urls_are_files_folders_or_patterns(api, example):
    memory = fsspec.filesystem("memory")
    memory.pipe({"/run/a/train.log": example.read_bytes(), "/run/a/train.py": b"print('Killed')", "/run/b.txt": b"x"})
    for url, count in {"memory://run/a/train.log": 1, "memory://run/": 2, "memory://run/*/*.log": 1}.items():
        report = api.check(url)
        assert len(report.inputs) == count
        assert report.findings[0].evidence[0].path.endswith("run/a/train.log")
    with pytest.raises(FileNotFoundError):
        api.check("memory://nothing")


def test_a_url_is_streamed(api, example):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=example.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            report = api.check(f"http://127.0.0.1:{server.server_port}/{example.name}")
        finally:
            server.shutdown()
    assert report.findings[0].id == "hbm-oom"


def test_diff_and_plan(api):
    slow, fast = ("".join(f"step {step} step_time {time}\n" for step in range(50)) for time in (0.6, 0.5))
    comparison = api.diff(fast, slow, fail_if_slower=5)
    assert (comparison.failed, comparison.changes[0].verdict) == (True, "slower")
    assert comparison.changes[0].change_share == pytest.approx(0.2)
    plan = api.plan(params="1B", device="v5e", remat=False)
    assert (plan.state_bytes, plan.fits) == (12 * 10**9, True)
    assert "&lt;table" in plan._repr_html_()


def test_mistakes_raise(api, example):
    with pytest.raises(FileNotFoundError):
        api.check("missing.log")
    with pytest.raises(TypeError, match="cannot read a int"):
        api.check(3)
    with pytest.raises(ValueError, match="no chip or slice"):
        api.check(example, device="v9")
    with pytest.raises(ValueError, match=r"^after has nothing to compare"):
        api.diff(example, "hello\n")


def test_executors_give_the_same_report(api, doctor, tmp_path):
    from distributed import Client, LocalCluster

    write_pod(tmp_path, hosts=12, culprit=7)
    expected = doctor.json(tmp_path)["findings"]
    assert expected[0]["facts"]["host"] == "worker-7"
    with ThreadPoolExecutor(2) as threads:
        assert api.check(tmp_path, executor=threads).json["findings"] == expected
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client:
        assert api.check(sorted(tmp_path.iterdir()), executor=client).json["findings"] == expected
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_an_input_that_was_read_in_part_is_an_alarm(api, tmp_path):
    folder = tmp_path / "essai n° 1"
    folder.mkdir()
    (folder / "worker-0.log").write_text("".join(f"step {n} step_time 0.5\n" for n in range(99)))
    assert not api.check(folder).has_alarm
    (folder / "worker-1.log").symlink_to("nowhere")
    with ThreadPoolExecutor(1) as pool:
        for report in (api.check(folder), api.check(str(folder), executor=pool)):
            assert (report.findings, report.has_alarm) == ([], True)
            assert "essai n° 1/worker-1.log" in report.incomplete[0]
    assert api.diff(folder / "worker-0.log", folder, fail_if_slower=5).failed
