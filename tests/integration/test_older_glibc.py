"""This build's libtrace.so in programs that are built for, and run on, an older C library."""

import platform
import re
from pathlib import Path

import pytest
import test_cases
from attach_support import (
    OBEDIENT,
    attach,
    changed_code,
    detach,
    first_marked_stack,
    marked,
    obedient,
)
from ring_support import of_kind
from support import INTEROP_TOOLS, MARKED, PROGRAMS, assert_whole, run, stats

pytestmark = [pytest.mark.interop, pytest.mark.skipif(not INTEROP_TOOLS, reason="needs sysroots")]

# conda-forge's sysroots are installed for x86-64 only.
VERSIONS = ["2.28", "2.34"] if platform.machine() == "x86_64" else []

# These link libraries of this system's, which need its glibc. The last two may lock less memory
# than the libraries of 2.28 take by themselves.
LEFT_OUT = "(je|mi|tc|tbb)malloc|libcxx|static_runtime|locked_memory|memory_locks"
CASES = [case for case in test_cases.all_cases() if not re.search(LEFT_OUT, case.id)]


def sysroot_of(version):
    return Path(INTEROP_TOOLS, f"glibc-{version}/x86_64-conda-linux-gnu/sysroot")


def program_for(version, program):
    """Like the fixture `program`. The C++ runtime is conda-forge's too, as ours needs our glibc."""
    root = sysroot_of(version)
    tools = root.parents[1]
    options = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{tools}/lib", f"-L{root}/usr/lib64"]
    options += [f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"]
    # Unlike DT_RUNPATH, DT_RPATH also holds for what the libraries load.
    options += [f"-Wl,--disable-new-dtags,-rpath,{root}/lib64:{tools}/lib"]
    options += ["-Wl,--as-needed", "-ldl", "-lutil", "-lrt", "-include", PROGRAMS / "older_glibc.h"]
    return lambda source, *flags, **named: program(source, *flags, *options, **named)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("case", CASES)
def test_case(case, version, program, trace, tmp_path, monkeypatch):
    monkeypatch.setenv("GCONV_PATH", str(sysroot_of(version) / "usr/lib64/gconv"))
    test_cases.test_case(case, program_for(version, program), trace, {}, tmp_path)


@pytest.mark.parametrize("version", VERSIONS)
def test_threads_that_a_plugin_brings(version, program, trace):
    build = program_for(version, program)
    command = build("late_threads.c"), build("late_threads.c", "-DPLUGIN", "-shared", "-fPIC")
    assert "libpthread" not in run("readelf", "-d", command[0]).stdout
    traced = trace(*command)
    assert (traced.result.stdout, traced.result.stderr) == (run(*command).stdout, "")
    assert_whole(traced.stats())
    assert len(of_kind(traced.dump(), "thread_exit")) == 200
    blocks = traced.dump("--stacks", "--thread=late", *MARKED)
    stacks = [[frame["function"] for frame in each["stack"]] for each in of_kind(blocks, "alloc")]
    assert [stack[:2] for stack in stacks] == [["work", "start_thread"]] * 200


@pytest.mark.parametrize("version", VERSIONS)
def test_a_warning_names_its_cause(version, program, trace):
    binary = program_for(version, program)("own_entry_points.c")
    assert "Not a directory" in trace(binary, env={"LIBTRACE_DIR": "/dev/null/rings"}).result.stderr


@pytest.mark.parametrize("version", VERSIONS)
def test_attach(version, program):
    with obedient(program_for(version, program)(OBEDIENT)) as running:
        for _ in range(2):
            attach(running.pid)
            for command in "leak", "every", "thread", "child":
                running.tell(command)
            assert marked("-p", running.pid) == (11, 9, 1)
            assert first_marked_stack("-p", running.pid)[:2] == ["mark", "leak"]
            assert stats("-p", running.pid)["inherited_frees"] == 0
            detach(running.pid)
            assert changed_code(running.pid) == set()
