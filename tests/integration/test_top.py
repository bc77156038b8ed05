"""`top`, driven in tmux as a user would, and without a terminal."""

import contextlib
import os
import re
import shlex
import signal
import tempfile
import time
from pathlib import Path

import pytest
from recording_support import started, wait_until
from support import BUILD, LIBTRACE, TIMEOUT_SECONDS, TRACEREADER, line_of, require, run
from test_resident import running

SOURCE = "top/leaky.c"
LEAK = rf"forget_session leaky\.c:{line_of(SOURCE, 'the leak')}"


class Tmux:
    """A shell in a tmux server of its own."""

    def __init__(self, folder):
        self.folder = folder

    def tell(self, *arguments, **options):
        env = {"TMUX_TMPDIR": self.folder, "TMUX": None, "LC_ALL": "C.UTF-8", "NO_COLOR": None}
        tmux = ["tmux", "-L", "top", "-f", "/dev/null"]
        return run(*tmux, *arguments, env=env, **options).stdout

    def press(self, *keys):
        self.tell("send-keys", *keys)

    def enter(self, line):
        self.press("-l", line)
        self.press("Enter")

    def top(self, *arguments, before="", after='; echo "status $?"'):
        command = shlex.join(map(str, [TRACEREADER, "top", "-d", "0.1", *arguments]))
        self.enter(f"{before} {command}{after}")

    def variable(self, name):
        return self.tell("display-message", "-p", f"#{{{name}}}").strip()

    def shows(self, pattern, without=None):
        """Waits for the pattern, and returns the screen."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            screen = self.tell("capture-pane", "-p")
            if re.search(pattern, screen, re.MULTILINE) and not (without and without in screen):
                return screen
            assert time.monotonic() < deadline, f"no {pattern} in:\n{screen}"
            time.sleep(0.05)

    def top_pid(self):
        shell = self.variable("pane_pid")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def modes(self):
        return run("stty", "-g", "-F", self.variable("pane_tty")).stdout

    def is_restored(self, modes):
        flags = [self.variable(name) for name in ("alternate_on", "cursor_flag")]
        return flags == ["0", "1"] and self.modes() == modes


@pytest.fixture
def tmux():
    require("tmux")
    if re.search(r"^HAVE_NCURSES_TRUE='#'", (BUILD / "config.log").read_text(), re.MULTILINE):
        pytest.skip("built without ncursesw")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        server = Tmux(folder)
        # dash leaves the terminal's modes as it finds them.
        server.tell("new-session", "-d", "-x", "80", "-y", "24", "env", "PS1=ready ", "sh", "-i")
        try:
            server.shows("^ready")
            yield server
        finally:
            server.tell("kill-server", status=None)


@contextlib.contextmanager
def leaky(path, **settings):
    """Gives the running process, which has an `obey` method."""
    with started(path, env={"LD_PRELOAD": LIBTRACE, **settings}) as process:

        def obey(command):
            process.stdin.write(command + "\n")
            process.stdin.flush()
            assert command in process.stdout.readline()

        process.obey = obey
        obey("hello")
        yield process


def first_row(pattern):
    return rf"call site\n.*{pattern}"


def test_finds_a_leak_as_it_happens(tmux, program):
    modes = tmux.modes()
    with leaky(program(SOURCE), LIBTRACE_LATENCY=1) as process:
        tmux.top("-p", process.pid)
        assert "forget_session" not in tmux.shows("churn_buffers")
        process.obey("leak")
        screen = tmux.shows(first_row(rf"4\.00 MiB .* 64 \+ {LEAK}"))
        assert re.search(r"Heap +4\.0\d MiB", screen)
        assert "█ heap" in tmux.shows("• RSS")

        tmux.press("Enter")
        tmux.shows(r"3\.00 MiB .* 48 +\+ handle_login.*\n.*1\.00 MiB .* 16 +\+ handle_retry")
        tmux.press("*")
        tmux.shows(r"- handle_login.*\n +obey .*\n +main ")
        tmux.press("-")
        tmux.shows(LEAK, without="handle_login")

        tmux.press("F6", ">", ">", ">")
        tmux.shows(r"v allocs +call site\n.* 1,000 \+ churn_buffers")
        tmux.press("/", "F", "o", "r", "g", "Enter", "+")
        tmux.shows("handle_retry")
        tmux.press("F4", "c", "h", "u", "r", "Enter")
        tmux.shows("churn_buffers", without="forget_session")

        for key, pattern in [
            ("Tab", rf"{process.pid} leaky, the main thread"),
            ("Tab", rf"MiB .* {process.pid} leaky"),
            ("Tab", '"acceptor"'),
            ("Tab", "Time in the allocator"),
            ("End", "An empty span"),
            ("Tab", "The trace is complete"),
            ("F1", "show only the rows that match"),
            ("Escape", "The trace is complete"),
        ]:
            tmux.press(key)
            tmux.shows(pattern)

        tmux.press("q")
        tmux.shows("^status 0")
        assert tmux.is_restored(modes)
        process.obey("still-there")


def test_live_sites_come_from_the_ledger(tmux, program):
    with leaky(program(SOURCE), LIBTRACE_MODE="heap") as process:
        process.obey("leak")
        tmux.top("-p", process.pid)
        tmux.shows(first_row(rf" 4\.00 MiB .* 64 \+ {LEAK}"))


def test_names_like_escapes_stay_text(tmux, program, tmp_path):
    renamed = tmp_path / "renamed"
    rename = "oddly_named=\033c\033#8reset\a"
    run("objcopy", "--strip-debug", "--redefine-sym", rename, program(SOURCE), renamed)
    with leaky(renamed) as process:
        tmux.top("-p", process.pid)
        tmux.shows(re.escape(r"\x1bc\x1b#8reset\x07"))
        tmux.press("Tab")
        tmux.shows(re.escape(r"\x1b[2J<b>\x1b]"))  # a long thread id leaves room for no more
        assert tmux.variable("pane_title") != "x"


def test_resizes_and_needs_neither_utf8_nor_colour(tmux, program):
    with leaky(program(SOURCE)) as process:
        process.obey("leak")
        tmux.top("-p", process.pid, before="LC_ALL=C NO_COLOR=1")
        tmux.shows("# heap")
        assert tmux.shows(LEAK).isascii()
        assert not re.search(r"\x1b\[[34][0-7]m", tmux.tell("capture-pane", "-p", "-e"))
        for columns, rows, pattern, without in [
            (160, 50, "at peak +bytes +temporary", None),
            (40, 10, r"live +call site\n +4\.00 MiB \+ forget_session", "# heap"),
            (3, 2, "", None),
            (80, 24, LEAK, None),
        ]:
            tmux.tell("resize-window", "-x", columns, "-y", rows)
            tmux.shows(pattern, without)
        process.stdin.close()
        assert re.search(LEAK, tmux.shows("exited with status 0 after"))


@pytest.mark.parametrize(
    ("settings", "sign"),
    [
        ({"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": "4K"}, r"^SAMPLED [\s\S]*~\S+ MiB"),
        ({"LIBTRACE_SIZE": "1M"}, r"^Heap +\S+ MiB [\s\S]*^Single events are kept only from"),
    ],
)
def test_says_when_figures_are_not_exact(tmux, program, settings, sign):
    with leaky(program(SOURCE), **settings) as process:
        process.obey("flood")
        process.obey("leak")
        tmux.top("-p", process.pid)
        tmux.shows(sign)
        tmux.shows(LEAK)


def test_gives_the_terminal_back(tmux, program):
    modes = tmux.modes()
    with leaky(program(SOURCE)) as process:
        for ending in (signal.SIGTERM, signal.SIGUSR1):
            tmux.top("-p", process.pid, after="")
            tmux.shows("churn_buffers")
            pid = tmux.top_pid()
            tmux.press("C-z")
            tmux.shows("Stopped")
            assert tmux.is_restored(modes)
            tmux.enter("clear; fg")
            tmux.shows("churn_buffers")
            os.kill(pid, ending)
            wait_until(lambda gone=f"/proc/{pid}": not os.path.exists(gone))
            wait_until(lambda: tmux.is_restored(modes))
        process.obey("still-there")


def test_runs_a_program_keeps_its_output_and_ends_it(tmux, program):
    tmux.top("--", program(SOURCE), "leak", "wait")
    screen = tmux.shows(LEAK)
    pid = re.search(r"pid (\d+), running", screen)[1]
    assert "did " not in screen
    tmux.press("7")
    tmux.shows(re.escape(r"did \x1b[2Jleak"))
    tmux.press("q")
    tmux.shows("Quitting ends the program")
    tmux.press("n")
    tmux.shows("F1 Help")
    assert os.path.exists(f"/proc/{pid}")
    tmux.press("q", "y")
    tmux.shows(re.escape(r"did \x1b[2Jleak") + "\nstatus 0")
    assert not os.path.exists(f"/proc/{pid}")


def test_browses_a_recording_from_a_pipe(tmux, program, tracereader, tmp_path):
    recording = tmp_path / "leaky.trace"
    tracereader("record", "-o", recording, "--", program(SOURCE), "leak")
    tmux.top("-", before=f"cat {shlex.quote(str(recording))} |")
    tmux.shows(first_row(rf"4\.00 MiB +64 .*{LEAK}"))
    tmux.press("C-c")
    tmux.shows("^status 0")


def test_prints_plain_lines_without_a_terminal(program):
    with leaky(program(SOURCE)) as process:
        with started(TRACEREADER, "top", "-d", "0.1", "-p", process.pid) as top:
            assert "running for" in top.stdout.readline()
            process.obey("leak")
            assert any(re.search(rf"4\.00 MiB .*{LEAK}", line) for line in top.stdout)
            top.send_signal(signal.SIGINT)
            rest = top.stdout.read()
            assert top.wait() == 0
        assert re.search(LEAK, rest)
        assert "\033" not in rest
        process.obey("still-there")


def test_names_the_parts_of_an_rss_far_above_the_heap(tmux, program, tmp_path):
    command = [program("report/resident.c", "-O0"), "parts", tmp_path / "file"]
    with running(*command) as (pid,):
        tmux.top("-p", pid)
        tmux.shows(r"RSS is +allocator 3\d\.\d MiB, files .*heap 14\.0 MiB")
