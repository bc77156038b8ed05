"""What the tests of attaching and of patched allocators share."""

import contextlib
import platform
from pathlib import Path

import pytest
import support
from recording_support import started
from service_support import Service
from support import tracereader

needs_patching = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="patching is only for x86-64"
)

OBEDIENT = "attach/obedient.c"
STATIC_JEMALLOC = ["-l:libjemalloc_pic.a", "-lm", "-lstdc++"]


def attach(pid, *arguments, **options):
    return tracereader("attach", "-p", pid, *arguments, **options)


def detach(pid, **options):
    return tracereader("detach", "-p", pid, **options)


@contextlib.contextmanager
def obedient(*command, **options):
    with started(*command, **options) as process:
        running = Service(process)
        yield running
        running.finish()


def marked(*source):
    figures = support.stats(*support.MARKED, *source)
    return figures["allocations"], figures["frees"], figures["live_blocks"]


def first_marked_stack(*source):
    events = support.dump("--stacks", *support.MARKED, *source)
    first = next(event for event in events if event["event"] == "alloc")
    return [frame["function"] for frame in first["stack"]]


def changed_code(pid):
    """The files whose code or symbols are not in the process as they are on the disk."""
    changed = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, offset, _, _, *path = line.split()
            if len(path) != 1 or not path[0].startswith("/"):
                continue
            if access == "r-xp" or (access == "r--p" and int(offset, 16) == 0):
                start, end = (int(address, 16) for address in span.split("-"))
                with open(path[0], "rb") as file:
                    file.seek(int(offset, 16))
                    stored = file.read(end - start)
                memory.seek(start)
                if memory.read(len(stored)) != stored:
                    changed.add(Path(path[0]).name)
    return changed
