"""--function finds a function that a tail call took off the stack, or says that it cannot."""

import json

import pytest
import skips
import support

SOURCE = "report/tail_calls.c"
LEAKED = {"parse": 5000, "make_name": 301, "copy_name": 6, "outer": 705, "middle": 705, "tidy": 0}


def check(source, function):
    arguments = ["--json", "--max-leaked", 0, "--function", function, source]
    return json.loads(support.tracereader("check", *arguments, status=None).stdout)


def assert_leaks(source, expected):
    for function, size in expected.items():
        answer = check(source, function)
        found = answer["limits"]["leaked"]["largest"], answer["complete"], answer["passed"]
        assert (function, *found) == (function, size, True, size == 0)


def assert_in_doubt(source, function):
    answer = check(source, function)
    assert not answer["complete"]
    assert not answer["passed"]
    (failure,) = answer["limits"]["leaked"]["failures"]
    assert "tail call" in failure["note"]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", []),
        ("gcc", ["-g0"]),
        ("gcc", ["-fno-plt"]),
        ("gcc", ["-fno-pie", "-no-pie"]),
        ("gcc", ["-fcf-protection", "-Wl,-z,ibtplt"]),
        ("clang", []),
    ],
)
def test_a_direct_call_tells_what_was_entered(program, trace, compiler, flags):
    run = trace(program(SOURCE, "-O2", *flags, compiler=compiler))
    assert_leaks(run.folder, LEAKED)


def test_each_processors_code_is_read(machine):
    subject = machine.program(SOURCE, "-O2")
    assert_leaks(machine.trace(subject).folder, {"parse": 5000, "copy_name": 6, "middle": 705})
    assert_in_doubt(machine.trace(subject, "pointers").folder, "callback")


def test_a_saved_trace_is_judged_by_its_binaries(program, tmp_path):
    support.tracereader("record", "-o", tmp_path / "t.trace", "--", program(SOURCE, "-O2"))
    assert_leaks(tmp_path / "t.trace", LEAKED)


def test_a_jump_may_belong_to_an_inlined_function(program, trace):
    assert_leaks(trace(program(SOURCE, "-O2")).folder, {"inlined": 804, "host": 804})


@pytest.mark.skipif(not skips.IS_X86_64, reason="only for x86-64")
def test_a_function_that_no_pointer_leads_to_leaves_such_calls_certain(program, trace):
    assert_leaks(trace(program(SOURCE, "-O2"), "pointers").folder, {**LEAKED, "dispatch": 2006})


@pytest.mark.parametrize("function", ["sometimes", "callback"])
def test_a_way_that_is_not_certain_does_not_pass(program, trace, function):
    assert_in_doubt(trace(program(SOURCE, "-O2"), "pointers").folder, function)


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]])
def test_a_pointer_may_lead_to_a_jump_to_the_allocator(program, trace, flags):
    assert_in_doubt(trace(program(SOURCE, "-O2", *flags), "pointers").folder, "make_tag")


def test_the_advised_flag_removes_the_doubt(program, trace):
    run = trace(program(SOURCE, "-O2", "-fno-optimize-sibling-calls"), "pointers")
    assert_leaks(run.folder, {**LEAKED, "sometimes": 905, "callback": 3012})
