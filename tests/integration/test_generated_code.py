"""Stacks through code that has no unwind data: a JIT's, Node's, the JVM's and Go's."""

import json
import platform
import shutil
from collections import Counter
from pathlib import Path

import pytest
from ring_support import lingering
from skips import IS_ADMINISTRATOR
from support import LIBTRACE, PROGRAMS, dump, line_of, require, run, stats

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="frame pointers are followed only for x86-64"
)

MARKED = ["--min-size", 7000, "--max-size", 7002]
NODE_SCRIPT = PROGRAMS / "generated/buffers.js"
JAVA_MAP_AT_EXIT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]


def stacks(*source):
    return [
        (e["size"], e["stack"]) for e in dump("--stacks", *MARKED, *source) if e["event"] == "alloc"
    ]


def names(stack):
    return tuple(frame["function"] for frame in stack)


def remove_map(pid):
    Path(f"/tmp/perf-{pid}.map").unlink()


def first_site(tracereader, *source):
    report = tracereader(
        "report", "--json", "--merge", "line", "--by", "bytes", *MARKED, *source
    ).stdout
    return json.loads(report)["merged"][0]


def assert_each_has_its_own_name(*source):
    assert Counter((size, names(stack)[:3]) for size, stack in stacks(*source)) == {
        (7001, ("first", "run", "main")): 2000,
        (7002, ("second one", "run", "main")): 2000,
    }


def test_replaced_code_gets_its_own_name(program, trace):
    traced = trace(program("generated/replacing.c"))
    remove_map(traced.result.pid)
    assert_each_has_its_own_name(traced.folder)


def test_a_map_that_comes_too_late_names_nothing(program, trace, tracereader):
    traced = trace(program("generated/replacing.c"), "late")
    remove_map(traced.result.pid)
    assert {names(stack)[:3] for _, stack in stacks(traced.folder)} == {(None, "run", "main")}
    assert "/tmp/perf-PID.map" in tracereader("stats", traced.folder).stderr


def test_a_map_of_one_moment_names_only_code_that_stayed(program, trace):
    traced = trace(program("generated/replacing.c", "-DAS_JVM", "-rdynamic"))
    remove_map(traced.result.pid)
    found = {(size, stack[0]["function"]) for size, stack in stacks(traced.folder)}
    assert found == {(7001, None), (7002, "Later.method(int)")}


def test_a_killed_process_is_named_from_its_own_map_only(program, trace_folder):
    with lingering(program("generated/replacing.c"), "linger") as process:
        process.kill()
    assert_each_has_its_own_name(trace_folder)
    other = Path(f"/tmp/perf-{process.pid}.map")
    other.write_text(other.read_text().replace("first", "other"))
    assert {stack[0]["function"] for _, stack in stacks(trace_folder)} == {None}
    remove_map(process.pid)


@pytest.mark.skipif(not IS_ADMINISTRATOR, reason="it needs namespaces of its own")
def test_a_container_has_its_own_map(program, trace_folder):
    """The shell enters the folders first, since its new /tmp hides them."""
    built = program("generated/replacing.c")
    trace_folder.mkdir()
    script = (
        f"exec 3<{built} 4<$LIBTRACE_DIR 5<$LIBRARY; mount -t tmpfs own /tmp; cd /proc/self/fd/4; "
        "mkdir /tmp/rings; mount --no-canonicalize --bind . /tmp/rings; "
        "LIBTRACE_DIR=/tmp/rings LD_PRELOAD=/proc/self/fd/5 exec /proc/self/fd/3 linger"
    )
    isolated = ["unshare", "--mount-proc", "--pid", "--fork", "--kill-child", "sh", "-ec", script]
    with lingering(*isolated, env={"LD_PRELOAD": None, "LIBRARY": LIBTRACE}):
        assert_each_has_its_own_name(trace_folder)
    assert_each_has_its_own_name(trace_folder)


@pytest.mark.interop
def test_node(trace, tracereader, tmp_path):
    require("node")
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    traced = trace("node", *flags, NODE_SCRIPT, cwd=tmp_path)
    remove_map(traced.result.pid)
    found = [names(stack) for _, stack in stacks(traced.folder)]
    assert len(found) == 3000
    assert all("fillCache" in stack and stack[-1] == "_start" for stack in found)
    site = first_site(tracereader, traced.folder)
    assert "--interpreted" not in tracereader("stats", traced.folder).stderr
    assert (site["function"], site["file"], site["line"]) == ("makeBuffer", str(NODE_SCRIPT), 1)


