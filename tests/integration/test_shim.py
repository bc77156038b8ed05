"""What libtrace.so brings into a program, and the programs that it cannot trace."""

import os
import re
import shutil
from pathlib import Path

import pytest
import support
from support import LIBTRACE, TOP, run

NOBODY = 65534


def definitions(library):
    """The address of each NAME@VERSION, or of each NAME that has no version."""
    lines = run("nm", "-D", "--defined-only", library).stdout.splitlines()
    return {symbol: address for address, kind, symbol in map(str.split, lines) if kind != "A"}


def exports(library):
    return {symbol.split("@")[0] for symbol in definitions(library)}


def system_library(name):
    return run("gcc", f"-print-file-name={name}").stdout.strip()


def test_exports_only_hooks_and_its_own_names():
    hookable = exports(system_library("libc.so.6")) | exports(system_library("libstdc++.so.6"))
    hookable |= {"free_sized", "free_aligned_sized", "__asan_default_options"}
    hookable |= {"pidfd_spawn", "pidfd_spawnp"}
    assert {
        name for name in exports(LIBTRACE) - hookable if not name.startswith("libtrace_")
    } == set()


def test_hooks_have_every_version_that_behaves_otherwise():
    ours, theirs = definitions(LIBTRACE), definitions(system_library("libc.so.6"))
    differing = set()
    for name in exports(LIBTRACE):
        versions = {symbol for symbol in theirs if symbol.startswith(f"{name}@")}
        if len({theirs[symbol] for symbol in versions}) > 1:
            differing |= versions
    assert differing and differing <= set(ours)


@pytest.mark.parametrize("suffix", ["", "-jemalloc", "-mimalloc", "-tcmalloc"])
def test_links_only_what_glibc_2_28_has(suffix):
    """preload/loader/next.h and older_glibc.h are the ways to use what is newer."""
    library = support.BUILD / f"libtrace{suffix}.so"
    needs = run("readelf", "-V", library).stdout.split("Version needs section")[1]
    newest = max(int(name.split(".")[1]) for name in re.findall(r"Name: (\S+)", needs))
    assert newest <= 28, run("nm", "-D", "--undefined-only", library).stdout

    dynamic = run("readelf", "-d", library).stdout
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
    assert [name for name in needed if not name.startswith("ld-")] == ["libc.so.6"]
    assert "NOW" in dynamic


@pytest.mark.parametrize("mode", ["full", "sampled"])
def test_takes_at_most_2_kib_of_stack(program, trace, mode):
    def bytes_taken(output):
        return {name: int(size) for name, size in map(str.split, output.splitlines())}

    binary = program("stack_use.c", "-Wl,-z,now")
    untraced = bytes_taken(run(binary).stdout)
    traced = bytes_taken(trace(binary, env={"LIBTRACE_MODE": mode}).result.stdout)
    assert len(traced) == 4
    assert all(untraced[name] < traced[name] <= untraced[name] + 2048 for name in traced), traced


def test_every_system_call_is_documented():
    sources = [*(TOP / "preload").rglob("*.c"), *(TOP / "ringbuf").rglob("*.c")]
    made = {name for file in sources for name in re.findall(r"SYSCALL\((\w+)", file.read_text())}
    assert len(made) > 10
    assert made - set(re.findall(r"`(\w+)`", (TOP / "docs/limits.md").read_text())) == set()


def test_filters_are_judged_as_the_kernel_judges_them(program):
    verdicts = run(program("random_filters.c", TOP / "preload/sandbox/bpf.c")).stdout
    assert min(verdicts.count("+"), verdicts.count("-")) > 500


def assert_untraced(source, reason):
    assert not support.stats(source)["complete"]
    result = support.tracereader("stats", source)
    assert reason in " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak"])
def test_sanitizers_work_and_are_reported(program, trace, compiler, sanitizer):
    binary = program("sanitized.cpp", f"-fsanitize={sanitizer}", compiler=compiler)
    options = {"env": {f"{kind}SAN_OPTIONS": "symbolize=0" for kind in "AL"}}
    untraced = run(binary, status=None, **options)
    if untraced.returncode:
        pytest.skip("the sanitizer does not run on this kernel")
    traced = trace(binary, **options)
    assert (traced.result.stdout, traced.result.stderr) == (untraced.stdout, "")
    assert_untraced(traced.folder, "sanitizer")
    if sanitizer != "thread":
        assert (
            "detected memory leaks" in trace(binary, "leak", status=None, **options).result.stderr
        )


def test_address_sanitizer_with_its_own_options(program, tmp_path):
    binary = program("sanitized.cpp", "-fsanitize=address", "-DOWN_OPTIONS")
    result = support.tracereader("record", "-o", tmp_path / "a.trace", "--", binary)
    assert result.stdout == "0\n"


def test_allocator_in_the_executable(program, trace):
    binary = program("own_entry_points.c", support.PROGRAMS / "wrapping_allocator.c")
    assert_untraced(trace(binary).folder, "linked into the executable")


def test_static_child(program, trace):
    binary = program("cases/errno_and_failure.c", "-static", "-w")
    assert_untraced(trace("sh", "-c", f"{binary}; true").folder, "statically linked")


def test_scrubbed_environment(trace):
    assert_untraced(trace("env", "-i", "/bin/true").folder, "no LD_PRELOAD")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
class TestSetgid:
    @staticmethod
    def setgid_copy(binary, tmp_path):
        if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
            pytest.skip("the folder is mounted nosuid")
        copy = shutil.copy(binary, tmp_path / "privileged")
        os.chown(copy, 0, NOBODY)
        os.chmod(copy, 0o2755)
        return copy

    def test_is_reported(self, program, trace, tmp_path):
        binary = self.setgid_copy(program("own_entry_points.c"), tmp_path)
        assert_untraced(trace("sh", "-c", f"{binary}; true").folder, "setuid or setgid")

    def test_ignores_settings_when_linked(self, program, tmp_path, trace_folder):
        linked = ["-Wl,--no-as-needed", LIBTRACE, f"-Wl,-rpath,{LIBTRACE.parent}"]
        binary = self.setgid_copy(program("own_entry_points.c", *linked), tmp_path)
        result = run(binary, env={"LIBTRACE_MODE": "nonsense", "TMPDIR": tmp_path})
        (ring,) = Path("/tmp/libtrace-0").glob(f"{result.pid}-*.ring")
        ring.unlink()
        assert not result.stderr and not trace_folder.exists()
