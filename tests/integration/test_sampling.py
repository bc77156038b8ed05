"""Sampled mode: exact totals, estimates within their stated error, samples that outlast loss."""

import contextlib
import json
import math
import subprocess

import pytest
import support

SAMPLED = {"LIBTRACE_MODE": "sampled"}
TOTALS = ("allocations", "frees", "bytes_allocated", "sizes")
# About 240,000 events through 8 blocks: the ring wraps more than a hundred times.
WRAPPING = SAMPLED | {"LIBTRACE_SIZE": "32K", "LIBTRACE_SAMPLE": "8K"}
LEAKED_BYTES = 2 * 200_000 * 50
CACHED_BYTES = 2 * 200 * 3000


def sites(*arguments):
    """The sites of a report, by their innermost function."""
    output = support.tracereader("report", "--json", "--top", "0", *arguments).stdout
    return {site["stack"][0]["function"]: site for site in json.loads(output)["sites"]}


class MissedEstimate(AssertionError):
    """An error is three standard deviations, which an honest estimate passes now and then."""


def expect_within(estimate, error, truth):
    assert abs(estimate - truth) <= 2 * error, "no chance explains six standard deviations"
    if abs(estimate - truth) > error:
        raise MissedEstimate(f"{estimate} is more than {error} from {truth}")


def eventually(check):
    """Tries again after a missed estimate, and after no other failure."""
    for _ in range(2):
        with contextlib.suppress(MissedEstimate):
            return check()
    return check()


@pytest.mark.parametrize("mode", ["sampled", "counters"])
@pytest.mark.parametrize("source", ["sampling/three_sizes.c", "sampling/every_form.cpp"])
def test_totals_and_sizes_equal_those_of_a_full_run(program, trace, mode, source):
    path = program(source)
    full = trace(path, env={"LIBTRACE_MODE": "events"}).stats()
    quiet = trace(path, env={"LIBTRACE_MODE": mode}).stats()
    assert [quiet[key] for key in TOTALS] == [full[key] for key in TOTALS]
    assert quiet["complete"]
    assert quiet["sampled"] == (mode == "sampled")
    assert quiet["events"] < full["events"] / 20


def test_estimates_of_each_size_are_within_their_error(program, trace):
    path = program("sampling/three_sizes.c")
    exact = sites("--by", "leaks", trace(path).folder)
    assert set(exact) == {"keep_tiny", "keep_pages", "keep_huge"}

    def check():
        estimated = sites("--by", "leaks", trace(path, env=SAMPLED).folder)
        for function, truth in exact.items():
            site = estimated[function]
            assert site["bytes_error"] < truth["bytes"]
            expect_within(site["bytes"], site["bytes_error"], truth["bytes"])
        assert estimated["keep_huge"]["blocks"] == 10

    eventually(check)


def test_errors_allow_for_a_mix_of_sizes(program, trace):
    def deviation(count, size):
        """Of the estimated count of so many blocks, by the binomial distribution."""
        return math.sqrt(count / math.expm1(size / (512 << 10)))

    first = trace(program("sampling/mixed_sizes.c"), env=SAMPLED)
    of_tiny = deviation(1_996_000, 16)
    assert of_tiny < first.stats()["errors"]["live_blocks"] < 5 * of_tiny
    for metric in "leaks", "peak", "allocations":
        found = sites("--by", metric, first.folder)
        assert of_tiny < found["keep_mostly_tiny"]["blocks_error"] < 5 * of_tiny
        assert found["keep_one_huge"]["bytes_error"] > (256 << 10) * deviation(99, 256 << 10)

    def check():
        pair = [trace(program("sampling/mixed_sizes.c"), env=SAMPLED).folder for _ in range(2)]
        text = support.tracereader("diff", "--by=allocations", *pair).stdout
        if text.count(" -> ") != text.count("within the error of sampling"):
            raise MissedEstimate(text)

    eventually(check)


