"""Allocators that no preload reaches: in the executable, in pools, and in other namespaces."""

import re
import shutil

import pytest
import support
from attach_support import (
    OBEDIENT,
    STATIC_JEMALLOC,
    attach,
    first_marked_stack,
    marked,
    needs_patching,
    obedient,
)
from recording_support import started
from support import LIBTRACE, PROGRAMS, assert_whole, stats, tracereader

pytestmark = needs_patching
COMMANDS = "every\nleak\nthread\nchild\n"
POOL = "memory::Pool::take:2,memory::Pool::give:2"


@pytest.fixture
def record(tmp_path):
    def run(*arguments, name="run.trace", **options):
        result = tracereader("record", "-qo", tmp_path / name, *arguments, **options)
        return tmp_path / name, result

    return run


@pytest.fixture(scope="module")
def static_jemalloc(program):
    support.require_linkable(*STATIC_JEMALLOC)
    return program(OBEDIENT, "-DJEMALLOC", "-Wl,--no-as-needed", *STATIC_JEMALLOC)


def words_of(source):
    return " ".join(tracereader("stats", source).stdout.split())


def renamed(executable, tmp_path, prefix, names):
    """As if it had been built with that prefix. Its C library goes on calling the same code."""
    copy = tmp_path / "renamed"
    changes = [f"--redefine-sym={name}={prefix}{name}" for name in names.split()]
    support.run("objcopy", *changes, executable, copy)
    return copy


def test_static_jemalloc_counts_as_its_dynamic_twin(program, static_jemalloc, record):
    twin = program(OBEDIENT, "-DJEMALLOC", "-ljemalloc")
    files = [
        record("--", each, name=f"{number}.trace", input=COMMANDS)[0]
        for number, each in enumerate([static_jemalloc, twin])
    ]
    patched, preloaded = map(stats, files)
    assert_whole(patched)
    for key in "allocations", "frees", "live_blocks", "peak_mapped_bytes":
        assert patched[key] == preloaded[key]
    assert marked(files[0]) == marked(files[1]) == (12, 9, 3)
    assert first_marked_stack(files[0])[:2] == ["mark", "main"]


def test_static_tcmalloc_counts_each_block_once(program, record):
    libraries = "-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"
    support.require_linkable(*libraries)
    file, _ = record("--", program(OBEDIENT, "-DTCMALLOC", *libraries), input=COMMANDS)
    assert_whole(stats(file))
    assert marked(file) == (12, 9, 3)


def test_a_destroyed_heap_of_a_patched_mimalloc_is_freed(program):
    support.require_linkable("-lmimalloc")
    with obedient(program(OBEDIENT, "-DMIMALLOC", "-lmimalloc")) as running:
        attach(running.pid)
        running.tell("heap")
        assert marked("-p", running.pid) == (2, 2, 0)
        assert_whole(stats("-p", running.pid))


def test_lost_blocks_of_static_jemalloc(static_jemalloc, record):
    file, _ = record("--", static_jemalloc, input="leak\nleak\nleak\nevery\n")
    assert stats(file)["unreachable_blocks"] == 2


def test_a_descendant_is_patched_too(static_jemalloc, record):
    file, _ = record("--", "sh", "-c", '"$0" && exec "$0"', static_jemalloc, input="leak\n")
    assert_whole(stats(file))
    assert marked(file) == (3, 0, 3)


def test_stripped_executable_with_a_debug_file(static_jemalloc, record, tmp_path):
    copy = renamed(static_jemalloc, tmp_path, "je_", "mallocx sdallocx")
    support.run("objcopy", "--only-keep-debug", copy, "symbols", cwd=tmp_path)
    support.run("objcopy", "--strip-all", "--add-gnu-debuglink=symbols", copy, cwd=tmp_path)
    assert marked(record("--", copy, input="every\n")[0]) == (9, 8, 1)


