"""Paths and helpers for the tests. The fixtures that hand them out are in conftest.py."""

import contextlib
import fcntl
import gzip
import hashlib
import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = TOP / "tests/programs"
WORKLOADS = TOP / "tests/bench/workloads"
BUILD = Path(os.environ.get("LIBTRACE_TEST_BUILD", TOP / "build")).resolve()
TRACEREADER = BUILD / "tracereader"
LIBTRACE = BUILD / "libtrace.so"

# Where ./bootstrap interop has installed its tools, whose bin/ is then on PATH; or None.
INTEROP_TOOLS = os.environ.get("LIBTRACE_TEST_TOOLS")

# Where ./bootstrap has unpacked nginx, Redis and promtool. conftest.py puts these first on PATH.
SERVER_FOLDERS = [BUILD / "servers/usr/bin", BUILD / "servers/usr/sbin"]

IN_CI = os.environ.get("CI") == "true"

# Selects the blocks that programs/cases/case.h calls marked.
MARKED = ["--min-size", "7744", "--max-size", "7744"]

# Only there to end a hang: no test asserts on time.
TIMEOUT_SECONDS = 120


def require(*programs):
    """Skips the test unless all of `programs` are installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def require_linkable(*flags):
    """Skips the test unless the system's libraries that `flags` name are installed."""
    for flag in flags:
        if flag.startswith("-l"):
            file = flag[3:] if flag.startswith("-l:") else f"lib{flag[2:]}.so"
            if run("gcc", f"-print-file-name={file}").stdout.strip() == file:
                pytest.skip(f"{file} is not installed")


def mimalloc_library():
    """Its name has the major version."""
    require_linkable("-lmimalloc")
    file = Path(run("gcc", "-print-file-name=libmimalloc.so").stdout.strip()).resolve()
    return ".".join(file.name.split(".")[:3])


def environment(extra=None):
    """Our environment plus `extra`, where None removes a variable."""
    merged = {**os.environ, **(extra or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, env=None, status=0, input=None, text=True, timeout=TIMEOUT_SECONDS, **options):
    """Runs a command to its end, and asserts its exit status unless `status` is None.

    Returns a CompletedProcess that also has the `pid`. Other options go to Popen.
    """
    command = [word if isinstance(word, bytes) else str(word) for word in command]
    defaults = {
        "stdin": subprocess.DEVNULL if input is None else subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "encoding": "utf-8" if text else None,
        "start_new_session": True,
    }
    with subprocess.Popen(command, env=environment(env), **defaults | options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            raise
    result = subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
    result.pid = process.pid
    assert status in (None, result.returncode), f"{command} gave {result.returncode}:\n{stderr}"
    return result


def tracereader(*arguments, **options):
    return run(TRACEREADER, *arguments, **options)


def stats(*arguments, **options):
    """The object that `tracereader stats --json` prints."""
    return json.loads(tracereader("stats", "--json", *arguments, **options).stdout)


def dump(*arguments, **options):
    """The events that `tracereader dump --json` prints."""
    output = tracereader("dump", "--json", *arguments, **options).stdout
    return [json.loads(line) for line in output.split("\n") if line]


def unpacked_fixture(name):
    """The bytes of tests/fixtures/NAME.gz."""
    return gzip.decompress((TOP / f"tests/fixtures/{name}.gz").read_bytes())


def line_of(source, marker):
    """The number of the one line that has `marker`, in a source under tests/programs."""
    lines = (PROGRAMS / source).read_text().split("\n")
    (number,) = (number for number, line in enumerate(lines, 1) if marker in line)
    return number


@dataclass
class Traced:
    """A finished run under LD_PRELOAD, and the folder with its rings."""

    folder: Path
    result: subprocess.CompletedProcess

    def stats(self, *arguments, **options):
        return stats(*arguments, self.folder, **options)

    def dump(self, *arguments, **options):
        return dump(*arguments, self.folder, **options)


def is_exiting(pid):
    """Whether the kernel has begun to end the process, and it is no zombie yet."""
    pf_exiting = 4
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return fields[0] != b"Z" and bool(int(fields[6]) & pf_exiting)


def run_traced(folder, *command, env=None, **options):
    settings = {"LD_PRELOAD": LIBTRACE, "LIBTRACE_DIR": folder, **(env or {})}
    result = run(*command, env=settings, **options)
    # An orphan's pipes close a moment before its ring's lock ends.
    for ring in Path(folder).glob("*-*.ring"):
        while is_exiting(ring.name.split("-")[0]):
            time.sleep(0.001)
    return Traced(folder, result)


def compile_once(cache, source, *flags, compiler=None, name=None):
    """Compiles `source` into a folder under `cache`, unless the same was asked for before."""
    source = PROGRAMS / source
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    require(compiler)
    command = [compiler, "-g", "-O1", "-fno-builtin", "-pthread", "-D_GNU_SOURCE", f"-I{TOP}"]
    command += [f"-I{TOP}/preload/include", source, *flags]

    folder = cache / hashlib.sha256(repr((command, name)).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    output = folder / (name or source.stem)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            run(*command, "-o", output, cwd=folder)
    return output


def assert_whole(figures):
    """The figures of a trace that lacks nothing."""
    assert (figures["complete"], figures["unmatched_frees"]) == (True, 0)
    assert figures["allocations"] > 0
