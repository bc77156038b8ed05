"""Each program in programs/cases behaves as it does untraced, and its trace is right.

Lines at the top of a case:
  // plugin: FILE FLAGS       also build this source as a shared library
  // flags: FLAGS             more flags for the program
  // variant: NAME FLAGS      build and run once for each such line
  // scenario: NAME EXPECT    run once for each such line, with NAME as the argument
  // env: NAME=VALUE          the environment of the run
  // status: N                the exit status, or minus the signal; 0 by default
  // expect: KEY=N ...        keys of `stats --json`, counting marked blocks only. The trace must be
                              complete, unless one word is `incomplete`. With `may_lose_marked`
                              or `may_lose_others`, it may lack those calls, counted as lost
  // stack: N FUNCTION...     N marked allocations have a stack that starts with these functions
"""

import fcntl
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import skips
import support

STATUS_SKIPPED = 77


@dataclass
class Case:
    source: Path
    flags: list
    arguments: list
    expectations: list

    def header(self, key):
        return header(self.source, key)

    def words(self, key):
        return [word for line in self.header(key) for word in line]


def header(source, key):
    return [line.split() for line in re.findall(rf"^// {key}: (.*)$", source.read_text(), re.M)]


def all_cases():
    for source in sorted((support.PROGRAMS / "cases").glob("*.c*")):
        for variant, *flags in header(source, "variant") or [[""]]:
            for scenario, *expectations in header(source, "scenario") or [[""]]:
                case = Case(source, flags, [scenario] if scenario else [], expectations)
                yield pytest.param(
                    case, id="-".join(filter(None, [source.stem, variant, scenario]))
                )


@pytest.fixture(scope="session")
def checked_shim():
    """The environment for a run on the shim with its assertions. `record` uses the one without."""
    library = "tests/libtrace-checked.so"
    with open(support.BUILD / ".checked.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        support.run("make", library, cwd=support.BUILD, env={"MAKEFLAGS": None}, timeout=600)
    return {"LD_PRELOAD": support.BUILD / library}


def build(program, case):
    common = ["-O2", "-w", "-Wl,-z,now,--enable-new-dtags"]
    flags = []
    for name, *plugin_flags in case.header("plugin"):
        # g++ takes a .c file for C++.
        compiler = "g++" if "c++" in plugin_flags else None
        own = [flag for flag in plugin_flags if flag not in ("-x", "c++")]
        own += ["-shared", "-fPIC"]
        plugin = program(case.source, *common, *own, compiler=compiler, name=name)
        flags += [f"-L{plugin.parent}", f"-Wl,-rpath,{plugin.parent}"]
    flags += case.words("flags") + case.flags
    support.require_linkable(*case.flags)
    name = "-".join([case.source.stem, *re.findall(r"[a-z]{2}malloc", " ".join(flags))])
    return program(case.source, *common, *flags, name=name)


def check_loss(trace, whole, allocations, loses_marked):
    """Loss is the trace's only fault, and each marked call is there or counted as lost."""
    assert not whole["complete"]
    assert all(each["complete"] == (each["lost_events"] == 0) for each in whole["processes"])
    seen = sum(event["event"] == "alloc" for event in support.dump(*support.MARKED, trace))
    assert seen + (whole["lost_events"] if loses_marked else 0) == allocations


def check_trace(case, trace):
    expectations = case.words("expect") + case.expectations
    whole = support.stats(trace)
    assert not whole["unmatched_frees"]
    expected = {key: int(n) for key, n in (word.split("=") for word in expectations if "=" in word)}
    if whole["lost_events"] and {"may_lose_marked", "may_lose_others"} & {*expectations}:
        check_loss(trace, whole, expected["allocations"], "may_lose_marked" in expectations)
        return
    assert whole["complete"] == ("incomplete" not in expectations)

    marked = support.stats(*support.MARKED, trace)
    assert {key: marked[key] for key in expected} == expected

    for count, *functions in case.header("stack"):
        events = support.dump("--stacks", *support.MARKED, trace)
        stacks = [[f["function"] for f in e["stack"]] for e in events if e["event"] == "alloc"]
        assert sum(stack[: len(functions)] == functions for stack in stacks) == int(count)


@pytest.mark.parametrize("case", all_cases())
def test_case(case, program, trace, checked_shim, tmp_path):
    command = [build(program, case), *case.arguments]
    environment = dict(pair.split("=", 1) for pair in case.words("env"))
    options = {"env": environment, "stderr": subprocess.STDOUT, "timeout": 60}
    untraced = support.run(*command, status=None, **options)
    if untraced.returncode == STATUS_SKIPPED:
        pytest.skip("the system does not allow it")
    status = int((case.words("status") or [0])[0])
    assert untraced.returncode == status, untraced.stdout

    preloaded = trace(*command, status=status, **options | {"env": checked_shim | environment})
    assert preloaded.result.stdout == untraced.stdout
    check_trace(case, preloaded.folder)

    file = tmp_path / "case.trace"
    recorded = support.tracereader("record", "-qo", file, "--", *command, status=status, **options)
    assert re.sub(r"(?m)^tracereader: .*\n", "", recorded.stdout) == untraced.stdout
    check_trace(case, file)


@pytest.mark.parametrize("mode", ["sampled", "paused"])
@pytest.mark.parametrize("case", [p for p in all_cases() if p.id.startswith(("signals", "plugin"))])
def test_case_on_the_fast_paths(case, mode, program, trace, checked_shim):
    """These modes have paths of their own through the hooks."""
    environment = checked_shim | {"LIBTRACE_MODE": mode}
    traced = trace(build(program, case), *case.arguments, env=environment, timeout=60)
    assert not traced.stats()["unmatched_frees"]


@pytest.mark.skipif(not skips.IS_X86_64, reason="only for x86-64")
@pytest.mark.parametrize("mode", ["full", "sampled"])
def test_a_handler_may_fork_at_any_instruction(mode, program, trace):
    environment = {"LIBTRACE_MODE": mode, "LIBTRACE_SAMPLE": "1"}
    traced = trace(program("shim/fork_at_every_step.c"), env=environment)
    assert int(traced.result.stdout) > 1000


def test_plugin_keeps_its_operators_where_nothing_is_traced(program, trace):
    case = Case(support.PROGRAMS / "cases/plugin_operators.c", [], [], [])
    traced = trace(build(program, case), "own_alone", env={"LIBTRACE_DIR": "/dev/null/rings"})
    assert "not tracing" in traced.result.stderr
