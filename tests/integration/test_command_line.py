"""What all commands share: help, mistakes, and where output goes."""

import os
import pty
import re
import signal

import pytest
import support

KNOWN_HEAP = "reading/known_heap.c"


def test_every_command_has_help_with_examples(tracereader):
    overview = tracereader("--help").stdout
    commands = re.findall(r"^  (\w+)  ", overview.split("Options:")[0], re.MULTILINE)
    assert {"stats", "dump"} <= set(commands)
    for command in commands:
        text = tracereader(command, "--help").stdout
        assert f"tracereader {command}" in text.split("Examples:")[1]
        assert text == tracereader("help", command).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stast"], "did you mean 'stats'?"),
        (["dump", "--stakcs"], "did you mean '--stacks'?"),
        (["dump", "-json"], "did you mean '--json'?"),
        (["dump", "--time", "wal"], "did you mean 'wall'?"),
        (["dump", "--json=1"], "--json takes no value"),
        (["stats", "--min-size"], "--min-size needs a value"),
        (["stats", "--min-size", "big"], "'big' is not a size"),
        (["stats", "--min-size", "2K", "--max-size", "1K"], "larger than --max-size"),
        (["stats", "--from", "-1s", "--to", "-2s"], "--from is later than --to"),
        (["stats", "--from", "soon"], "'soon' is not a time"),
        (["stats", "--from", "-1s", "--", "true"], "needs a finished trace"),
        (["stats", "--interval", "1ns"], "shortest interval"),
        (["stats", "-p", "0"], "not a process id"),
        (["stats", "-p", "1", "folder"], "one kind of source"),
        (["stats", "--"], "must be followed by a program"),
        (["stats", "no\033such"], "no\\x1bsuch"),
    ],
)
def test_a_mistake_gets_one_line(tracereader, arguments, message):
    result = tracereader(*arguments, status=2)
    assert result.stdout == ""
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_the_suggested_preload_line_makes_the_newest_trace(tracereader, program):
    advice = tracereader("stats", status=2).stderr
    line = re.search(r"LD_PRELOAD=.*(?= PROGRAM)", advice)[0]
    support.run("sh", "-c", f"{line} true")
    support.run("sh", "-c", f'{line} "$0"', program(KNOWN_HEAP))
    result = tracereader("stats")
    assert re.search(r"newest trace: .*known_heap \(pid \d+, started .* ago\)", result.stderr)
    assert "3.00 MiB" in result.stdout


def test_a_failed_write_is_an_error_but_a_closed_pipe_is_quiet(tracereader, trace, program):
    folder = trace(program(KNOWN_HEAP)).folder
    with open("/dev/full", "w") as full:
        assert "No space left" in tracereader("stats", folder, stdout=full, status=2).stderr

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert tracereader("dump", folder, stdout=pipe, status=-signal.SIGPIPE).stderr == ""


@pytest.mark.parametrize(("no_color", "coloured"), [(None, True), ("1", False)])
def test_a_terminal_gets_colour_unless_refused(tracereader, no_color, coloured):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "w") as terminal:
        tracereader("--help", stdout=terminal, env={"TERM": "xterm", "NO_COLOR": no_color})
        assert (b"\033[" in screen.read(65536)) == coloured
