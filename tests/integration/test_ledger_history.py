"""The ledger's history: spikes, and what keeps growing."""

import collections

import pytest
from answers import report
from ledger_support import HEAP, WRAPPED, bytes_by_function, either_way
from support import stats, tracereader

MIB = 1 << 20
PAGE = 4096


def test_the_history_has_spikes_as_high_as_the_peak(program, trace):
    rings = trace(program("report/repeated_spikes.c"), env=HEAP).folder
    timeline = report("growth", rings)["timeline"]
    assert [point["heap_bytes"] for point in timeline].count(58 * MIB) == 5


@pytest.mark.parametrize("settings", [WRAPPED, HEAP, None], ids=["wrapped", "heap", "recorded"])
def test_a_spike_below_the_peak_has_its_name(program, trace, tmp_path, settings):
    spiky = program("report/lesser_spikes.c", "-O0")
    rings = trace(spiky, env=settings).folder if settings else tmp_path / "spikes.trace"
    if not settings:
        tracereader("record", "--mode=heap", "-o", rings, "--", spiky)
    start = stats(rings)["start_time_ns"]
    timeline = report("growth", rings)["timeline"]
    held = collections.Counter()
    for before, point, after in zip(timeline, timeline[1:], timeline[2:], strict=False):
        if 40 * MIB < point["heap_bytes"] < 50 * MIB:
            first, last = (max(each["time_ns"] - start, 0) for each in (before, after))
            held |= bytes_by_function("peak", f"--from={first}ns", f"--to={last}ns", rings)
    for function in "at_once", "bit_by_bit", "among_frees":
        assert 32 * MIB <= held[function] <= 41 * MIB
    assert not bytes_by_function("growth", rings)


def test_a_followed_spike_leaves_filters_their_answers(program, tmp_path):
    file = tmp_path / "spikes.trace"
    tracereader("record", "--mode=heap", "-o", file, "--", program("report/lesser_spikes.c", "-O0"))
    assert report("growth", f"--min-size={MIB}", file)["certainty"] != "unknown"
    assert bytes_by_function("peak", "--function=among_frees", file)["among_frees"] <= 40 * MIB + 16


@either_way
def test_growth_is_found_among_the_small_stacks(program, trace, settings):
    rings = trace(program("report/small_stacks.c", "-O0"), env=settings).folder
    for filters in [], ["--function=remember"]:
        answer = report("growth", *filters, rings)
        assert answer["certainty"] == "estimated" and "smaller stacks" in answer["note"]
        ((function, gained),) = bytes_by_function("growth", *filters, rings).items()
        assert function == "remember" and 0.5 < gained / (500 * 256 * 100) <= 1
    by_size = tracereader("report", "--by=growth", "--max-size=100", rings, status=None)
    assert "history has no sizes" in by_size.stdout + by_size.stderr


@either_way
def test_a_stack_that_only_comes_into_view_is_no_growth(program, trace, settings):
    rings = trace(program("report/bounded_stacks.c", "-O0"), env=settings).folder
    assert not bytes_by_function("growth", rings)


def test_queues_that_rise_by_chance_are_no_growth(program, trace, tmp_path):
    """Each of 400 lines holds up to 20 blocks, at random."""
    fill = "while (length[i] < n) queue[i][length[i]++] = malloc(1000);"
    cases = "\n".join(f"case {number}: {fill} break;" for number in range(400))
    (tmp_path / "queues.c").write_text(f"""
        #include <stdlib.h>
        #include <unistd.h>
        void *queue[400][20];
        int length[400];
        int main(void) {{
            for (int round = 0; round < 40000; round++) {{
                int i = rand() % 400, n = rand() % 21;
                while (length[i] > n) free(queue[i][--length[i]]);
                switch (i) {{ {cases} }}
                if (round % 40 == 0) usleep(1000);
            }}
        }}""")
    rings = trace(program(tmp_path / "queues.c", "-O0"), env=HEAP).folder
    assert not bytes_by_function("growth", rings)


@pytest.mark.parametrize("mode", ["full", "heap"])
@pytest.mark.parametrize("arguments", [[], ["itself"]])
def test_a_worker_s_exit_does_not_hide_growth(program, trace, mode, arguments):
    recycled = program("report/recycled_worker.c", "-O0")
    rings = trace(recycled, *arguments, env={"LIBTRACE_MODE": mode}).folder
    ((function, gained),) = bytes_by_function("growth", rings).items()
    assert function == "serve" and 0.7 < gained / (1200 * 1000) < 2


@pytest.mark.parametrize("how, step", [("resize", 3), ("resize", PAGE), ("contend", PAGE)])
def test_no_moment_of_the_history_lies_within_a_realloc(program, trace, how, step):
    rings = trace(program("growing_buffer.c"), how, str(step), env=HEAP).folder
    levels = [point["heap_bytes"] for point in report("growth", rings)["timeline"]]
    assert levels == sorted(levels)
    assert list(bytes_by_function("growth", rings)) == [how]


@pytest.mark.parametrize("mode", ["heap", "full"])
def test_a_buffer_that_is_freed_for_a_larger_one_grows(program, trace, mode):
    settings = {"LIBTRACE_MODE": mode}
    rings = trace(program("growing_buffer.c"), "rebuild", str(16 * PAGE), env=settings).folder
    assert list(bytes_by_function("growth", rings)) == ["rebuild"]
