"""The shim under limits and sandboxes, and with other loaders, libraries and allocators."""

import os
import resource

import pytest
import support
from ring_support import MIB, of_kind, pick
from support import LIBTRACE, MARKED, assert_whole

SHARED = ("-shared", "-fPIC")


def plugin(program, function="malloc", *flags):
    support.require_linkable(*flags)
    flags = ("-DPLUGIN", f"-DALLOCATE={function}", *SHARED, *flags)
    return program("shim/bypassing.c", *flags, name="libworking.so")


def test_filter_that_was_there_first_denies_the_usual_groups(program, trace):
    command = [program("shim/deny_lists.c"), LIBTRACE, program("shim/busy.c"), 100000, 0]
    traced = trace(*command, env={"LD_PRELOAD": None})
    assert_whole(traced.stats())
    assert traced.stats(*MARKED)["allocations"] == 100021


@pytest.mark.parametrize("limit_mib", [256, 1024])
def test_program_gets_nearly_all_of_its_address_space(program, trace, limit_mib):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (limit_mib * MIB,) * 2)

    traced = trace(program("shim/busy.c"), 600000, limit_mib * 0.99 - 5, preexec_fn=limit)
    assert traced.stats()["allocations"] > 600000


def late_limit(program, how, threads):
    """A command that fills about 20 MiB of ring before its limit, and its marked allocations."""
    calls = 1_000_000 // (threads + 1) // 4 * 4
    return [program("shim/late_limit.c"), how, threads, calls], calls * (2 * threads + 1) + 1


@pytest.mark.parametrize(
    ("how", "threads", "size"),
    [
        ("setrlimit", 1, "1G"),
        ("setrlimit64", 8, "1G"),
        ("prlimit", 8, "12M"),
        ("prlimit", 1, "16M"),
        ("by_thread_id", 1, "20M"),
        ("syscall", 3, "1G"),
    ],
)
def test_a_lowered_limit_gets_the_rings_address_space(program, trace, how, threads, size):
    command, allocations = late_limit(program, how, threads)
    traced = trace(*command, env={"LIBTRACE_SIZE": size})
    figures = traced.stats(*MARKED)
    assert (figures["allocations"], figures["live_blocks"]) == (allocations, 1)
    assert figures["ledger"] and figures["lost_events"]
    (remark,) = support.tracereader("stats", traced.folder).stderr.splitlines()
    assert "ulimit -v" in remark
    assert traced.stats()["peak_rss_bytes"] < 10 * MIB
    (of_idle_thread,) = of_kind(traced.dump("--min-size", 7745, "--max-size", 7745), "alloc")
    assert of_idle_thread["size"] == 7745


@pytest.mark.parametrize("threads", [1, 8])
def test_a_recorder_loses_nothing_to_a_lowered_limit(program, threads):
    command, allocations = late_limit(program, "setrlimit", threads)
    figures = support.stats(*MARKED, "--", *command)
    assert_whole(figures)
    assert figures["processes"][0]["exit_status"] == 0
    assert (figures["allocations"], figures["live_blocks"]) == (allocations, 1)


def test_a_limit_that_does_not_bind_the_process_costs_no_events(program, trace):
    command, _ = late_limit(program, "in_vain", 1)
    assert trace(*command).stats()["lost_events"] == 0


def test_threads_that_fall_behind_leave_the_ring_out_of_rss(program, trace):
    def use_one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    command, _ = late_limit(program, "in_vain", 8)
    traced = trace(*command, env={"LIBTRACE_SIZE": "1G"}, preexec_fn=use_one_processor)
    assert traced.stats()["peak_rss_bytes"] < 10 * MIB


@pytest.mark.parametrize("mode", ["full", "heap"])
def test_a_range_that_the_program_has_unmapped_stays_free(program, trace, mode):
    traced = trace(program("shim/holes.c"), env={"LIBTRACE_MODE": mode})
    assert traced.stats(*MARKED)["allocations"] == 20000


RAW_FORKS = ["clone", "SYS_clone", "SYS_clone3"]


def raw_children(program):
    return program("shim/raw_children.c", "-Wl,-z,now")


@pytest.mark.parametrize("way", RAW_FORKS)
def test_a_raw_child_is_traced_before_it_confines_itself(program, trace, way):
    figures = trace(raw_children(program), way).stats(*MARKED)
    assert_whole(figures)
    ends = [pick(process, "end", "live_blocks") for process in figures["processes"]]
    assert ends == [("exit", 0), ("exit", 1)]


def test_the_leak_of_a_clone_that_returns_fails_the_check(program):
    command = ("check", "--max-leaked=0", "--", raw_children(program), "clone")
    assert "found 7.56 KiB" in support.tracereader(*command, status=1).stdout


@pytest.mark.parametrize("way", [*RAW_FORKS, "SYS_execve", "SYS_execveat"])
def test_a_raw_child_or_program_without_a_ring_is_missed(program, way):
    figures = support.stats("--", raw_children(program), way, "confined")
    assert not figures["complete"]
    assert sum("was not traced" in note for note in figures["notes"]) == 1


@pytest.fixture
def musls_program(tmp_path):
    support.require("musl-gcc")
    (tmp_path / "main.c").write_text("#include <stdio.h>\nint main(void) { return getchar(); }")
    support.run("musl-gcc", "main.c", cwd=tmp_path)
    return tmp_path / "a.out"


def test_a_program_of_musl_runs_untraced(musls_program, tmp_path):
    command = ("record", "-o", tmp_path / "out", "--", musls_program)
    result = support.tracereader(*command, input="\7", status=7)
    assert "its C library is musl" in result.stderr