def prefixed_archive(tmp_path, prefix):
    """A jemalloc that serves only its own functions, beside the C library's malloc."""
    support.require_linkable(*STATIC_JEMALLOC)
    archive = support.run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
    symbols = support.run("nm", "--defined-only", "--extern-only", archive).stdout
    names = " ".join(sorted(set(re.findall(r" [TWDV] (?!je_|_Z|DW\.)(\w+)$", symbols, re.M))))
    return renamed(archive, tmp_path, prefix, names)


@pytest.fixture(params=["je_", "_rjem_"])
def prefixed_jemalloc(request, program, tmp_path):
    archive = prefixed_archive(tmp_path, request.param)
    return program(OBEDIENT, "-DJEMALLOC", f"-DPREFIX={request.param}", "-xnone", archive, "-lm")


def test_prefixed_jemalloc(prefixed_jemalloc, record, trace):
    file, _ = record("--", prefixed_jemalloc, input="every\n")
    assert_whole(stats(file))
    assert marked(file) == (9, 8, 1)
    bare = trace(prefixed_jemalloc, input="every\n")
    assert not bare.stats()["complete"]
    assert "tracereader record -- PROGRAM" in words_of(bare.folder)


def test_a_stripped_allocator_is_noticed(prefixed_jemalloc, record, trace, tmp_path):
    stripped = tmp_path / "stripped"
    support.run("strip", "-o", stripped, prefixed_jemalloc)
    file, result = record("--", stripped, input="leak\n")
    assert "it has jemalloc, whose functions are stripped" in " ".join(result.stderr.split())
    tracereader("check", "--max-leaked", 0, file, status=1)
    assert not stats(file)["complete"]
    assert not trace(stripped, input="leak\n").stats()["complete"]
    with obedient(stripped) as running:
        assert "it has jemalloc" in attach(running.pid, status=2).stderr


@pytest.fixture(params=["hidden", "exported"])
def with_private_heap(request, program, tmp_path):
    archive = prefixed_archive(tmp_path, "je_")
    flags = ("-DALLOCATE=je_mallocx", "-Wl,--exclude-libs,ALL", "-xnone", archive)
    if request.param == "exported":
        flags = ("-DALLOCATE=mallocx", "-l:libjemalloc_pic.a", "-lstdc++")
    source = "shim/private_heap.c"
    return program(
        source, program(source, "-shared", "-fPIC", "-s", *flags, "-lm", name="libprivate.so")
    )


def assert_names_the_library(source):
    figures = stats(source)
    assert not any(each["complete"] for each in (figures, *figures["processes"]))
    assert words_of(source).count("libprivate.so has an allocator of its own") == 1
    for selection in [], *(["--process", each["pid"]] for each in figures["processes"]):
        result = tracereader("check", "--max-peak=1G", *selection, source, status=1)
        assert "suppress leak:libprivate.so" in result.stdout


def test_a_librarys_own_allocator_is_noticed(with_private_heap, record, trace, tmp_path):
    (tmp_path / "rules").write_text("leak:libprivate.so\n")
    bare = trace(with_private_heap, input="").folder
    for source in bare, record("--", with_private_heap, input="")[0]:
        assert_names_the_library(source)
        assert marked(source) == (2, 2, 0)
        tracereader("check", "--max-peak=1G", "--suppressions", tmp_path / "rules", source)
        tracereader("check", "--max-rss=1G", source)
    assert_names_the_library(
        trace(with_private_heap, input="", env={"LIBTRACE_MODE": "counters"}).folder
    )


def test_a_librarys_own_allocator_is_noticed_by_attach(with_private_heap, trace_folder):
    with started(with_private_heap) as process:
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.readline() == "\n"
        attach(process.pid)
        assert_names_the_library(trace_folder)