@pytest.mark.interop
def test_node_without_its_options(trace, tracereader):
    require("node")
    notes = tracereader("stats", trace("node", NODE_SCRIPT).folder).stderr
    assert "--perf-basic-prof" in notes
    assert "--interpreted-frames-native-stack" in notes


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """Each method is compiled soon and by itself, and before the program goes on."""
    require("java", "javac")
    folder = tmp_path_factory.mktemp("java")
    run("javac", "-d", folder, PROGRAMS / "generated/Buffers.java")
    compiling = ["-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:CompileThreshold=50", "-XX:-Inline"]
    return ["java", *compiling, "-XX:+UseSerialGC", "-cp", folder]


def assert_java_is_named(tracereader, *source):
    last = names(stacks(*source)[-1][1])
    inner = last.index("Buffers.makeBuffer(int)")
    assert last[inner - 1] == "java.nio.ByteBuffer.allocateDirect(int)"
    assert last[inner + 1] == "Buffers.fillCache()"
    assert "JavaMain" in last
    assert first_site(tracereader, *source)["function"] == "Buffers.makeBuffer(int)"


@pytest.mark.interop
def test_java_recorded(java, tracereader, tmp_path):
    saved = tmp_path / "java.trace"
    options = {"JAVA_TOOL_OPTIONS": "-XX:+PreserveFramePointer"}
    tracereader("record", "-o", saved, "--", *java, *JAVA_MAP_AT_EXIT, "Buffers", env=options)
    remove_map(dump(*MARKED, saved)[0]["pid"])
    assert_java_is_named(tracereader, saved)
    assert "PreserveFramePointer" not in tracereader("stats", saved).stderr


@pytest.mark.interop
def test_java_running(java, tracereader):
    with lingering(*java, "-XX:+PreserveFramePointer", "Buffers") as process:
        assert "Compiler.perfmap" in tracereader("stats", "-p", process.pid).stderr
        run("jcmd", process.pid, "Compiler.perfmap")
        assert_java_is_named(tracereader, "-p", process.pid)
    remove_map(process.pid)


@pytest.mark.interop
def test_java_without_frame_pointers(java, trace, tracereader):
    folder = trace(*java, "Buffers").folder
    assert {stack[-1].get("marker") for _, stack in stacks(folder)} == {"no_unwind"}
    assert "-XX:+PreserveFramePointer" in tracereader("stats", folder).stderr


@pytest.fixture(scope="module")
def cgo(tmp_path_factory):
    require("go")
    tmp_path = tmp_path_factory.mktemp("go")
    built = tmp_path / "cgo"
    settings = {"GOCACHE": tmp_path / "cache", "GOPATH": tmp_path / "go", "CGO_ENABLED": 1}
    # Go 1.19 gives a wrong line for a call that it inlines in a file of cgo's.
    run("go", "build", "-gcflags=-l", "-o", built, PROGRAMS / "generated/cgo.go", env=settings)
    return built


def test_go_is_complete_only_without_children(cgo, program):
    static = program("report/growing.c", "-static")
    children = [], ["/absent"], ["/bin/true"], [static], ["/bin/true", static]
    found = [stats("--", cgo, *child) for child in children]
    assert [each["complete"] for each in found] == [True, True, False, False, False]
    assert [len(each["processes"]) for each in found] == [1, 1, 2, 1, 2]


def test_a_child_that_go_never_waits_for_is_missed(cgo, program, monkeypatch):
    monkeypatch.setenv("NEVER_WAIT", "1")
    assert not stats("--", cgo, program("report/growing.c", "-static"))["complete"]


def test_go_may_hide_a_child_wherever_it_runs(cgo, program, trace, tmp_path):
    static = program("report/growing.c", "-static")
    assert not stats("--", "sh", "-c", '"$@"; true', "sh", cgo, static)["complete"]
    folder = trace(shutil.copy(cgo, tmp_path / "gone"), static).folder
    (tmp_path / "gone").unlink()
    whole = stats(folder)
    assert not whole["complete"]
    assert stats(folder, "--process", whole["processes"][0]["pid"])["complete"]
    assert stats(*folder.glob("*.ring"))["complete"]


def test_cgo(cgo, trace, tracereader):
    folder = trace(cgo).folder
    ((_, stack),) = stacks(folder)
    assert names(stack)[-4:-1] == ("main.makeBuffer", "main.main", "runtime.main")
    assert "marker" not in stack[-1]
    site = first_site(tracereader, folder)
    line = line_of("generated/cgo.go", "in makeBuffer")
    assert (site["function"], site["line"]) == ("main.makeBuffer", line)