@pytest.mark.parametrize("companion", ["", "jemalloc", "mimalloc", "tcmalloc"])
def test_a_child_of_musl_runs_untraced(musls_program, trace, companion):
    preload = f"{LIBTRACE} {companion and support.BUILD / f'libtrace-{companion}.so'}"
    traced = trace("sh", "-c", f"printf A | {musls_program}; echo $?", env={"LD_PRELOAD": preload})
    assert (traced.result.stdout, traced.result.stderr) == ("65\n", "")
    figures = traced.stats()
    assert not figures["complete"]
    assert sum("its C library is musl" in note for note in figures["notes"]) == 1


@pytest.mark.parametrize("linker", ["", "bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("has_copy", [False, True])
def test_stdin_stays_the_c_librarys(program, trace, has_copy, linker):
    flags = ["-fno-pic", "-no-pie"] if has_copy else ["-fPIC", "-pie"]
    if linker:
        support.require(f"ld.{linker}")
        flags += [f"-fuse-ld={linker}", "-xnone", LIBTRACE]
    output = trace(program("shim/other_stdin.c", *flags)).result.stdout
    assert output == f"x x {'copy' if has_copy else 'own'}\n"


def test_valgrind_finds_no_fault_in_a_recorded_program(program, tmp_path):
    support.require("valgrind")
    command = ("valgrind", "-q", "--error-exitcode=9", program("recorded.c"))
    assert support.tracereader("record", "-qo", tmp_path / "out", "--", *command).stderr == ""


def test_mappings_of_dev_zero_are_anonymous(program, trace):
    assert trace(program("shim/mappings.c")).stats()["peak_mapped_bytes"] == 7 * MIB


def test_memory_behind_a_proxy_allocator_counts_once(program, trace):
    support.require_linkable("-l:libtbbmalloc_proxy.so.2")
    preload = {"LD_PRELOAD": f"{LIBTRACE}:libtbbmalloc_proxy.so.2"}
    figures = trace(program("shim/large_blocks.cpp"), env=preload).stats()
    assert_whole(figures)
    assert (figures["peak_bytes"] // MIB, figures["peak_mapped_bytes"]) == (64, 0)


def test_children_of_pidfd_spawn_are_known(program, trace, tmp_path):
    versions = tmp_path / "versions.map"
    versions.write_text("GLIBC_2.39 { global: pidfd_*; };")
    flags = ("-DLIBRARY", *SHARED, f"-Wl,--version-script={versions}")
    library = program("shim/pidfd_spawn.c", *flags, name="libpidfd.so")
    traced = trace(program("shim/pidfd_spawn.c", library))
    report = support.tracereader("stats", traced.folder)
    first, second = traced.result.stdout.split()
    for pid in first, second:
        assert f"(pid {pid}) was not traced" in report.stdout + report.stderr


def test_unloads_are_seen_where_the_loader_has_gaps(program, trace):
    traced = trace(program("shim/loader_with_gaps.c", "-rdynamic"), plugin(program))
    (unload,) = of_kind(traced.dump(), "module_unload")
    assert "libworking.so" in str(unload)


@pytest.mark.parametrize("source", ["early_resolver", "old_versions"])
def test_start_and_versions_on_each_machine(machine, source):
    source = f"cases/{source}.c"
    flags = ["-w", "-Wl,-z,now"]
    if "resolver" in source:
        flags += [machine.program(source, "-DPLUGIN", *SHARED, *flags, name="libresolving.so")]
    traced = machine.trace(machine.program(source, *flags))
    assert traced.stats(*MARKED)["allocations"] == (14 if "resolver" in source else 1)
    assert ("the old one does" in traced.result.stdout) == ("versions" in source)


@pytest.mark.parametrize(
    ("words", "preload", "missed"),
    [
        ("$(echo 3)", "kept", 0),
        ("$(echo 3)", "dropped", 1),
        ("`echo 3`", "dropped", 1),
        ("$((1+2))", "dropped", 0),
        ("3 '$(echo)'", "dropped", 0),
    ],
)
def test_a_shell_of_wordexp_is_traced_or_missed(program, trace, words, preload, missed):
    traced = trace(program("shim/word_expansion.c"), words, preload)
    figures = traced.stats()
    assert traced.result.stdout == "3\n"
    assert figures["complete"] == (not missed)
    assert sum("/bin/sh was not traced" in note for note in figures["notes"]) == missed


def test_system_under_a_filter_does_as_the_c_librarys(program, trace):
    binary = program("shim/shell_commands.c", "-pthread")
    untraced = support.run(binary).stdout
    assert "cancelled: handled 1, ignored 0 1, blocked 0, children 0" in untraced
    assert trace(binary).result.stdout == untraced


@pytest.mark.parametrize("way", ["vfork", "clone"])
@pytest.mark.parametrize("settings", [{}, {"LIBTRACE_DIR": "/dev/null/unusable"}])
def test_children_that_share_memory_execute_under_a_filter(program, trace, way, settings):
    run = trace(program("shim/crowded_execs.c"), way, env=settings)
    failures, pages_gained = map(int, run.result.stdout.split())
    # A room of 64 KiB for each child that runs at one time, and not for each of the 56.
    assert failures == 0 and pages_gained < 10 * 16


def test_early_calls_that_are_not_kept_count_in_the_totals(program, trace):
    library = program("shim/busy_resolver.c", "-shared", "-fPIC", "-Wl,-z,now")
    figures = trace("/bin/true", env={"LD_PRELOAD": f"{support.LIBTRACE} {library}"}).stats()
    totals = figures["allocations"], figures["frees"], figures["bytes_allocated"]
    assert totals == (300, 300, 3000) and not figures["complete"]


def test_the_loader_is_not_called_static(trace):
    support.require("ldd")
    notes = " ".join(trace("ldd", "/bin/true").stats()["notes"])
    assert "it is the dynamic loader" in notes and "statically" not in notes
