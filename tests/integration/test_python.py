"""Python's functions in stacks, against what its own traceback says, and against memray."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from attach_support import attach, needs_patching
from ring_support import lingering
from support import BUILD, INTEROP_TOOLS, PROGRAMS, dump, line_of, run, stats

DEBIAN = Path("/usr/bin/python3")
SCENES = PROGRAMS / "python/scenes.py"
JOB = PROGRAMS / "python/job.py"
MARKED = ["--min-size", 7000, "--max-size", 7999]
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]


def interop_tool(path):
    if not INTEROP_TOOLS:
        pytest.skip("./bootstrap interop installs this")
    return Path(INTEROP_TOOLS) / path


@pytest.fixture(params=["debian", *(pytest.param(v, marks=pytest.mark.interop) for v in VERSIONS)])
def python(request):
    version = request.param
    return DEBIAN if version == "debian" else interop_tool(f"python{version}/bin/python3")


def ask(python, expression):
    return run(python, "-c", f"from sysconfig import *; print({expression})").stdout.strip()


def python_frames(stack):
    return [[f["function"], f["file"], f["line"]] for f in stack if f["offset"] is None]


def tracebacks(output):
    """The reader shows a byte that is not UTF-8 as U+FFFD."""
    return dict(json.loads(line.replace("\\udce9", "\\ufffd")) for line in output.splitlines())


def called_by_ctypes(*source):
    """The stacks of the blocks that scenes.py asks for itself."""
    events = (e for e in dump("--stacks", *MARKED, *source) if e["event"] == "alloc")
    return [(e["size"], e["stack"]) for e in events if "libffi" in e["stack"][0]["module"]]


def assert_equal_tracebacks(output, *source):
    found = {size: python_frames(stack) for size, stack in called_by_ctypes(*source)}
    assert found == tracebacks(output)
    assert len(found) > 100


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_stacks_equal_tracebacks(python, trace, allocator):
    """Only the end of code that malloc holds is seen, so its ids are kept in another way."""
    traced = trace(python, "-sB", SCENES, env={"PYTHONMALLOC": allocator})
    assert_equal_tracebacks(traced.result.stdout, traced.folder)

    (stack,) = (s for _, s in called_by_ctypes(traced.folder) if "compare_items" in str(s))
    names = [frame["function"] or "" for frame in stack]
    in_order = ["allocate", "compare_items", "qsort", "through_native_code", "main", "<module>"]
    in_order += ["Py_RunMain"]
    places = [
        next(i for i, name in enumerate(names) if name.endswith((n, f"{n}_r"))) for n in in_order
    ]
    assert places == sorted(places)
    assert not any("_PyEval_EvalFrameDefault" in name for name in names)


def test_pythons_own_mimalloc_is_no_obstacle(python, trace, tmp_path):
    stripped = tmp_path / "python"
    run("strip", "-o", stripped, python)
    home = python.resolve().parents[1]
    settings = {"PYTHONHOME": home, "LD_LIBRARY_PATH": home / "lib"}
    assert trace(stripped, "-sBc", "pass", env=settings).stats()["complete"]
    assert stats("--", stripped, "-sBc", "pass", env=settings)["complete"]


def test_the_invariants_hold(trace):
    checked = {"LD_PRELOAD": BUILD / "tests/libtrace-checked.so", "LIBTRACE_DEPTH": 20}
    assert len(tracebacks(trace(DEBIAN, "-I", SCENES, env=checked).result.stdout)) > 100


def test_an_embedded_interpreter_that_is_started_twice(python, program, trace, tmp_path):
    library = ask(python, "get_config_var('LIBDIR') + f'/libpython{get_python_version()}.so.1.0'")
    (tmp_path / "first.py").write_text("def first():\n    return bytearray(80_000)\nfirst()")
    (tmp_path / "other.py").write_text("def other():\n\n    return bytearray(80_000)\nother()")
    host = program("python/embedder.c")
    home = {"PYTHONHOME": ask(python, "get_config_var('prefix')")}
    traced = trace(host, library, "first.py", "other.py", cwd=tmp_path, env=home)

    events = traced.dump("--stacks", "--min-size", 80_001, "--max-size", 80_001)
    first, other = (e["stack"] for e in events if e["event"] == "alloc")
    assert python_frames(first) == [["first", "first.py", 2], ["<module>", "first.py", 3]]
    assert python_frames(other) == [["other", "other.py", 3], ["<module>", "other.py", 4]]
    names = [frame["function"] for frame in other]
    assert names.index("<module>") < names.index("run_script")


@needs_patching
def test_after_attach(python):
    script = "def late():\n    print('ready', flush=True); input(); return bytearray(80_000)\n"
    script += "kept = late()\nprint('done', flush=True); input()"
    with lingering(python, "-I", "-c", script, env={"LD_PRELOAD": None}) as process:
        attach(process.pid)
        process.stdin.write(b"\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"done\n"
        events = dump("--stacks", "--min-size", 80_001, "--max-size", 80_001, "-p", process.pid)
        process.stdin.write(b"\n")
    (stack,) = (e["stack"] for e in events if e["event"] == "alloc")
    assert python_frames(stack) == [["late", "<string>", 2], ["<module>", "<string>", 3]]


def test_wrong_and_half_built_frames_do_no_harm(python, program, trace):
    library = program("python/hazards.c", "-shared", "-fPIC")
    traced = trace(python, "-I", PROGRAMS / "python/hazards.py", library)
    events = [e for e in traced.dump("--stacks", *MARKED) if e["event"] == "alloc"]
    assert sum(e["size"] == 7001 for e in events) > 500
    (stack,) = (e["stack"] for e in events if e["size"] == 7002)
    assert [name for name, *_ in python_frames(stack)] == ["spoil", "<module>"]


def sites(tracereader, metric, *source):
    report = json.loads(
        tracereader("report", "--json", "--merge", "line", "--by", metric, *source).stdout
    )
    return [(site["function"], site.get("line")) for site in report["merged"]]


def line_in(function):
    return function, line_of("python/job.py", f"in {function}")


@pytest.mark.parametrize("mode", ["full", "heap", "sampled"])
def test_sites_are_the_users_lines(trace, tracereader, mode):
    hold = "import os, runpy, sys; kept = runpy.run_path(sys.argv[1]); os._exit(0)"
    folder = trace(DEBIAN, "-I", "-c", hold, JOB, env={"LIBTRACE_MODE": mode}).folder
    largest = sites(tracereader, "leaks", folder)
    assert largest[0] == line_in("load")
    assert line_in("parse") in largest[1:3]


def test_python_frames_are_like_any_other(tracereader, tmp_path):
    saved = tmp_path / "job.trace"
    tracereader("record", "-o", saved, "--", DEBIAN, "-I", JOB)
    assert sites(tracereader, "mapped", saved)[0] == line_in("many_objects")
    text = tracereader("stats", saved).stdout
    assert f"load job.py:{line_in('load')[1]} < main < <module>" in text
    assert "python3.11+" not in text.split("load job.py")[1].split("\n")[0]

    large = ["--min-size", "1M", saved]
    assert sites(tracereader, "peak", "--function", "load", *large) == [line_in("load")]
    folded = tracereader("export", "--format", "folded", "-o", "-", *large).stdout
    assert re.search(r"^<module>;main;load 30000001$", folded, re.M)

    (tmp_path / "old").mkdir()
    (tmp_path / "old/job.py").write_text("\n" + JOB.read_text().replace("30_000_000", "5_000_000"))
    tracereader("record", "-o", tmp_path / "old.trace", "--", DEBIAN, "-I", tmp_path / "old/job.py")
    changes = tracereader("diff", "--by", "peak", tmp_path / "old.trace", saved).stdout
    assert re.search(r"\+23\.8 MiB .*\n +load job.py:7 +\(was line 8\)", changes)


def test_a_suppression_can_name_a_python_function(trace, tracereader, tmp_path):
    leak = "import ctypes\ndef leak(): ctypes.CDLL(None).malloc(9_000_000)\nleak()"
    folder = trace(DEBIAN, "-I", "-c", leak).folder
    (tmp_path / "known").write_text("leak:^leak$\n")
    check = ["check", "--max-live", "5M"]
    assert "leak <string>:2" in tracereader(*check, folder, status=1).stdout
    tracereader(*check, "--suppressions", tmp_path / "known", folder)


def test_files_of_one_name_stay_apart(trace, tracereader, tmp_path):
    for package, size in ("a", 3_000_000), ("b", 2_000_000):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text(f"kept = bytearray({size})")
    folder = trace(DEBIAN, "-B", "-c", "import a, b", cwd=tmp_path).folder
    report = tracereader(
        "report", "--json", "--merge", "line", "--by", "peak", "--min-size", "1M", folder
    ).stdout
    files = [Path(site["file"]).parent.name for site in json.loads(report)["merged"]]
    assert files == ["a", "b"]


def test_a_deep_stack_is_cut(trace):
    deep = "def down(n): return down(n - 1) if n else bytearray(80_000)\ndown(500)"
    traced = trace(DEBIAN, "-I", "-c", deep, env={"LIBTRACE_DEPTH": 40})
    events = traced.dump("--stacks", "--min-size", 80_001, "--max-size", 80_001)
    (stack,) = (e["stack"] for e in events if e["event"] == "alloc")
    assert (len(stack), stack[-1]["marker"]) == (41, "cut")
    assert [frame["function"] for frame in stack[-31:-1]] == ["down"] * 30


def test_the_setting_leaves_them_out(tracereader):
    for flag, wanted in ("--python=0", False), ("--python=1", True):
        text = tracereader("dump", "--stacks", "--min-size", "1M", flag, "--", DEBIAN, "-I", JOB)
        assert ("job.py:" in text.stdout) == wanted
        assert ("_PyEval_EvalFrameDefault" in text.stdout) != wanted


@pytest.mark.interop
def test_the_stubs_for_perf_are_folded(trace, tracereader):
    traced = trace(interop_tool("python3.12/bin/python3"), "-I", "-X", "perf", JOB)
    Path(f"/tmp/perf-{traced.result.pid}.map").unlink()
    assert line_in("parse") in sites(tracereader, "peak", traced.folder)[:3]


def test_an_unknown_version_gets_a_note(program, trace, tracereader):
    traced = trace(program("python/future.c", "-rdynamic"))
    result = tracereader("stats", traced.folder)
    assert "Python 3.99" in result.stderr
    assert "_PyEval_EvalFrameDefault" in result.stdout


@pytest.mark.interop
def test_memray_finds_the_same_lines_and_bytes(trace, tracereader, tmp_path):
    python, job = interop_tool("bin/python3"), PROGRAMS / "python/arrays.py"
    run(python, "-m", "memray", "run", "-q", "-o", tmp_path / "peer", job)
    peak = """if True:
        import json, memray, sys
        for record in memray.FileReader(sys.argv[1]).get_high_watermark_allocation_records():
            lines = [line for _, file, line in record.stack_trace() if file == sys.argv[2]]
            if lines and record.allocator != memray.AllocatorType.MMAP:
                print(json.dumps([lines[0], record.size]))
    """
    theirs = Counter()
    for line in run(python, "-c", peak, tmp_path / "peer", job).stdout.splitlines():
        theirs.update(dict([json.loads(line)]))

    folder = trace(python, job).folder
    ours = json.loads(
        tracereader("report", "--json", "--merge", "line", "--by", "peak", folder).stdout
    )["merged"][:5]
    assert {site["file"] for site in ours} == {str(job)}
    assert [site["line"] for site in ours] == [line for line, _ in theirs.most_common(5)]
    for site in ours:
        assert site["bytes"] == pytest.approx(theirs[site["line"]], rel=0.001)


def test_a_dataclass_is_not_blamed_for_its_caller(python, trace, tracereader, tmp_path):
    script = tmp_path / "shop.py"
    script.write_text(
        "import dataclasses, functools\n"
        "@dataclasses.dataclass\n"
        "class Cart:\n"
        "    items: bytes = dataclasses.field(default_factory=functools.partial(bytes, 9 << 20))\n"
        "def open_cart():\n"
        "    return Cart()\n"
        "cart = open_cart()\n"
    )
    text = tracereader("stats", trace(python, "-sB", script).folder).stdout
    assert re.search(r"9.00 MiB +1x +open_cart shop.py:6", text)


def test_functions_of_one_name_in_one_file_stay_apart(trace, tracereader, tmp_path):
    (tmp_path / "job.py").write_text(
        "first = lambda: bytearray(3_000_000)\nsecond = lambda: bytearray(2_000_000)\n"
        "kept = first(), second()\n"
    )
    rings = trace(DEBIAN, "-I", tmp_path / "job.py").folder
    tracereader("save", "-o", tmp_path / "job.trace", rings)
    for source in rings, tmp_path / "job.trace":
        tracereader("export", "--by=peak", "--min-size=1M", "-o", tmp_path / "job.folded", source)
        lines = (tmp_path / "job.folded").read_text().splitlines()
        assert sorted(line.split(";")[-1] for line in lines) == [
            "<lambda> (job.py:1) 3000001",
            "<lambda> (job.py:2) 2000001",
        ]


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_a_lost_small_object_is_found_or_said_to_be_out_of_sight(tracereader, allocator):
    leak = "import ctypes\nfor _ in range(100): ctypes.pythonapi.PyMem_Malloc(100)"
    command = "check", "--json", "--max-leaked=5K", "--", DEBIAN, "-c", leak
    verdict = tracereader(*command, env={"PYTHONMALLOC": allocator}, status=None).stdout
    leaked = json.loads(verdict)["limits"]["leaked"]
    assert leaked["passed"] == leaked["lower_bound"] == (allocator == "pymalloc")
