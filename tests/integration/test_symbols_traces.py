"""Symbols as users meet them: in tracereader's output, before and after a binary changes."""

import shutil
from pathlib import Path

import pytest
from support import dump, line_of, stats
from symbolizing import INLINED, INLINED_PLACES, Subject, return_addresses

STACK = [*INLINED_PLACES, ("main", "inlined.c", line_of(INLINED, "in main"))]


@pytest.fixture
def subject(program, tmp_path):
    return Subject(program(INLINED), tmp_path / "bin")


def stack_in(*arguments):
    (event,) = (event for event in dump("--stacks", *arguments) if event.get("size") == 4321)
    return event["stack"]


def places(stack):
    return [(f["function"], Path(f["file"]).name, f["line"]) for f in stack[: len(STACK)]]


def test_rings_are_not_named_from_a_rebuilt_binary(program, subject, trace, tracereader):
    folder = trace(subject.path).folder
    assert places(stack_in(folder)) == STACK

    calls = return_addresses(subject.path, "--disassemble=outer")
    shutil.copy(program(INLINED, "-O0"), subject.path)
    frame = stack_in(folder)[0]
    assert (frame["function"], frame["file"], frame["line"]) == ("outer", None, None)
    assert frame["build_id"] == subject.module.build_id
    assert int(frame["offset"], 16) in calls

    result = tracereader("stats", folder)
    assert result.stderr.count("has changed since the run") == 1
    # The saved symbols do not tell what was inlined.
    assert not stats("--function=inner", folder)["complete"]


def test_a_recording_carries_its_symbols(subject, tracereader, tmp_path):
    tracereader("record", "-o", tmp_path / "run.trace", "--", subject.path)
    subject.path.unlink()
    assert places(stack_in(tmp_path / "run.trace")) == STACK


def test_a_stripped_recording_is_named_later(subject, tracereader, tmp_path):
    recording = tmp_path / "run.trace"
    subject.strip(tmp_path / "debug/symbols")
    tracereader("record", "-o", recording, "--", subject.path)
    subject.path.unlink()

    assert stack_in(recording)[0]["function"] is None
    assert tracereader("stats", recording).stderr.count("--debug-dir") == 1
    assert places(stack_in("--debug-dir", tmp_path / "debug", recording)) == STACK
