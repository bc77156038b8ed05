"""The benchmarks run and count correctly. Their times are not judged here."""

import sys

import pytest
from attach_support import needs_patching
from support import BUILD, TOP, WORKLOADS, require, run

BENCH = [sys.executable, "-B", TOP / "tests/bench/bench.py", "--build", BUILD]


def test_churn_makes_the_pairs_that_it_is_asked_for(program, trace):
    churn = program(WORKLOADS / "churn.c")
    frees = [trace(churn, 2, pairs, 4).stats()["frees"] for pairs in (0, 3000)]
    assert frees[1] - frees[0] == 2 * 3000
    assert "usage" in run(churn, status=2).stderr


def test_one_round_fills_the_tables():
    require("jq", "time")
    chosen = ["--benchmarks=overhead", "--workloads=jq", "--variants=preload,record"]
    output = run(*BENCH, *chosen, "--rounds=1").stdout
    lines = [line.replace(",", "") for line in output.splitlines() if line.startswith("| jq")]
    times, costs, sizes = ([*map(float, line.replace("|", " ").split()[1:])] for line in lines)
    assert len(times) == 3
    assert costs[:2] == [0, 0]
    millions, kibibytes, bytes_per_event = sizes
    assert bytes_per_event == pytest.approx(kibibytes * 1024 / (millions * 1e6), rel=0.05)


def test_another_build_is_measured_in_the_same_run():
    require("time", "heaptrack")
    script = """if True:
        import pathlib, sys, harness, overhead, programs, reading
        build = pathlib.Path(sys.argv[1])
        small = programs.Workload("small", [f"{build}/tests/bench/churn", "1", "1000", "4"])
        chosen = ["preload", "record", "large-heap"]
        bench = harness.Bench(build, [small], chosen, 1, harness.tracer_in(build))
        overhead.run(bench)
        reading.LIVE_BLOCKS, reading.EVENTS = 1000, 10000
        reading.run(bench)
    """
    output = run(sys.executable, "-B", "-c", script, BUILD, cwd=TOP / "tests/bench").stdout
    for column in "record beside", "preload/beside", "record/beside", "filtered/beside":
        assert f" {column} |" in output
    assert "no tracereader in" in run(*BENCH, "--beside", TOP / "docs", status=2).stderr


def test_variants_share_a_core():
    require("time")
    chosen = ["--benchmarks=shared-core", "--workloads=churn1", "--variants=heap"]
    lines = run(*BENCH, *chosen, "--rounds=1").stdout.splitlines()[-2:]
    churn, mean = (line.replace("|", " ").split() for line in lines)
    assert (churn[0], len(churn)) == ("churn1", 2)
    assert mean == ["geometric", "mean", churn[1]]


def test_an_unknown_workload_is_refused():
    assert "choose from churn1" in run(*BENCH, "--workloads=none", status=2).stderr


def test_the_service_benchmark_fills_its_table():
    require("redis-server", "redis-benchmark", "time")
    script = (
        "import pathlib, sys, harness, service;"
        "service.run(harness.Bench(pathlib.Path(sys.argv[1]), [], None, 1), requests=1000)"
    )
    output = run(sys.executable, "-B", "-c", script, BUILD, cwd=TOP / "tests/bench").stdout
    assert output.count("% |") == 5


@needs_patching
def test_the_attach_benchmark_fills_its_tables():
    require("redis-server", "redis-benchmark", "time")
    script = """if True:
        import pathlib, sys, attaching, harness, programs
        build = pathlib.Path(sys.argv[1])
        small = programs.Workload("small", [f"{build}/tests/bench/churn", "1", "1000", "4"])
        attaching.run(harness.Bench(build, [small], None, 1), count=5)
    """
    output = run(sys.executable, "-B", "-c", script, BUILD, cwd=TOP / "tests/bench").stdout
    for row in "small", "threads", "redis", "python":
        assert f"| {row} " in output


def test_the_soak_fills_its_tables():
    require("nginx", "time")
    script = (
        "import pathlib, sys, harness, soak;"
        "soak.run(harness.Bench(pathlib.Path(sys.argv[1]), [], None, 1, soak_workers=100), steps=3)"
    )
    output = run(sys.executable, "-B", "-c", script, BUILD, cwd=TOP / "tests/bench").stdout
    ratios = [line.split("|")[-2] for line in output.splitlines() if line.startswith("| series")]
    assert [float(ratio) for ratio in ratios] == [pytest.approx(1, abs=0.3)] * 3
