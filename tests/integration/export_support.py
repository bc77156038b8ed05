"""The run that the tests of exports share: tests/programs/exported.c, under an awkward name."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import support

AWKWARD = b'a"b;c\n\\\xff'
MENDED = AWKWARD.decode(errors="replace")
REQUESTS = 2 * 3 * 5
KEPT_BYTES = 7744
PASSING_BYTES = 100


def record(program, folder):
    """The path of its trace."""
    binary = folder / os.fsdecode(AWKWARD)
    shutil.copy(program("exported.c"), binary)
    support.tracereader("record", "-o", folder / "run.trace", "--", binary, errors="replace")
    return folder / "run.trace"


def export(source, output, *options, **run_options):
    support.tracereader("export", "-o", output, *options, source, **run_options)
    return output


def wait_until(condition):
    deadline = time.monotonic() + support.TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def exporting_live(program, spans, *options, env=None):
    """Exports a program that has made its spans, and that runs until the block ends.

    What tracereader said is then in the result's `notes`.
    """
    command = [support.TRACEREADER, "export", *options, "--", program("exported.c"), str(spans)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=support.environment(env), text=True, **pipes) as reader:
        try:
            assert reader.stdout.readline() == "done\n"
            yield reader
            reader.notes = reader.communicate(timeout=support.TIMEOUT_SECONDS)[1]
        finally:
            reader.kill()


def exposition(text):
    """The samples as (name, labels, value), once promtool has passed them."""
    support.require("promtool")
    support.run("promtool", "check", "metrics", input=text)
    lines = re.findall(r"^(\w+)\{(.*)\} (-?\d+)$", text, re.MULTILINE)
    assert len({line[:2] for line in lines}) == len(re.findall(r"^[^#]", text, re.MULTILINE))
    pair = re.compile(r'(\w+)=("(?:\\.|[^"\\])*")')
    return [
        (name, {key: json.loads(quoted) for key, quoted in pair.findall(labels)}, int(value))
        for name, labels, value in lines
    ]


def values_of(samples, name, /, **wanted):
    return sorted(
        value
        for found, labels, value in samples
        if found == f"libtrace_{name}" and wanted.items() <= labels.items()
    )
