"""Other allocators, their own entry points, and --allocator."""

import pytest
import support
from attach_support import OBEDIENT, marked, needs_patching
from support import BUILD, LIBTRACE, MARKED, assert_whole

SOURCE = "own_entry_points.c"
ALLOCATORS = {
    "jemalloc": ("-ljemalloc", "libjemalloc.so.2", "mallocx"),
    "mimalloc": ("-lmimalloc", "libmimalloc.so", "mi_malloc"),
    "tcmalloc": ("-l:libtcmalloc_minimal.so.4", "libtcmalloc_minimal.so.4", "tc_malloc"),
}


@pytest.fixture(params=ALLOCATORS)
def allocator(request):
    support.require_linkable(ALLOCATORS[request.param][0])
    return request.param


@pytest.fixture
def linked(allocator, program):
    return program(SOURCE, f"-D{allocator.upper()}", ALLOCATORS[allocator][0])


def companion(allocator):
    return BUILD / f"libtrace-{allocator}.so"


def record(tmp_path, *arguments, **options):
    file = tmp_path / "run.trace"
    return file, support.tracereader("record", "-qo", file, *arguments, **options)


def assert_each_marked_block_once(trace):
    assert_whole(support.stats(trace))
    assert marked(trace) == (12, 12, 0)


@pytest.mark.parametrize("flags", [[], ["--latency"]])
def test_record_adds_the_companion(allocator, linked, tmp_path, flags):
    file, _ = record(tmp_path, *flags, "--", linked)
    assert_each_marked_block_once(file)
    first = support.dump("--stacks", *MARKED, file)
    first = next(event for event in first if event["event"] == "alloc")
    assert (first["call"], first["stack"][0]["function"]) == (allocator, "use_own_functions")
    assert support.stats(file)["peak_mapped_bytes"] == 0


def test_counters_agree_with_events(allocator, linked, trace):
    preload = {"LD_PRELOAD": f"{LIBTRACE}:{companion(allocator)}"}
    full = trace(linked, env=preload).stats()
    counted = trace(linked, env=preload | {"LIBTRACE_MODE": "counters"}).stats()
    for key in ("allocations", "frees", "bytes_allocated"):
        assert counted[key] == full[key]


def test_allocator_that_does_not_serve_malloc(program, tmp_path):
    support.require_linkable("-lmimalloc")
    source = tmp_path / "beside.c"
    source.write_text(
        "#include <mimalloc.h>\n"
        "int main(void) { for (int i = 0; i < 12; i++) mi_free(mi_calloc(1, 7744)); }\n"
    )
    file, _ = record(tmp_path, "--", program(source, "-Wl,--no-as-needed", "-lc", "-lmimalloc"))
    assert_each_marked_block_once(file)


def test_bare_preload_names_the_companion(allocator, linked, trace):
    traced = trace(linked)
    result = support.tracereader("stats", traced.folder)
    assert f"libtrace-{allocator}.so" in result.stdout + result.stderr
    assert not traced.stats()["complete"]
    assert support.tracereader("check", "--max-leaked", "1G", traced.folder, status=None).returncode


def test_preloaded_after_the_tracer(allocator, program, trace):
    preload = {"LD_PRELOAD": f"{LIBTRACE}:{ALLOCATORS[allocator][1]}"}
    run = trace(program(OBEDIENT), input="every\n", env=preload)
    assert_whole(run.stats())
    assert marked(run.folder) == (9, 8, 1)


def test_no_companion_is_named_where_none_is_needed(allocator, trace):
    run = trace("ls", env={"LD_PRELOAD": f"{LIBTRACE}:{ALLOCATORS[allocator][1]}"})
    result = support.tracereader("stats", run.folder)
    assert "LD_PRELOAD" not in result.stdout + result.stderr


def test_companions_hide_without_their_allocators(program, trace):
    preload = ":".join(map(str, [LIBTRACE, *map(companion, ALLOCATORS)]))
    run = trace(program(SOURCE), env={"LD_PRELOAD": preload})
    assert run.result.stdout == ""
    assert_each_marked_block_once(run.folder)


def test_companion_alone_only_forwards(allocator, linked):
    support.run(linked, env={"LD_PRELOAD": companion(allocator)})


