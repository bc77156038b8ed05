"""Whole runs, against Valgrind's counts and answers that are known by construction."""

import re
from collections import Counter

import pytest
from support import BUILD, TOP, WORKLOADS, line_of, require, run, stats

KIB, MIB = 1 << 10, 1 << 20
COUNTS = ("live_bytes", "live_blocks", "allocations", "frees", "bytes_allocated")

REAL_PROGRAMS = {
    "sqlite3": [
        ":memory:",
        (WORKLOADS / "sqlite.sql").read_text().partition("\n")[2].replace("300000", "2000"),
    ],
    "jq": ["-n", (WORKLOADS / "filter.jq").read_text().replace("100000", "500")],
    "sed": ["-E", r"s/([a-z]+)\((.*)\)/\2 <- \U\1/g; /^ *$/d", WORKLOADS / "churn.c"],
}


def counts(totals):
    assert totals["complete"]
    assert totals["unmatched_frees"] == 0
    return {key: totals[key] for key in COUNTS}


def valgrind_counts(*command):
    options = ["--run-libc-freeres=no", "--run-cxx-freeres=no", "--undef-value-errors=no"]
    result = run("valgrind", *options, *command)
    summary = re.search(r"in use at exit:(.*)\n.*total heap usage:(.*)", result.stderr)
    numbers = re.findall(r"\d+", " ".join(summary.groups()).replace(",", ""))
    return dict(zip(COUNTS, map(int, numbers), strict=True)), result.stdout


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_counts_equal_valgrinds(trace, tracereader, tmp_path, name):
    require("valgrind", name)
    command = [name, *REAL_PROGRAMS[name]]
    expected, output = valgrind_counts(*command)
    assert expected["allocations"] > 100

    traced = trace(*command)
    assert traced.result.stdout == output
    assert counts(traced.stats()) == expected

    recording = tmp_path / "run.trace"
    assert tracereader("record", "-o", recording, "--", *command).stdout == output
    assert counts(stats(recording)) == expected


def test_the_leak_example(trace):
    traced = trace(BUILD / "examples/leak")
    assert counts(traced.stats()) == {
        "allocations": 1000 + 900,
        "frees": 900 + 900,
        "bytes_allocated": 1000 * 4096 + 900 * 256,
        "live_blocks": 100,
        "live_bytes": 400 * KIB,
    }

    live = {}
    for event in traced.dump("--stacks"):
        if event["event"] == "alloc":
            live[event["address"]] = tuple((f["function"], f["line"]) for f in event["stack"][:3])
        elif event["event"] == "free":
            del live[event["address"]]
    source = TOP / "examples/leak.c"
    site = (
        ("read_request", line_of(source, "malloc(REQUEST_SIZE)")),
        ("serve", line_of(source, "= read_request(")),
        ("main", line_of(source, "+= serve(")),
    )
    assert Counter(live.values()) == {site: 100}


def test_the_peak_example(trace):
    totals = trace(BUILD / "examples/peak").stats()
    assert totals["peak_bytes"] == 4 * MIB + 12 * MIB + 8 * 64 * KIB
    assert totals["live_bytes"] == 0


def test_the_queue_example(trace):
    traced = trace(BUILD / "examples/queue")
    totals = traced.stats("--min-size", 1000, "--max-size", 1000)
    assert counts(totals) == {
        "allocations": 20000,
        "frees": 20000,
        "bytes_allocated": 20000 * 1000,
        "live_blocks": 0,
        "live_bytes": 0,
    }
    assert totals["threads"] == 4
    # A full queue, and one message in the hands of each thread.
    assert totals["peak_bytes"] <= (64 + 3) * 1000


def test_the_compiler_ranks_first_in_a_parallel_build(trace, tracereader, tmp_path):
    require("make", "g++")
    (tmp_path / "main.cpp").write_text("#include <map>\nint f();\nint main() { return f(); }\n")
    (tmp_path / "f.cpp").write_text(
        "#include <vector>\nint f() { return std::vector<int>(1)[0]; }\n"
    )
    (tmp_path / "Makefile").write_text("program: main.o f.o\n\tg++ -o $@ $^\n")
    traced = trace("make", "-j2", "CXX=g++", cwd=tmp_path, env={"MAKEFLAGS": None})
    run(tmp_path / "program")

    totals = traced.stats()
    assert totals["complete"]
    commands = [process["command"].rpartition("/")[2] for process in totals["processes"]]
    assert commands.count("cc1plus") == 2
    assert {"make", "as", "ld"} <= set(commands)

    text = tracereader("stats", traced.folder).stdout
    ranking = text[text.lower().index("\nprocesses") :]
    assert re.findall(r"\b(cc1plus|collect2|ld|make)\b", ranking)[:2] == ["cc1plus"] * 2