def test_a_library_that_is_gone_may_have_had_an_allocator(with_private_heap, trace, tmp_path):
    library = re.search(r"/\S+/libprivate.so", support.run("ldd", with_private_heap).stdout)[0]
    copy = shutil.copy(library, tmp_path / "libgone.so")
    folder = trace("/bin/true", env={"LD_PRELOAD": f"{LIBTRACE}:{copy}"}).folder
    copy.unlink()
    assert not stats(folder)["complete"]


def test_the_reader_is_not_taken_for_an_allocator(record):
    assert_whole(stats(record("--", support.TRACEREADER, "--version")[0]))


def test_bare_preload_says_what_works(static_jemalloc, trace):
    traced = trace(static_jemalloc, input="")
    assert not traced.stats()["complete"]
    assert "tracereader record -- PROGRAM" in words_of(traced.folder)


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"], ["-fcf-protection"]])
def test_malloc_of_the_programs_own(program, record, flags):
    executable = program("attach/awkward.c", "-O2", "-DOWN_MALLOC", *flags)
    file, result = record("--", executable, "in_handler", input="")
    assert result.stdout.endswith("intact\n")
    assert_whole(stats(file))
    assert marked(file) == (1, 1, 0)


@pytest.mark.parametrize(("flags", "calls"), [([], (3, 2, 1)), (["-DGOOGLE"], (4, 3, 1))])
def test_operators_that_do_not_lead_to_malloc(program, record, flags, calls):
    file, _ = record("--", program("attach/own_operators.cpp", "-O2", *flags))
    assert_whole(stats(file))
    assert marked(file) == calls


@pytest.mark.parametrize("way", ["take", "give"])
@pytest.mark.parametrize("mode", ["full", "heap"])
def test_blocks_that_come_or_go_by_an_unknown_function(program, record, mode, way):
    file, _ = record("--mode", mode, "--", program("attach/own_operators.cpp", "-O2"), way)
    figures = stats(file)
    assert (figures["complete"], figures["unreachable_bytes"]) == (False, None)
    assert "stripped or unknown" in words_of(file)


def test_malloc_that_never_frees(program, record):
    executable = program("attach/awkward.c", "-O2", "-DOWN_MALLOC", "-DEMPTY_FREE")
    assert marked(record("--", executable, "in_handler", input="")[0]) == (1, 0, 1)


def test_rustc(record, tmp_path):
    """Builds from rust-lang.org have jemalloc in the executable, and a distribution's may not."""
    support.require("rustc")
    (tmp_path / "empty.rs").write_text("")
    file, _ = record("--", "rustc", "--emit=metadata", "--crate-type=lib", "empty.rs", cwd=tmp_path)
    figures = stats(file)
    compiler = figures["processes"][-1]
    assert figures["complete"] and compiler["allocations"] > 5000
    assert "rustc_span::" in tracereader("export", "--format=folded", "-o-", file).stdout


def test_pool_under_a_recorder(program, record):
    file, result = record("--pool", POOL, "--", program("attach/pool.cpp", "-O2"), input="")
    assert result.stdout.endswith("intact\n")
    assert marked(file) == (10, 7, 3)
    assert first_marked_stack(file)[:2] == ["use_pool", "main"]
    # The memory that it carves up would count twice.
    assert stats("--min-size=1M", file)["allocations"] == 0


def test_pool_by_attach(program):
    with started(program("attach/pool.cpp", "-O2")) as process:
        process.stdout.readline()
        assert "no function nowhere" in attach(process.pid, "--pool=nowhere,free", status=2).stderr
        attach(process.pid, "--pool", POOL)
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.readline() == "intact\n"
        assert marked("-p", process.pid) == (10, 7, 3)


@pytest.mark.parametrize("text", ["one", "a,b,c,d", "a:0,b", "a:7,b", "a,", "a:x,b"])
def test_bad_pool_is_refused(record, text):
    assert "--pool" in record("--pool", text, "--", "true", status=2)[1].stderr


