"""--function finds a function that a tail call took off the stack, or says that it cannot."""

import json
import os
import shutil
import subprocess

import pytest
import skips
import support

SOURCE = "report/tail_calls.c"
HOSTS = "report/tail_hosts.c"
LEAKED = {"parse": 5000, "make_name": 301, "copy_name": 6, "outer": 705, "middle": 705, "tidy": 0}


def check(source, function):
    arguments = ["--json", "--max-leaked", 0, "--function", function, source]
    return json.loads(support.tracereader("check", *arguments, status=None).stdout)


def assert_leaks(source, expected):
    for function, size in expected.items():
        answer = check(source, function)
        found = answer["limits"]["leaked"]["largest"], answer["complete"], answer["passed"]
        assert (function, *found) == (function, size, True, size == 0)


def assert_in_doubt(source, function, reason="tail call"):
    answer = check(source, function)
    assert not answer["complete"]
    assert not answer["passed"]
    (failure,) = answer["limits"]["leaked"]["failures"]
    assert reason in failure["note"]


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


@pytest.fixture(params=["ring", "recorded", "saved twice"])
def source_of(request, trace, tmp_path):
    """Runs a copy of a program. For a .trace, that copy and any library are then deleted."""

    def run(subject, *arguments, library=None):
        copies = [shutil.copy(each, tmp_path) for each in (subject, library) if each]
        command, file = [copies[0], *arguments, *copies[1:]], tmp_path / "t.trace"
        if request.param == "ring":
            return trace(*command).folder
        if request.param == "recorded":
            support.tracereader("record", "-o", file, "--", *command)
        else:
            support.tracereader("save", "-o", file, trace(*command).folder)
        for copy in copies:
            os.remove(copy)
        if request.param == "saved twice":
            support.tracereader("save", "-o", file, file)
        return file

    return run


def test_a_trace_needs_no_binary(program, source_of):
    source = source_of(program(SOURCE, "-O2"), "pointers")
    assert_leaks(source, {**LEAKED, "inlined": 804, "dispatch": 2006} if skips.IS_X86_64 else {})
    for function in "sometimes", "callback", "make_tag":
        assert_in_doubt(source, function)


def test_a_debug_file_names_the_jumps_of_a_stripped_program(program, tmp_path):
    subject, file = program(SOURCE, "-O2"), tmp_path / "t.trace"
    (tmp_path / "debug").mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", subject, tmp_path / "debug/d"], check=True)
    subprocess.run(["strip", "-o", tmp_path / "stripped", subject], check=True)
    support.tracereader("record", "-o", file, "--", tmp_path / "stripped")
    os.remove(tmp_path / "stripped")
    support.tracereader("save", "-o", file, "--debug-dir", tmp_path / "debug", file)
    assert_leaks(file, {**LEAKED, "inlined": 804})


def test_code_that_a_trace_lacks_leaves_a_lower_bound(program, tmp_path):
    copy, file = shutil.copy(program(SOURCE, "-O2", "-DHUGE"), tmp_path), tmp_path / "t.trace"
    support.tracereader("record", "-o", file, "--", copy)
    assert_leaks(file, {"tidy": 0})
    os.remove(copy)
    assert_in_doubt(file, "tidy", "is gone")
    answer = json.loads(support.tracereader("stats", "--json", "--function=parse", file).stdout)
    assert (answer["bytes_allocated"], answer["complete"]) == (5008, False)


@pytest.mark.parametrize(("way", "function"), [("inlined", "inlined"), ("walked", "walker")])
def test_a_pointer_may_hide_more_than_its_target(program, source_of, way, function):
    assert_in_doubt(source_of(program(HOSTS, "-O2", "-pthread"), way), function)


def test_a_distributions_library_may_jump_back_through_a_pointer(program, source_of):
    assert_in_doubt(source_of(program("report/tail_virtual.cpp", "-O2", "-fno-inline")), "drain")


@pytest.mark.parametrize("allocator", [[], ["-Wl,--no-as-needed", "-lmimalloc"]])
def test_a_pointer_may_lead_to_any_allocators_strdup(program, trace, allocator):
    support.require_linkable("-lmimalloc")
    subject = program(HOSTS, "-O2", "-pthread", *allocator)
    assert_in_doubt(trace(subject, "copied").folder, "copy")


def test_a_callback_that_ends_in_libc_passes(program, source_of):
    assert_leaks(source_of(program(HOSTS, "-O2", "-pthread"), "clean"), {"tidy": 0, "flush": 0})


def test_a_function_without_a_symbol_may_be_the_one(program, source_of):
    library = program("report/tail_library.c", "-O2", "-shared", "-fPIC", "-s")
    source = source_of(program(HOSTS, "-O2", "-pthread"), "library", library=library)
    assert_in_doubt(source, "tidy*", "no symbols")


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
