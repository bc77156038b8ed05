"""A filter that cannot be decided, or that matches nothing, proves nothing."""

import json

import pytest
from support import tracereader

SOURCE = "report/hidden_caller.c"
NO_UNWIND = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def check(run, *filters, status):
    arguments = ["--json", "--max-leaked", 0, *filters, run.folder]
    return json.loads(tracereader("check", *arguments, status=status).stdout)


def test_whole_named_stacks_decide(program, trace):
    run = trace(program(SOURCE), 3)
    assert check(run, "--function", "tidy", status=0)["complete"]
    assert check(run, "--function", "parse", status=1)["limits"]["leaked"]["largest"] == 7771
    # Each name counts as found, though the first already takes every stack.
    assert check(run, "--function", "tidy", "--function", "main", status=1)["notes"] == []


@pytest.mark.parametrize(
    ("flags", "depth", "env", "cause"),
    [
        ([], 300, {}, "were cut"),
        (NO_UNWIND, 3, {}, "unwound"),
        (["-rdynamic", "-s"], 3, {}, "no symbols"),
        ([], 3, {"LIBTRACE_MODE": "events"}, "no stack"),
    ],
)
def test_an_undecided_stack_leaves_lower_bounds(program, trace, tmp_path, flags, depth, env, cause):
    run = trace(program(SOURCE, *flags), depth, env=env)
    chosen = ["--function", "tidy"]
    (failure,) = check(run, *chosen, status=1)["limits"]["leaked"]["failures"]
    assert cause in failure["note"]
    assert not json.loads(tracereader("stats", "--json", *chosen, run.folder).stdout)["complete"]
    leaks = tracereader("report", "--by", "leaks", "--json", *chosen, run.folder)
    assert json.loads(leaks.stdout)["certainty"] == "at_least"
    assert "No leaks" not in tracereader("report", *chosen, run.folder).stdout
    assert cause in tracereader("dump", *chosen, run.folder).stderr
    tracereader("save", "-o", tmp_path / "part.trace", *chosen, run.folder, status=2)


def test_the_stack_of_a_librarys_constructor_is_whole(program, trace):
    check(trace(program(SOURCE, "-Wl,--no-as-needed", "-lstdc++")), "--function", "tidy", status=0)


def test_a_size_can_decide_what_the_stack_cannot(program, trace):
    check(trace(program(SOURCE), 300), "--function", "tidy", "--max-size", 100, status=0)


@pytest.mark.parametrize(
    "filters",
    [
        ["--function", "misspelt"],
        ["--function", "tidy", "--function", "misspelt"],
        ["--function", "tidy", "--process", "hidden_caller", "--process", "misspelt"],
        ["--thread", "misspelt"],
        ["--heap", "misspelt"],
    ],
)
def test_a_name_that_matches_nothing_fails(program, trace, filters):
    (note,) = check(trace(program(SOURCE)), *filters, status=1)["notes"]
    assert "matches 'misspelt'" in note