def test_pool_that_is_nowhere(record):
    assert "no function nowhere" in record("--pool=nowhere,nohow", "--", "true")[1].stderr


@pytest.fixture(scope="module")
def entries(program):
    return program("attach/entries.c", PROGRAMS / "attach/entries.S")


def test_first_instructions_of_every_kind(entries, record):
    movable = "by_jump by_call by_indirect_call after_branch after_relative_operand after_loop"
    file, _ = record(*(f"--pool={name},give_back" for name in movable.split()), "--", entries)
    assert_whole(stats(file))
    assert marked(file) == (8, 8, 0)
    events = support.dump("--stacks", *support.MARKED, file)
    callers = [event["stack"][0]["function"] for event in events if event["event"] == "alloc"]
    assert callers[:6] == ["main"] * 6


@pytest.mark.parametrize(
    ("name", "reason"), [("calling_at_once", "makes a call"), ("too_short", "shorter than a jump")]
)
def test_what_cannot_be_moved_is_refused(entries, record, name, reason):
    file, result = record(f"--pool={name},give_back", "--", entries)
    assert f"{name} cannot be patched: it" in result.stderr and reason in result.stderr
    assert not stats(file)["complete"]


def bypassing(program, trace, how, *flags, preload=LIBTRACE):
    library = program("shim/bypassing.c", "-DPLUGIN", *flags, "-shared", "-fPIC", name="libpast.so")
    command = [program("shim/bypassing.c"), how, library]
    return trace(*command, status=-9, env={"LD_PRELOAD": preload})


@pytest.mark.parametrize("how", ["deep", "namespace"])
@pytest.mark.parametrize("others", ["", ":libjemalloc.so.2"])
def test_libraries_that_do_not_look_in_the_preload(program, trace, how, others):
    traced = bypassing(program, trace, how, "-DALLOCATE=malloc", preload=f"{LIBTRACE}{others}")
    assert_whole(traced.stats())
    assert marked(traced.folder) == (2, 0, 2)
    assert first_marked_stack(traced.folder)[0] == "work"


def test_mappings_of_a_deeply_bound_library(program, trace):
    plugin = program("attach/plugin.c", "-shared", "-fPIC", name="libplugin.so")
    figures = trace(program("shim/bypassing.c"), "deep", plugin, status=-9).stats()
    assert figures["complete"] and figures["processes"][0]["peak_mapped_bytes"] == 5 << 20


def test_mappings_in_another_namespace_leave_the_trace_incomplete(program, trace):
    plugin = program("attach/plugin.c", "-shared", "-fPIC", name="libplugin.so")
    traced = trace(program("shim/bypassing.c"), "namespace", plugin, status=-9)
    assert not traced.stats()["complete"]
    assert "libplugin.so, which it loaded with dlmopen" in words_of(traced.folder)


@pytest.mark.parametrize("how", ["plain", "deep", "namespace"])
def test_a_plugins_own_allocator_leaves_the_trace_incomplete(program, trace, how):
    support.require_linkable("-lmimalloc")
    flags = ["-DALLOCATE=mi_malloc", "-Wl,--no-as-needed", "-lmimalloc"]
    assert not bypassing(program, trace, how, *flags).stats()["complete"]


def test_kept_rings_are_alone_in_their_folder(record, trace_folder):
    record("--keep", "--", shutil.which("true"))
    assert {path.suffix for path in trace_folder.glob("*/*")} == {".ring"}


def test_modules_of_another_namespace_are_announced(program, trace):
    events = support.dump(bypassing(program, trace, "namespace", "-DALLOCATE=malloc").folder)
    events = [event for event in events if event["pid"] == events[0]["pid"]]
    loads = [event["module"].split("/")[-1] for event in events if event["event"] == "module_load"]
    loaders = [name for name in loads if name.startswith("ld-")]
    assert (loads.count("libpast.so"), loads.count("libc.so.6"), len(loaders)) == (1, 2, 1)
