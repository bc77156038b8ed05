"""`check` counts the stack of a thread that was never joined, with a scan or without."""

import json

import pytest
from support import tracereader

STACK = 1 << 20


@pytest.fixture
def threads(program):
    source = "report/ended_threads.c"
    return program(source, program(source, "-DLIBRARY", "-shared", "-fPIC", name="libjoin.so"))


def leaked(*arguments, status):
    verdict = tracereader("check", "--json", "--max-leaked", 0, *arguments, status=status)
    return json.loads(verdict.stdout)["limits"]["leaked"]


@pytest.mark.parametrize("mode", ["full", "heap"])
def test_one_forgotten_thread_fails_every_way(threads, trace, tmp_path, mode):
    folder = trace(threads, "forget", env={"LIBTRACE_MODE": mode}).folder
    saved = tmp_path / "saved.trace"
    tracereader("save", "-o", saved, folder)
    run = "--mode", mode, "--", threads, "forget"
    for source in [folder], [saved], ["--no-scan", *run], run:
        (failure,) = leaked(*source, status=1)["failures"]
        assert failure["value"] == STACK
        assert [site["blocks"] for site in failure["unjoined_threads"]] == [1]
    assert "start_worker" in tracereader("check", "--max-leaked", 0, folder, status=1).stdout
    tracereader("check", "--max-live", 0, folder)


@pytest.mark.parametrize("fate", ["join", "detach", "run_on", "late"])
def test_other_threads_are_no_leaks(threads, trace, fate):
    assert leaked(trace(threads, fate).folder, status=0)["largest"] == 0


def test_a_killed_process_leaves_its_ended_threads_in_doubt(threads, trace):
    (failure,) = leaked(trace(threads, "forget", "killed").folder, status=1)["failures"]
    assert "joined" in failure["note"]
    leaked(trace(threads, "run_on", "killed").folder, status=0)


def test_a_known_one_can_be_allowed(threads, trace, tmp_path):
    folder, rules = trace(threads, "forget").folder, tmp_path / "known.supp"
    leaked("--write-suppressions", rules, folder, status=1)
    leaked("--suppressions", rules, folder, status=0)
    for fate, status in ("forget", 0), ("join", 1):
        scanned = tmp_path / f"{fate}.trace"
        tracereader("record", "-o", scanned, "--", threads, fate)
        leaked("--baseline", scanned, folder, status=status)
