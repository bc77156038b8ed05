"""A filter that cannot be decided, or that matches nothing, proves nothing."""

import json

import pytest
import support
from support import PROGRAMS, require, stats, tracereader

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


def test_an_address_that_matches_nothing_fails(program, trace):
    notes = check(trace(program(SOURCE)), "--address", "0x10", status=1)["notes"]
    assert "no block or mapping was seen at 0x10" in notes


@pytest.mark.parametrize(
    ("script", "may_be_job"),
    [
        ("env -i {job} leak", True),
        ("env -i {link} leak", True),
        ("env -i sh -c '{job} leak'", True),
        ("env -i timeout 60 {job} leak", True),
        ("LIBTRACE_DIR=/dev/null/none {job} leak", True),
        ("for n in 1 2 3 4 5; do LIBTRACE_DIR=/dev/null/none {job} leak; done", True),
        ("{static_job} leak", True),
        ("env -i {other} leak", False),
        ("env -i /sbin/ldconfig -V >/dev/null; env -i /bin/ls / >/dev/null", False),
        ("LIBTRACE_DIR=/dev/null/none {other} leak", False),
        ("{static_other} leak", False),
    ],
)
def test_an_untraced_program_counts_if_it_may_be_selected(program, tmp_path, script, may_be_job):
    paths = {"link": tmp_path / "link"}
    for name in "job", "other":
        paths[name] = program("report/job.c", name=name)
        paths[f"static_{name}"] = program("report/job.c", "-static", name=name)
    paths["link"].symlink_to(paths["job"])
    command = ["--", "sh", "-c", f"{{job}}; {script}; true".format(**paths)]
    saved = tmp_path / "run.trace"
    tracereader("record", "-o", saved, *command)
    (pid,) = [one["pid"] for one in stats(saved)["processes"] if one["command"] == "job"]
    for source in command, [saved]:
        arguments = ["--json", "--max-leaked", 0, "--process", "job", *source]
        found = json.loads(tracereader("check", *arguments, status=int(may_be_job)).stdout)
        assert found["complete"] != may_be_job
    assert stats("--process", pid, saved)["complete"]


MEMBER = "report/inlined_member.cpp"
WITH_SIGNATURE = ["Cache::fill(bool)", "_ZN12_GLOBAL__N_15Cache4fillEb"]
WITH_SCOPE = ["Cache::fill", "Cache", "*Cache::*", "*Cache*"]


def leaked_under(function, source):
    """None for a figure that is in doubt."""
    totals = stats("--function", function, source)
    return totals["live_bytes"] if totals["complete"] else None


@pytest.mark.parametrize(
    ("compiler", "level", "in_doubt"),
    [
        ("g++", "-g2", WITH_SIGNATURE),
        ("g++", "-g1", WITH_SIGNATURE + WITH_SCOPE),
        ("clang++", "-g", []),
        ("clang++", "-gline-tables-only", WITH_SIGNATURE + WITH_SCOPE),
    ],
)
def test_an_inlined_function_is_not_missed_for_its_bare_name(
    program, tmp_path, compiler, level, in_doubt
):
    saved = tmp_path / "run.trace"
    tracereader("record", "-o", saved, "--", program(MEMBER, "-O2", level, compiler=compiler))
    for name in ["fill", *WITH_SCOPE, *WITH_SIGNATURE]:
        assert leaked_under(name, saved) == (None if name in in_doubt else 10000), name
    assert leaked_under("tidy", saved) == leaked_under("tidy()", saved) == 0


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_inlined_functions_are_in_doubt_without_their_dwo(trace, tmp_path, compiler):
    require(compiler)
    support.run(compiler, "-O2", "-g", "-gsplit-dwarf", "-c", PROGRAMS / MEMBER, cwd=tmp_path)
    support.run(compiler, "inlined_member.o", "-o", "split", cwd=tmp_path)
    traced = trace(tmp_path / "split")
    assert leaked_under("Cache::fill", traced.folder) == 10000
    (tmp_path / "inlined_member.dwo").unlink()
    (failure,) = check(traced, "--function", "Cache::fill", status=1)["limits"]["leaked"][
        "failures"
    ]
    assert ".dwo" in failure["note"]
    assert leaked_under("main", traced.folder) == 10000


def test_a_program_without_debug_information_has_figures(program, trace):
    assert leaked_under("tidy", trace(program(MEMBER, "-O2", "-g0")).folder) == 0
