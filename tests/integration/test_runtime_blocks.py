"""Without a scan, only what a runtime keeps for itself is excused. Valgrind knows what is lost."""

import json
import re

import pytest
import support

LEAKING_USES = [
    "locale",
    "locales_apart",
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
    lost = {kind: int(size) for kind, size in re.findall(r"(\w+) lost: (\d+)", summary)}
    return lost["definitely"] + lost["indirectly"], sum(lost.values())


def reported(run):
    arguments = "report", "--json", "--by", "leaks", run.folder
    return json.loads(support.tracereader(*arguments).stdout)["bytes"]


def checked(run, status):
    arguments = "check", "--json", "--max-leaked", 0, run.folder
    verdict = json.loads(support.tracereader(*arguments, status=status).stdout)
    return verdict["limits"]["leaked"]["largest"]


@pytest.mark.parametrize("use", LEAKING_USES)
def test_what_a_runtime_allocated_for_the_program_is_its_leak(uses, unnamed_libc, trace, use):
    least, most = lost_by_valgrind(uses, use, "leak")
    for env in {}, unnamed_libc:
        run = trace(uses, use, "leak", env=env)
        assert least <= checked(run, status=1) == reported(run) <= most


@pytest.mark.parametrize("use", [*LEAKING_USES, "global_locale", "libc"])
def test_what_it_keeps_is_none(uses, unnamed_libc, trace, use):
    for env in {}, unnamed_libc:
        run = trace(uses, use, env=env)
        assert checked(run, status=0) == reported(run) == 0


def test_a_static_runtime_keeps_the_same(program, trace):
    uses = program("report/runtime_uses.cpp", "-O2", "-std=c++17", "-fopenmp", "-static-libstdc++")
    assert checked(trace(uses, "global_locale"), status=0) == 0
    assert checked(trace(uses, "locale", "leak"), status=1) > 200_000


def test_each_process_may_keep_a_locale(uses, trace):
    run = trace("sh", "-c", f"for i in $(seq 12); do {uses} global_locale; done")
    page = support.tracereader("report", "--by", "leaks", "--top", 0, run.folder).stdout
    assert "use_global_locale" not in page


def test_other_programs_excuse_no_more_locales(uses, trace):
    run = trace("sh", "-c", f"for i in $(seq 30); do /bin/true; done; {uses} locale leak")
    page = support.tracereader("report", "--by", "leaks", "--top", 0, run.folder).stdout
    assert "use_locale" in page
