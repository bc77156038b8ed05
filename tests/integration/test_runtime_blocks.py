"""Without a scan, only what a runtime keeps for itself is excused. Valgrind knows what is lost."""

import collections
import json
import re
import signal
import time

import pytest
import support
from dashboard_support import serving, wait_for

LEAKING_USES = [
    "locale",
    "kept_and_lost",
    "addresses",
    "stale_pointers",
    "region",
    "newlocale",
    "iconv",
    "thread_result",
    "task_strdup",
    "task_malloc",
    "task_omp_alloc",
    "plugin",
]


@pytest.fixture
def uses(program, monkeypatch):
    plugin = program("report/leaking_constructor.c", "-O2", "-shared", "-fPIC")
    monkeypatch.setenv("PLUGIN", str(plugin))
    return program("report/runtime_uses.cpp", "-O2", "-std=c++17", "-fopenmp")


@pytest.fixture
def unnamed_libc(uses, tmp_path):
    """The environment for a copy of libc whose debug symbols cannot be found."""
    libc = re.search(r"libc.so.6 => (\S+)", support.run("ldd", uses).stdout)[1]
    links = "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink"
    support.run("objcopy", *links, libc, tmp_path / "libc.so.6")
    return {"LD_LIBRARY_PATH": str(tmp_path)}


def lost_by_valgrind(*command):
    """The least and the most: any number may look like a pointer into a lost block."""
    support.require("valgrind")
    summary = support.run("valgrind", "--undef-value-errors=no", *command).stderr.replace(",", "")
    lost = collections.Counter()
    for kind, size in re.findall(r"(\w+) lost: (\d+)", summary):
        lost[kind] += int(size)
    return lost["definitely"] + lost["indirectly"], sum(lost.values())


def reported(run, source=None):
    arguments = "report", "--json", "--by", "leaks", source or run.folder
    return json.loads(support.tracereader(*arguments).stdout)["bytes"]


def checked(run, status):
    """The sum over the processes that fail."""
    arguments = "check", "--json", "--max-leaked", 0, run.folder
    verdict = json.loads(support.tracereader(*arguments, status=status).stdout)
    return sum(failure["value"] for failure in verdict["limits"]["leaked"]["failures"])


@pytest.mark.parametrize("use", LEAKING_USES)
def test_what_a_runtime_allocated_for_the_program_is_its_leak(uses, unnamed_libc, trace, use):
    least, most = lost_by_valgrind(uses, use, "leak", 1)
    for env in {}, unnamed_libc:
        run = trace(uses, use, "leak", 1, env=env)
        assert least <= checked(run, status=1) == reported(run) <= most


@pytest.mark.parametrize("use", [*LEAKING_USES, "global_locale", "facet", "libc", "resolver"])
def test_what_it_keeps_is_none(uses, unnamed_libc, trace, use):
    for env in {}, unnamed_libc:
        run = trace(uses, use, env=env)
        assert checked(run, status=0) == reported(run) == 0


def test_a_static_runtime_keeps_the_same(program, trace):
    uses = program("report/runtime_uses.cpp", "-O2", "-std=c++17", "-fopenmp", "-static-libstdc++")
    for use in "global_locale", "facet", "forks":
        assert checked(trace(uses, use), status=0) == 0
    command = uses, "kept_and_lost", "leak", 1
    assert checked(trace(*command), status=1) == lost_by_valgrind(*command)[0]


@pytest.mark.parametrize("mode", ["full", "heap"])
def test_check_and_report_agree_on_forks(uses, trace, tmp_path, mode):
    env = {"LIBTRACE_MODE": mode}
    clean = trace(uses, "forks", env=env)
    assert checked(clean, status=0) == reported(clean) == 0
    lost, _ = lost_by_valgrind(uses, "forks", "leak", 1)
    run = trace(uses, "forks", "leak", 1, env=env)
    support.tracereader("save", "-o", tmp_path / "saved.trace", run.folder)
    assert (
        checked(run, status=1) == reported(run) == reported(run, tmp_path / "saved.trace") == lost
    )


def test_a_trace_tells_a_tail_call_from_openmps_own(uses, trace, tmp_path):
    run = trace(uses, "region", "leak", 1)
    support.tracereader("save", "-o", tmp_path / "saved.trace", run.folder)
    assert reported(run, tmp_path / "saved.trace") == 200


def test_an_open_file_is_the_programs(uses, unnamed_libc, trace):
    for env in {}, unnamed_libc:
        checked(trace(uses, "file", "leak", 1, env=env), status=1)


def test_a_resolvers_own_addresses_are_the_programs(uses, trace, tmp_path):
    """The configuration is libc's cache, which Valgrind would have it drop. Nothing is sent."""
    support.require("valgrind", "unshare", "mount")
    unshare = "unshare", "--map-root-user", "--mount"
    if (refusal := support.run(*unshare, "true", status=None)).returncode:
        pytest.skip(f"namespaces are not permitted: {refusal.stderr.strip()}")
    servers = tmp_path / "resolv.conf"
    servers.write_text("nameserver ::1\n")
    script = f'mount --bind {servers} /etc/resolv.conf && exec "$@"'
    apart = *unshare, "sh", "-c", script, "sh"
    command = uses, "resolver", "leak", 1
    summary = support.run(*apart, "valgrind", "--run-libc-freeres=no", *command).stderr
    arguments = "report", "--json", "--by", "leaks", "--no-scan", "--", *command
    answer = support.run(*apart, support.TRACEREADER, *arguments).stdout
    assert json.loads(answer)["bytes"] == int(re.search(r"definitely lost: (\d+)", summary)[1]) > 0


def test_an_image_that_execs_has_lost_no_locale(uses, trace):
    assert reported(trace(uses, "exec")) == 0


def test_nothing_shows_that_a_killed_process_kept_its_locale(uses, trace):
    assert checked(trace(uses, "kill", status=-signal.SIGKILL), status=1) > 0


def test_threads_may_free_the_runtimes_blocks_during_the_exit(uses, trace):
    for _ in range(10):
        trace(uses, "busy_threads", "leak", 2)


def test_a_sum_of_old_workers_keeps_their_runtimes_blocks_apart(program):
    with serving("--no-scan", "--", program("report/tidy_workers.c")) as server:
        for workers, settling_seconds in (300, 2.1), (150, 0):
            server.process.stdin.write(f"{workers}\n")
            assert server.process.stdout.readline() == "done\n"
            time.sleep(settling_seconds)
        wait_for(server.snapshot, lambda page: any(row["summed"] for row in page["processes"]))
        server.process.stdin.close()
        page = wait_for(server.snapshot, lambda page: page["status"]["left"]["processes"] == 451)
    (leaks,) = (each for each in page["metrics"] if each["name"] == "leaks")
    assert leaks["headline"].startswith("No leaks")
    assert leaks["runtime"]["blocks"] > 450
