"""Calls to what a program finds with dlsym are recorded, or make the trace incomplete."""

import platform

import pytest
import support
from attach_support import first_marked_stack, marked, needs_patching
from support import BUILD, LIBTRACE, assert_whole, tracereader

FAMILIES = {
    "jemalloc": ("libjemalloc.so.2", "mallocx"),
    "mimalloc": ("libmimalloc.so", "mi_malloc"),
    "tcmalloc": ("libtcmalloc_minimal.so.4", "tc_malloc"),
}


@pytest.fixture
def look_up(program, trace):
    def run(*arguments, preload=(), **environment):
        environment["LD_PRELOAD"] = ":".join(map(str, [LIBTRACE, *preload]))
        return trace(program("shim/looking_up.c"), *arguments, env=environment)

    return run


@pytest.fixture(params=FAMILIES)
def family(request):
    support.require_linkable(f"-l:{FAMILIES[request.param][0]}")
    return request.param


def wrapper(program, name, *flags):
    return program("shim/forwarding_wrapper.c", "-O2", "-shared", "-fPIC", *flags, name=name)


def assert_traced(traced):
    assert_whole(traced.stats())
    assert marked(traced.folder) == (2, 1, 1)
    assert first_marked_stack(traced.folder)[0] == "main"


def assert_incomplete(traced, reason):
    assert not traced.stats()["complete"]
    verdict = tracereader("check", "--max-leaked", "1G", traced.folder, status=None)
    assert verdict.returncode
    assert reason in " ".join((verdict.stdout + verdict.stderr).split())


@needs_patching
@pytest.mark.parametrize(
    "preload, library",
    [
        ([], "libc.so.6"),
        (["libjemalloc.so.2"], "libc.so.6"),
        (["libjemalloc.so.2"], "libjemalloc.so.2"),
    ],
)
def test_malloc_of_an_initial_library(look_up, preload, library):
    assert_traced(look_up(library, "malloc", preload=preload))


@needs_patching
def test_malloc_by_version(look_up):
    assert_traced(look_up("-", "malloc", "GLIBC_2.2.5"))


@needs_patching
@pytest.mark.parametrize("wrappers", [["both"], ["free"], ["both", "again"], ["free", "both"]])
def test_malloc_behind_wrappers(look_up, program, wrappers):
    flags = {"both": [], "again": ["-O0"], "free": ["-DONLY_FREE"]}
    preload = [wrapper(program, f"lib{each}.so", *flags[each]) for each in wrappers]
    assert_traced(look_up("libc.so.6", "malloc", preload=preload))
    # What passes through the wrappers counts once, as it does without them.
    for mode in ("full", "counters"):
        plain, wrapped = (
            look_up("-", "free", preload=each, ONLY_PROBE="1", LIBTRACE_MODE=mode).stats()
            for each in ([], preload)
        )
        assert wrapped["complete"]
        assert (wrapped["allocations"], wrapped["frees"]) == (plain["allocations"], plain["frees"])


def test_malloc_of_a_later_library(look_up, program):
    library = program("wrapping_allocator.c", "-shared", "-fPIC", name="liblate.so")
    assert_incomplete(look_up(library, "malloc"), "calls liblate.so directly")
    assert_whole(look_up(library, "malloc", ONLY_PROBE="1").stats())


def test_own_function_of_an_unknown_allocator(look_up, program, trace, tmp_path):
    library = program("wrapping_allocator.c", "-shared", "-fPIC", name="libunknown.so")
    assert_incomplete(look_up("-", "own_malloc", preload=[library]), "calls libunknown.so directly")
    assert_whole(look_up("-", "own_malloc", preload=[library], ONLY_PROBE="1").stats())
    source = tmp_path / "importing.c"
    source.write_text("void *own_malloc(long); int main(void) { return !own_malloc(1); }\n")
    linked = program(source, "-Wl,--no-as-needed", library)
    assert_incomplete(trace(linked), "calls libunknown.so directly")


@pytest.mark.parametrize("asks_library", [False, True])
def test_own_function_without_the_companion(look_up, family, asks_library):
    library, function = FAMILIES[family]
    traced = look_up(library if asks_library else "-", function, preload=[library])
    assert_incomplete(traced, f"add libtrace-{family}.so")


@pytest.mark.parametrize("mode", ["full", "sampled", "counters"])
def test_a_probe_leaves_the_trace_complete(look_up, family, mode):
    library, function = FAMILIES[family]
    traced = look_up("-", function, preload=[library], ONLY_PROBE="1", LIBTRACE_MODE=mode)
    assert traced.stats()["complete"]


@pytest.mark.parametrize("asks_library", [False, True])
def test_own_function_with_the_companions(look_up, family, asks_library):
    library, function = FAMILIES[family]
    companions = [BUILD / f"libtrace-{each}.so" for each in FAMILIES]
    traced = look_up(library if asks_library else "-", function, preload=[*companions, library])
    assert_whole(traced.stats())
    assert marked(traced.folder) == (1, 0, 1)
    assert first_marked_stack(traced.folder)[0] == "main"


def test_an_allocator_that_is_loaded_by_name(look_up):
    support.require_linkable("-lmimalloc")
    assert_incomplete(look_up("libmimalloc.so", "mi_malloc"), "mimalloc's own functions")


def test_an_allocator_that_a_plugin_needs(look_up, program):
    support.require_linkable("-lmimalloc")
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-lmimalloc"]
    plugin = program("attach/plugin.c", *flags, name="libneeding.so")
    assert_incomplete(look_up(plugin, "mi_malloc"), "mimalloc's own functions")
    assert_whole(look_up(plugin, "mi_malloc", ONLY_PROBE="1").stats())


def test_malloc_behind_a_wrapper_on_each_machine(machine):
    """Without stubs, as on aarch64, the call cannot be recorded."""
    flags = ["-O2", "-shared", "-fPIC"]
    library = machine.program("shim/forwarding_wrapper.c", *flags, name="libwrapper.so")
    binary = machine.program("shim/looking_up.c", "-Wl,--no-as-needed", library)
    probed = machine.trace(binary, "libc.so.6", "malloc", env={"ONLY_PROBE": "1"})
    assert_whole(probed.stats())
    assert marked(probed.folder) == (1, 1, 0)
    called = machine.trace(binary, "libc.so.6", "malloc")
    if machine.is_emulated or platform.machine() != "x86_64":
        assert_incomplete(called, "calls libc.so.6 directly")
    else:
        assert_traced(called)
