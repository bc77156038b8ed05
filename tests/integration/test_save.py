"""`save`, and .trace files as a source."""

import json
import resource
import shutil

import pytest
from recording_support import LARGE, SMALL
from support import dump, require, run, stats, tracereader


@pytest.fixture
def rings(program, trace):
    recorded = program("recorded.c")
    return trace("sh", "-c", f"{recorded}; {recorded}; :").folder


@pytest.fixture
def saved(rings, tmp_path):
    tracereader("save", "-o", tmp_path / "saved.trace", rings)
    return tmp_path / "saved.trace"


def test_a_saved_trace_reads_as_its_rings_do(rings, saved):
    assert stats(saved) == stats(rings)
    assert dump("--stacks", "--time=wall", saved) == dump("--stacks", "--time=wall", rings)
    assert dump("--from=-1ms", saved) == dump("--from=-1ms", rings)


def test_time_from_the_end_counts_from_the_last_event(program, trace, tmp_path):
    rings = trace(program("reading/after_exit.c")).folder
    tracereader("save", "-o", tmp_path / "saved.trace", rings)
    for source in rings, tmp_path / "saved.trace":
        events = dump("--from=-250ms", source)
        assert [event["size"] for event in events if event["event"] == "alloc"] == [1002]


def test_loss_survives_saving(program, trace, tmp_path):
    lapped = trace(program("recorded.c"), "churn", env={"LIBTRACE_SIZE": "256K"})
    output = tmp_path / "lapped.trace"
    tracereader("save", "-o", output, lapped.folder)
    assert stats(output) == lapped.stats()
    assert stats(output)["lost_events"] > 0
    refusal = tracereader("save", "-o", output, "--min-size=1", lapped.folder, status=2)
    assert "lacks some calls" in refusal.stderr


def test_pipes_work_both_ways(rings, saved):
    piped = tracereader("save", "-o", "-", rings, text=False).stdout
    result = tracereader("stats", "--json", "-", input=piped, text=False)
    assert json.loads(result.stdout) == stats(saved)


@pytest.mark.parametrize(
    "chosen",
    [
        f"--min-size={LARGE}",
        f"--max-size={SMALL}",
        "--function=churn",
        "--process=recorded",
        "--to=-500us",
    ],
)
def test_a_filtered_file_has_the_filtered_figures(saved, tmp_path, chosen):
    output = tmp_path / "part.trace"
    tracereader("save", "-o", output, chosen, saved)
    part, expected = stats(output), stats(chosen, saved)
    assert 0 < part["events"] < stats(saved)["events"]
    for key, value in expected.items():
        # An excerpt starts with its own first event.
        if not isinstance(value, list | dict) and key != "start_time_ns":
            assert part[key] == value, key


@pytest.mark.parametrize("chosen", ["--from=1ms", "--thread=1"])
def test_filters_that_would_falsify_figures_are_refused(saved, tmp_path, chosen):
    result = tracereader("save", "-o", tmp_path / "part.trace", chosen, saved, status=2)
    assert "give it when reading" in result.stderr


def test_saving_onto_the_input_is_safe(saved):
    before = dump("--stacks", saved)
    saved.chmod(0o640)
    tracereader("save", "-o", saved, saved)
    assert dump("--stacks", saved) == before
    assert saved.stat().st_mode & 0o777 == 0o640


def test_a_failed_save_leaves_the_old_file(rings, tmp_path):
    folder = tmp_path / "output"
    folder.mkdir()
    output = folder / "old.trace"
    output.write_text("old")
    tracereader("save", "-o", output, tmp_path / "missing", status=2)
    result = tracereader(
        *("save", "-o", output, rings),
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert "File too large" in result.stderr
    assert list(folder.iterdir()) == [output]
    assert output.read_text() == "old"


def test_debug_dir_names_a_saved_trace_for_good(program, tmp_path):
    require("strip")
    debug = tmp_path / "debug"
    debug.mkdir()
    shutil.copy(program("recorded.c"), debug)
    run("strip", "-o", tmp_path / "recorded", debug / "recorded")
    output = tmp_path / "stripped.trace"
    tracereader("record", "-o", output, tmp_path / "recorded")

    def allocating_functions():
        events = dump("--stacks", "--min-size", LARGE, output)
        return [event["stack"][0]["function"] for event in events if event["event"] == "alloc"]

    assert allocating_functions() == [None]
    tracereader("save", "-o", output, "--debug-dir", debug, output)
    shutil.rmtree(debug)
    assert allocating_functions() == ["keep_large_block"]


def test_a_cut_file_stays_incomplete_when_saved_again(saved, tmp_path):
    saved.write_bytes(saved.read_bytes()[:-1])
    tracereader("save", "-o", tmp_path / "again.trace", saved)
    result = tracereader("stats", "--json", tmp_path / "again.trace")
    assert not json.loads(result.stdout)["complete"]
    assert "cut short" in result.stderr


@pytest.mark.parametrize(("content", "cause"), [("", "is empty"), ("text " * 9, "not a .trace")])
def test_a_foreign_file_gets_one_line(tmp_path, content, cause):
    (tmp_path / "other.trace").write_text(content)
    for source in (tmp_path / "other.trace", "-"):
        result = tracereader("stats", source, input=content, status=2)
        assert cause in result.stderr
        assert result.stderr.count("\n") == 1
