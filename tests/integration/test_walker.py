"""The stack walker alone: against libgcc on odd stacks, and against libunwind on real programs."""

import platform
import re

import pytest
from support import BUILD, TOP, require, run

TESTS = TOP / "tests/walker"
WALKER = TOP / "preload/walker"
NATIVE = platform.machine()

pytestmark = pytest.mark.skipif(
    "#define WALKER_HAS_PORT" not in (BUILD / "config.h").read_text(),
    reason="the walker has no port to this system",
)

CASES = [
    name
    for path in sorted(TESTS.glob("*_cases.c"))
    for name in re.findall(r'\{"(\w+)", \w+\}', path.read_text())
]

# Name: architecture, compiler, flags for the test's own frames.
BUILDS = {
    "optimised": (NATIVE, "gcc", ["-O2"]),
    "frame-pointers": (NATIVE, "gcc", ["-O2", "-fno-omit-frame-pointer", "-no-pie"]),
    "unoptimised": (NATIVE, "gcc", ["-O0"]),
    "clang": (NATIVE, "clang", ["-O2"]),
    "aarch64": ("aarch64", "aarch64-linux-gnu-gcc", ["-O2", "-fomit-frame-pointer"]),
    "aarch64-signed": ("aarch64", "aarch64-linux-gnu-gcc", ["-O2", "-mbranch-protection=standard"]),
}
QEMU = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]


def walker_for(architecture, compile_with, folder):
    """The build tree's libraries, or for another architecture an object made from the sources."""
    if architecture == NATIVE:
        return [BUILD / "tests/libwalker-checked.a", BUILD / "libringbuf.a"]
    sources = [
        *WALKER.glob("*.c"),
        *WALKER.glob("dwarf/*.c"),
        WALKER / f"ports/{architecture}_signals.c",
    ]
    compile_with("-r", "-fno-builtin", *sources, TOP / "ringbuf/system/syscall.c", "-o", "walker.o")
    return [folder / "walker.o"]


def build_stacks(name, folder):
    architecture, compiler, flags = BUILDS[name]
    emulator = [] if architecture == NATIVE else QEMU
    require(compiler, *emulator[:1])

    def compile_with(*arguments):
        common = [compiler, "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{TOP}"]
        run(*common, *flags, *arguments, cwd=folder)

    sources = [TESTS / file for file in ("stacks.c", "probe.c", "host.c", "odd_code.S")]
    sources += [*TESTS.glob("*_cases.c"), *walker_for(architecture, compile_with, folder)]
    compile_with(*sources, "-pthread", "-Wl,-z,now", "-o", "stacks")
    for plugin, frame in ("first.so", 200), ("second.so", 400):
        flags = [flag for flag in flags if flag != "-no-pie"]
        options = ["-shared", "-fPIC", "-Wl,-z,lazy", f"-DFRAME={frame}"]
        compile_with(*options, TESTS / "plugin.c", "-o", plugin)
    return [*emulator, "./stacks"]


def failures(command, folder, cases, *arguments):
    results = {case: run(*command, case, *arguments, cwd=folder, status=None) for case in cases}
    return "".join(
        f"{case}: status {result.returncode}\n{result.stderr[-1500:]}"
        for case, result in results.items()
        if result.returncode != 0 or int(result.stdout) == 0
    )


@pytest.mark.parametrize("build", BUILDS)
def test_odd_stacks(build, tmp_path):
    assert "random_paths" in CASES
    # Emulation is slow, so signed return addresses get only the cases that read them differently.
    signed_cases = ["same_sp_other_fp", "general_rules", "signals_at_any_instruction", "stack_use"]
    cases = signed_cases if build == "aarch64-signed" else CASES
    problems = failures(build_stacks(build, tmp_path), tmp_path, cases)
    assert not problems, problems


def test_libunwind_gives_the_same_ids(tmp_path):
    cases = ["random_paths", "depth_limits", "signals", "fibers", "lazy_binding", "ids_are_stable"]
    problems = failures(build_stacks("optimised", tmp_path), tmp_path, cases, "libunwind")
    assert not problems, problems


def test_walker_calls_nothing_that_allocates_or_locks():
    def symbols(option):
        return set(run("nm", "-j", option, BUILD / "libwalker.a").stdout.split())

    imports = {
        name for name in symbols("-u") - symbols("--defined-only") if not name.startswith("_")
    }
    assert imports == {
        *("walker_host_frame_id", "walker_host_stack_id", "walker_host_memory", "raw_syscall"),
        *("getauxval", "pthread_self"),
        *("walker_host_find_object", "walker_host_keeps_frame_pointers"),
    }


def test_stacks_equal_libunwinds_on_real_programs():
    require("sqlite3", "jq", "clang++")
    result = run(TESTS / "compare-with-libunwind", BUILD / "tests/walker/oracle.so", "quick")
    assert len(re.findall(r"compared=\d{4,} mismatches=0 ", result.stdout)) == 6
