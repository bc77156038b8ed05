"""`check` passes exactly what is within its limits, and only where the trace proves that."""

import json

import pytest
from support import BUILD, TOP, WORKLOADS, tracereader

LEAK = BUILD / "examples/leak"
LEAKED = 100 * 4096
INDEX = TOP / "examples/index_old.c"


def check(*arguments, status):
    found = json.loads(tracereader("check", "--json", *arguments, status=status).stdout)
    assert found["passed"] == (status == 0)
    return found


def notes(found, limit):
    return [failure["note"] for failure in found["limits"][limit]["failures"]]


@pytest.mark.parametrize(
    ("limit", "value", "function"),
    [
        ("leaked", 297_536, "open_buffer"),
        ("live", 297_536, "open_buffer"),
        ("peak", 297_536, "open_buffer"),
        ("allocations", 2001, "add_entry"),
    ],
)
def test_a_limit_is_exact(program, trace, limit, value, function):
    folder = trace(program(INDEX)).folder
    assert check(f"--max-{limit}", value, folder, status=0)["limits"][limit]["largest"] == value
    (failure,) = check(f"--max-{limit}", value - 1, folder, status=1)["limits"][limit]["failures"]
    assert failure["value"] == value
    assert function in [site["stack"][0]["function"] for site in failure["sites"]]


def test_the_text_shows_the_leak_and_ends_with_the_verdict():
    text = tracereader("check", "--max-leaked", 0, "--max-peak", "1M", "--", LEAK, status=1).stdout
    assert "leaked 400 KiB" in text and "read_request leak.c:" in text
    assert "ok      --max-peak" in text and text.endswith("The check failed.\n")


def test_rss_is_held_against_its_limit(trace):
    folder = trace(BUILD / "examples/stall").folder
    check("--max-rss", "128M", folder, status=0)
    (failure,) = check("--max-rss", "63M", folder, status=1)["limits"]["rss"]["failures"]
    assert failure["sites"][0]["bytes"] == 64 << 20


def test_limits_apply_to_each_process(trace):
    folder = trace("sh", "-c", f"{LEAK} & {LEAK}; wait").folder
    check("--max-leaked", LEAKED, folder, status=0)
    failures = check("--max-leaked", "399K", folder, status=1)["limits"]["leaked"]["failures"]
    assert [(each["command"], each["sites"][0]["bytes"]) for each in failures] == [
        ("leak", LEAKED)
    ] * 2


def test_the_runtimes_blocks_and_suppressed_ones_are_no_leaks(tmp_path):
    check("--max-leaked", 0, "--", BUILD / "examples/queue", status=0)
    rules = tmp_path / "lsan.supp"
    rules.write_text("leak:read_request\n")
    check("--max-leaked", 0, "--suppressions", rules, "--", "env", LEAK, status=0)


@pytest.mark.parametrize(
    ("script", "end"), [("exit 3", "exit"), ("exec false", "exit"), ("kill -9 $$", "signal")]
)
def test_a_program_that_fails_fails_the_check(script, end):
    found = check("--max-peak", "1G", "--", "sh", "-c", script, status=1)
    assert [each["end"] for each in found["failed_programs"]] == [end]
    assert found["limits"]["peak"]["passed"]


def test_a_ring_has_what_main_returned(trace):
    found = check("--max-peak", "1G", trace("false", status=1).folder, status=1)
    assert [each["exit_status"] for each in found["failed_programs"]] == [1]


def test_a_killed_child_has_an_upper_bound_of_its_leaks(trace):
    folder = trace("sh", "-c", "sh -c 'kill -9 $$'; true").folder
    check("--max-peak", "1G", folder, status=0)
    assert check("--max-leaked", "1G", folder, status=0)["limits"]["leaked"]["upper_bound"]
    assert "killed" in notes(check("--max-live", "1G", folder, status=1), "live")[0]


def test_a_process_that_has_not_ended_has_no_leaks_yet(trace):
    folder = trace("sleep", 0.1).folder
    found = check("--max-leaked", "1G", "--to", "-50ms", folder, status=1)
    assert "not ended" in notes(found, "leaked")[0]


@pytest.mark.parametrize(
    ("settings", "cause", "counts"),
    [
        ({"LIBTRACE_MODE": "sampled"}, "estimate", True),
        ({"LIBTRACE_MODE": "counters"}, "counters", True),
        ({"LIBTRACE_MODE": "paused"}, "paused", False),
    ],
)
def test_a_gap_cannot_pass_for_what_it_hides(program, trace, settings, cause, counts):
    folder = trace(program(WORKLOADS / "churn.c"), 1, 100000, 4, env=settings).folder
    for limit in "leaked", "peak":
        assert cause in notes(check(f"--max-{limit}", "1G", folder, status=1), limit)[0]
    check("--max-allocations", 10**9, folder, status=0 if counts else 1)
    check("--max-allocations", 10**4, folder, status=1)


def test_lost_events_cannot_pass_where_the_ledger_is_no_help(program, trace):
    folder = trace(
        program(WORKLOADS / "churn.c"), 1, 100000, 4, env={"LIBTRACE_SIZE": "256K"}
    ).folder
    check("--max-peak", "1G", folder, status=0)
    found = check("--max-peak", "1G", "--thread=churn", folder, status=1)
    assert "lost" in notes(found, "peak")[0]