def test_text_labels_estimates(program, trace):
    folder = trace(program("sampling/three_sizes.c"), env=SAMPLED).folder
    for command in (["stats"], ["report"], ["report", "--by", "leaks"]):
        text = support.tracereader(*command, folder).stdout
        assert "estimate" in text
        assert "±" in text or "+/-" in text
        assert "keep_huge" in text


def assert_finds_the_leak(*source):
    totals = support.stats(*source)
    assert totals["lost_events"] > 20 * totals["events"]
    truth = LEAKED_BYTES + CACHED_BYTES
    expect_within(totals["peak_bytes"], totals["errors"]["peak_bytes"], truth)
    assert totals["errors"]["live_bytes"] < truth / 10
    expect_within(totals["live_bytes"], totals["errors"]["live_bytes"], truth)

    leaks = sites("--by", "leaks", *source)
    assert next(iter(leaks)) == "leak_a_little"
    leak = leaks["leak_a_little"]
    expect_within(leak["bytes"], leak["bytes_error"], LEAKED_BYTES)
    assert next(iter(sites("--by", "growth", *source))) == "leak_a_little"


@pytest.mark.parametrize(("ending", "status"), [("exit", 0), ("kill", -9)])
def test_a_slow_leak_is_found_after_many_wraps(program, trace, tmp_path, ending, status):
    def check():
        folder = trace(program("sampling/slow_leak.c"), ending, env=WRAPPING, status=status).folder
        assert_finds_the_leak(folder)
        support.tracereader("save", "-o", tmp_path / "saved.trace", folder)
        assert_finds_the_leak(tmp_path / "saved.trace")

    eventually(check)


@pytest.mark.parametrize("shape", ["cache", "late"])
def test_growth_tells_a_leak_from_turnover_after_a_wrap(program, trace, shape):
    def check():
        run = trace(program("sampling/cache_and_leak.c"), shape, env=WRAPPING)
        assert run.stats()["lost_events"] > 0
        growing = sites("--by", "growth", run.folder)
        assert "leak_a_little" in growing
        if len(growing) > 1:
            raise MissedEstimate(f"the samples of a steady site rose by chance: {list(growing)}")

    eventually(check)


def test_a_late_start_does_not_hide_the_live_samples(program, trace):
    folder = trace(program("sampling/slow_leak.c"), "exit", env=WRAPPING).folder
    late = ["--from", "-1ms", folder]
    assert support.stats(*late)["live_bytes"] == support.stats(folder)["live_bytes"] > 0
    assert sites("--by", "leaks", *late).keys() == sites("--by", "leaks", folder).keys()
    assert support.stats("--to", "-1ms", folder)["live_bytes"] is None


def test_a_running_process_tells_what_is_live(program, libtrace):
    def check():
        env = support.environment(WRAPPING | {"LD_PRELOAD": libtrace})
        command = [program("sampling/slow_leak.c"), "wait"]
        with subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as service:
            service.stdout.readline()
            assert_finds_the_leak("-p", service.pid)

    eventually(check)


def test_the_interval_grows_as_the_table_fills(program, trace):
    path = program("sampling/three_sizes.c")
    truth = trace(path, env={"LIBTRACE_MODE": "events"}).stats()["live_bytes"]

    def check():
        totals = trace(path, env=SAMPLED | {"LIBTRACE_SAMPLE": "256"}).stats()
        assert totals["sample_bytes"] > 256
        assert totals["errors"]["live_bytes"] < truth / 10
        expect_within(totals["live_bytes"], totals["errors"]["live_bytes"], truth)

    eventually(check)


def test_a_full_table_gives_no_estimate(program, trace):
    # The largest interval is then 16 KiB, and 32,000 samples cover less than this heap.
    path = program("sampling/large_heap.c")
    totals = trace(path, env=SAMPLED | {"LIBTRACE_SAMPLE": "1"}).stats()
    assert totals["live_bytes"] is None
    assert not totals["complete"]
    assert any("table of samples was full" in note for note in totals["notes"])