def test_allocator_by_name(allocator, program, tmp_path):
    file, result = record(tmp_path, "--allocator", allocator, "--", program(SOURCE))
    assert result.stdout.split() == [ALLOCATORS[allocator][2]]
    assert_each_marked_block_once(file)


def test_allocator_by_path(program, tmp_path):
    library = tmp_path / "my allocator.so"
    library.write_bytes(program("wrapping_allocator.c", "-O2", "-shared", "-fPIC").read_bytes())
    arguments = ["--allocator", library.name, "--", program(SOURCE)]
    file, _ = record(tmp_path, *arguments, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert_each_marked_block_once(file)
    assert "allocator.so" in support.tracereader("dump", file).stdout


@pytest.mark.parametrize(
    ("name", "cause"), [("hoard", "or a readable file"), (__file__, "not a shared library")]
)
def test_bad_allocator_is_refused(tmp_path, name, cause):
    file, result = record(tmp_path, "--allocator", name, "--", "echo", "ran", status=2)
    assert cause in result.stderr
    assert not result.stdout and not file.exists()


def test_debugging_allocator_stays_in_charge(program, trace, tmp_path):
    support.require_linkable("-lc_malloc_debug")
    source = tmp_path / "overrun.c"
    # The check steps back by a wrong byte's value, and its mark, which varies, may be 0.
    source.write_text(
        "#include <stdlib.h>\n"
        "int main(void) { char *p = malloc(5); p[4] = -1; p[5] ^= 1; free(p); }\n"
    )
    debug = {"LD_PRELOAD": f"{LIBTRACE}:libc_malloc_debug.so.0", "MALLOC_CHECK_": 3}
    trace(program(source, "-w"), env=debug, status=-6)


LOSING_NEW = """char *volatile sink;
extern "C" void work() {
#ifdef FAILING
    try { sink = new char[1UL << 60]; } catch (...) {}
#endif
    for (int i = 0; i < 12; i++) { delete new char; sink = new char[7744]; }
    sink = nullptr;
}
"""


def assert_loses_marked_blocks(count, *command):
    figures = support.stats(*MARKED, *command)
    assert_whole(figures)
    assert (figures["allocations"], figures["unreachable_blocks"]) == (count, count)


@needs_patching
def test_operators_of_a_plugins_allocator(program, tmp_path):
    sources = {"plugin.cpp": LOSING_NEW}
    sources["host.c"] = (
        "#include <dlfcn.h>\n"
        'int main(int n, char **a) { ((void (*)(void))dlsym(dlopen(a[1], 2), "work"))(); }\n'
    )
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    # jemalloc has too much thread-local storage to be loaded late.
    # And mimalloc's new aborts where it should throw.
    for name, failing in ("mimalloc", "-UFAILING"), ("tcmalloc", "-DFAILING"):
        support.require_linkable(ALLOCATORS[name][0])
        flags = [failing, "-shared", "-fPIC", "-Wl,--no-as-needed", ALLOCATORS[name][0]]
        plugin = program(tmp_path / "plugin.cpp", *flags, name=f"libwith{name}.so")
        assert_loses_marked_blocks(12, "--", program(tmp_path / "host.c"), plugin)


@pytest.mark.parametrize("first", ["-lc", "-ljemalloc"])
def test_a_second_allocator(program, tmp_path, first):
    second = ALLOCATORS["tcmalloc"][0]
    support.require_linkable(first, second)
    source = tmp_path / "second.cpp"
    source.write_text(LOSING_NEW + "int main() { work(); }\n")
    binary = program(source, "-Wl,--no-as-needed", first, second)
    assert_loses_marked_blocks(12, "--", binary)
    figures = support.stats("--", binary)
    assert (figures["unreachable_blocks"], figures["peak_mapped_bytes"]) == (12, 0)


def test_a_library_that_only_wraps_malloc_is_the_programs(program):
    library = program("shim/working_wrapper.c", "-shared", "-fPIC", name="libwrapping.so")
    binary = program("shim/working_wrapper.c", "-DPROGRAM", library)
    assert_loses_marked_blocks(1, "--", binary)
    assert support.stats("--", binary)["peak_mapped_bytes"] == 1 << 20