def test_what_was_not_traced_cannot_pass(program):
    static = program(INDEX, "-static")
    for command in [static], ["sh", "-c", f"{static}; true"]:
        found = check("--max-peak", "1G", "--", *command, status=1)
        assert "traced" in found["notes"][0]
    check("--max-peak", "1G", "--process", "misspelt", "--", LEAK, status=1)


def test_only_what_is_lost_is_a_leak_where_there_was_a_scan(program):
    command = "--", program("scan/shapes.c"), "held"
    assert not check("--max-leaked", 0, *command, status=0)["limits"]["leaked"]["upper_bound"]
    check("--max-live", 0, *command, status=1)
    found = check("--max-leaked", 0, "--no-scan", *command, status=1)
    assert "did not wait" in found["limits"]["leaked"]["scan_note"]


def functions(found, limit):
    (failure,) = found["limits"][limit]["failures"]
    return {site["stack"][0]["function"] for site in failure["sites"]}


def test_only_growth_over_a_baseline_fails(program, trace, tmp_path):
    old, new = program("scan/shapes.c", name="old"), program("scan/shapes.c")
    baseline = "--baseline", tmp_path / "old.trace"
    tracereader("record", "-qo", baseline[1], "--", old, "churned")
    assert list(check(*baseline, "--", new, "churned", status=0)["limits"]) == [
        "leaked",
        "live",
        "peak",
    ]
    grown = functions(check(*baseline, "--top", 0, "--", new, "lost", status=1), "leaked")
    assert "lose_ring" in grown and "lose_owner" not in grown
    for allowance, status in (4500, 0), (4499, 1), ("90%", 0), ("89%", 1):
        check(*baseline, "--max-leaked", allowance, "--", new, "lost", status=status)
    assert "needs a --baseline" in tracereader("check", "--max-peak", "5%", status=2).stderr
    # Without a scan on one side, what is still allocated is compared.
    check(*baseline, trace(new, "churned").folder, status=0)
    check("--baseline", trace(old, "lost").folder, "--max-leaked", 0, "--", new, "held", status=1)
    sampled = trace(old, "lost", env={"LIBTRACE_MODE": "sampled"}).folder
    assert "baseline" in notes(check("--baseline", sampled, "--", new, "lost", status=1), "peak")[0]


@pytest.mark.parametrize("flags", [[], ["-s"]])
@pytest.mark.parametrize("shape", ["churned", "unjoined", "threads"])
def test_written_suppressions_hide_what_was_found_and_no_more(program, tmp_path, shape, flags):
    shapes, rules = program("scan/shapes.c", *flags), tmp_path / "leaks.supp"
    check("--write-suppressions", rules, "--", shapes, shape, status=1)
    check("--max-leaked", 0, "--suppressions", rules, "--", shapes, shape, status=0)
    check("--write-suppressions", rules, "--suppressions", rules, "--", shapes, "lost", status=1)
    check("--max-leaked", 0, "--suppressions", rules, "--", shapes, shape, status=0)


@pytest.fixture
def new_leaks(program):
    return program("report/new_leaks.c", "-O0", "-pthread")


@pytest.mark.parametrize("place", ["main", "thread", "worker"])
def test_known_leaks_do_not_cover_a_new_one(new_leaks, tmp_path, place):
    rules, baseline = tmp_path / "known.supp", tmp_path / "known.trace"
    check("--write-suppressions", rules, "--", new_leaks, status=1)
    tracereader("record", "-qo", baseline, "--", new_leaks)
    for known in ["--suppressions", rules], ["--baseline", baseline]:
        check("--max-leaked", 0, *known, "--", new_leaks, status=0)
        found = check("--max-leaked", 0, *known, "--", new_leaks, place, status=1)
        assert functions(found, "leaked") == {"leak_if"}


def test_a_scan_of_a_ledger_that_ran_out_passes_no_leak(program):
    command = "prlimit", f"--as={1 << 30}", program("report/crowded_leak.c")
    leaked = check("--max-leaked", 0, "--", *command, status=1)["limits"]["leaked"]
    assert leaked["largest"] == 48 and "lacks some blocks" in leaked["scan_note"]


def test_suppressions_replace_no_recording(tmp_path):
    recording = tmp_path / "t.trace"
    tracereader("record", "-qo", recording, "--", LEAK)
    before = recording.read_bytes()
    refusal = tracereader("check", "--write-suppressions", recording, recording, status=2).stderr
    assert "is a recording" in refusal and recording.read_bytes() == before


def test_the_loader_s_calloc_does_not_stand_for_the_program_s(new_leaks):
    found = check("--max-leaked", 0, "--function=calloc", "--", new_leaks, status=1)
    assert "matches 'calloc'" in " ".join(found["notes"])


def test_a_spike_of_rss_between_two_calls_is_within_its_time(new_leaks, trace):
    found = check("--max-rss=50M", "--from=50ms", trace(new_leaks, "spike").folder, status=1)
    assert found["limits"]["rss"]["largest"] > 100 << 20


def test_a_spike_of_rss_that_no_sample_saw_may_be_at_any_time(new_leaks, trace):
    folder = trace(new_leaks, "quiet spike").folder
    assert (
        "between two samples"
        in notes(check("--max-rss=50M", "--from=50ms", folder, status=1), "rss")[0]
    )
    assert (
        check("--max-rss=50M", "--to=1h", folder, status=1)["limits"]["rss"]["largest"] > 100 << 20
    )


def test_a_check_without_limits_is_a_mistake():
    assert "give a limit" in tracereader("check", "--", LEAK, status=2).stderr
