"""The ring's protocol: its model under Spin, and its code under ThreadSanitizer and qemu."""

import platform
import re

import pytest
from ring_support import repeats
from support import TOP, require, run

RING_TESTS = TOP / "tests/ring"
# Read before the fixture that hides the user's settings.
SLOW_EVENTS = repeats("MODEL_EVENTS", 1)


def verify(folder, *switches, optimisation="-O0"):
    """What Spin's verifier prints after a search of every state, or up to the first error."""
    require("spin", "gcc")
    run(
        "spin",
        f"-DSLOW_EVENTS={SLOW_EVENTS}",
        *switches,
        "-a",
        RING_TESTS / "model.pml",
        cwd=folder,
    )
    run("gcc", optimisation, "-w", "-DSAFETY", "-DCOLLAPSE", "pan.c", "-o", "pan", cwd=folder)
    report = run("./pan", "-m100000", cwd=folder, timeout=1800).stdout
    assert "too small" not in report
    return report


@pytest.mark.parametrize("switches", [[], ["-DRECORDER"]], ids=["lapped", "recorded"])
def test_the_model_has_no_errors(tmp_path, switches):
    report = verify(tmp_path, *switches, optimisation="-O1")
    assert "errors: 0" in report
    assert "Search not completed" not in report
    assert int(re.search(r"(\d+) states, stored", report).group(1)) > 1000000


@pytest.mark.parametrize(
    ("switches", "violated"),
    [
        ("-DNO_RECHECK", "(copy["),
        ("-DNO_SKIP", "(control[block]=="),
        ("-DRECORDER -DNO_WAIT", "(lost==dropped)"),
    ],
)
def test_the_model_fails_without_a_safeguard(tmp_path, switches, violated):
    assert f"assertion violated {violated}" in verify(tmp_path, *switches.split())


def stress(command, how, threads, events):
    how, *options = how.split("-")
    delivered, lost = map(int, run(*command, how, threads, events, *options).stdout.split())
    assert delivered > 0
    # With fewer writers than blocks, one is always free.
    assert lost == 0 or how == "lapped"


STRESSES = [("lapped", 3), ("lapped", 24), ("recorded", 3)]
STRESSES += [("lapped-shrinking", 8), ("recorded-shrinking", 3)]
STRESS_SOURCES = [RING_TESTS / "story.c", *sorted((TOP / "ringbuf").rglob("*.c"))]


@pytest.mark.parametrize(("how", "threads"), STRESSES)
def test_stress_under_thread_sanitizer(program, how, threads):
    flags = [*STRESS_SOURCES, "-fsanitize=thread"]
    binary = program(RING_TESTS / "stress.c", *flags, compiler="clang")
    # Its shadow memory needs the addresses that kernels with more randomness give away.
    stress(["setarch", platform.machine(), "-R", binary], how, threads, 150000 // threads)


@pytest.mark.parametrize(("how", "threads"), STRESSES)
def test_stress(machine, how, threads):
    binary = machine.program(RING_TESTS / "stress.c", *STRESS_SOURCES)
    stress([*machine.emulator, binary], how, threads, 300000 // threads)
