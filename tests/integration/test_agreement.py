"""Every command and export gives the same answers, on seeded random runs.

A story says when programs/random_heap.c works, forks and has its mode changed. The same story
without changes of mode and without loss gives the truth. LIBTRACE_TEST_SEEDS=N tries more of them.
"""

import os
import random
from dataclasses import dataclass
from pathlib import Path

import pytest
from answers import READERS, AtLeast, Estimate, Unlabelled, report
from perfetto_support import ask_perfetto
from recording_support import started
from service_support import Service, control
from support import LIBTRACE, dump, stats, tracereader

SEEDS = range(int(os.environ.get("LIBTRACE_TEST_SEEDS", 1)))
METRICS = [
    "peak",
    "leaks",
    "allocations",
    "temporary",
    "lifetime",
    "growth",
    "realloc",
    "cross-thread",
    "pinned",
    "span",
]
SMALLEST_RING = {"LIBTRACE_SIZE": "32K"}

# The modes that a story visits, and its settings.
KINDS = {
    "whole": (["events", "full"], {}),
    "sampled": (["sampled", "full", "sampled"], {}),
    "gaps": (["paused", "counters", "sampled", "full"], {}),
    "loss": (["full"], SMALLEST_RING),
    "heap": (["heap", "full", "heap"], {}),
    "sampled-loss": (["sampled", "full"], SMALLEST_RING),
}
# These have frees that a ledger takes over, and a size filter on a ledger of samples.
TELLING_STORIES = {"heap 7", "sampled-loss 13"}
STORIES = {f"{kind} {seed}" for kind in KINDS for seed in SEEDS} | TELLING_STORIES


@dataclass
class Story:
    kind: str
    seed: str
    truth: Path  # the rings of the run in which every call was kept
    rings: Path
    file: Path


def act_out(binary, steps, folder, settings):
    settings = {"LD_PRELOAD": LIBTRACE, "LIBTRACE_SAMPLE": "8K", **settings}
    place = {"LIBTRACE_DIR": folder}
    with started(binary, env=settings | place) as process:
        service = Service(process)
        for step in steps:
            if " " in step:
                service.tell(step)
            else:
                control(service.pid, step, env=place)
        process.communicate()
        assert process.returncode == 0
    return folder


@pytest.fixture(scope="module", params=sorted(STORIES))
def story(request, program, tmp_path_factory):
    kind = request.param.split()[0]
    modes, settings = KINDS[kind]
    chance = random.Random(request.param)
    verbs = ["work"] * (5 if settings else 3) + ["fork"]
    steps = [f"{verb} {chance.randrange(10**6)}" for verb in chance.sample(verbs, len(verbs))]
    folder, binary = tmp_path_factory.mktemp("story"), program("random_heap.c")
    truth = act_out(binary, steps, folder / "truth", {})

    places = sorted(chance.sample(range(1, len(steps) + 1), len(modes)), reverse=True)
    for place, mode in zip(places, chance.sample(modes, len(modes)), strict=True):
        steps.insert(place, mode)
    rings = act_out(binary, steps, folder / "rings", settings)
    tracereader("save", "-o", folder / "run.trace", rings)
    return Story(kind, request.param, truth, rings, folder / "run.trace")


def any_filter(story, purpose):
    chance = random.Random(story.seed + purpose)
    events = dump(story.file)
    moment = chance.choice(events)["time_ns"] - stats(story.file)["start_time_ns"]
    by_block = [
        [f"--min-size={chance.randrange(1, 4000)}"],
        [f"--max-size={chance.randrange(1000, 20000)}"],
        ["--thread=helper"],
        ["--function=change_slot"],
    ]
    by_place = [[f"--from={moment}ns"], [f"--to={moment}ns"], [f"--process={events[-1]['pid']}"]]
    return chance.choice(by_block + by_place)


def figures_in(totals, name):
    """The part of `stats` that "FIGURE", "FIGURE by METRIC" or "FIGURE of PID" is about."""
    if " of " not in name:
        return totals
    (process,) = (each for each in totals["processes"] if name.endswith(f" of {each['pid']}"))
    return process


def agrees(figure, value, figures, truth):
    """Whether a value can stand beside the `figures` of `stats`. `truth` is an upper bound."""
    stated = figures[figure]
    is_estimate = figure in figures.get("errors", {})
    is_of_heap = figure in ("peak_bytes", "live_bytes", "live_blocks")
    match value:
        case int():
            return value == stated and not is_estimate
        case AtLeast(least):
            return least <= (truth[figure] if stated is None or is_estimate else stated)
        case Estimate(estimate):
            if is_of_heap and stated is not None:
                return estimate == stated
            # The counts of `stats` stay exact, and it takes no heap from a ledger's history.
            return figures["sampled"] or (is_of_heap and figures["ledger"])
        case Unlabelled(shown, step):
            # Where the heap is known and not sampled, every call is there.
            is_whole = figures["peak_bytes"] is not None and not figures["sampled"]
            if stated is not None and (is_whole or is_of_heap):
                return abs(shown - stated) <= step
            return figures["sampled"] or shown <= truth[figure] + step
    raise TypeError(value)


@pytest.mark.parametrize("filtered", [False, True])
def test_all_give_one_peak_and_one_count(story, filtered):
    source = [*(any_filter(story, "answers") if filtered else []), story.file]
    totals, truth = stats(*source), stats(story.truth)
    if not filtered:
        assert (totals["lost_events"] > 0) == ("loss" in story.kind)
        assert totals["sampled"] == ("sampled" in KINDS[story.kind][0])
    answers = [(reader.__name__, *answer) for reader in READERS for answer in reader(source)]
    wrong = [
        f"{reader}: {name} is {value}, and in stats {figures_in(totals, name)[name.split()[0]]}"
        for reader, name, value in answers
        if not agrees(name.split()[0], value, figures_in(totals, name), truth)
    ]
    assert not wrong, "\n".join([str(source), *wrong])
    if story.kind == "whole" and not filtered:
        assert {answer[0] for answer in answers} == {reader.__name__ for reader in READERS}
    if story.kind in ("whole", "loss", "heap") and not filtered:
        for figure in "peak_bytes", "allocations", "frees", "live_bytes":
            assert abs(totals[figure] - truth[figure]) <= totals.get("errors", {}).get(figure, 0)


def test_a_ring_and_its_file_agree(story):
    options = any_filter(story, "file")
    assert dump("--stacks", story.rings) == dump("--stacks", story.file)
    for chosen in [], options:
        assert stats(*chosen, story.rings) == stats(*chosen, story.file)
    for metric in random.Random(story.seed).sample(METRICS, 4):
        assert report(metric, *options, story.rings) == report(metric, *options, story.file)


def sites_of_kept_blocks(metric, story):
    sites = report(metric, story.file)["sites"]
    return [s for s in sites if s["stack"] and s["stack"][0]["function"] == "keep_for_good"]


def test_no_change_of_mode_passes_for_a_free(story):
    assert sites_of_kept_blocks("temporary", story) == []
    assert sites_of_kept_blocks("cross-thread", story) == []
    for site in sites_of_kept_blocks("lifetime", story):
        assert not any(count for key, count in site.items() if key.startswith(("under_", "from_")))


@pytest.mark.interop
def test_perfetto_s_heap_reaches_each_peak(story, tmp_path):
    tracereader("export", "-o", tmp_path / "run.pftrace", story.file)
    query = """
        select pid, max(value) from counter c join process_counter_track k on k.id = c.track_id
        join process using (upid) where k.name like 'heap%' group by pid"""
    found = ask_perfetto(tmp_path / "run.pftrace", highest=query)
    assert found["errors"] == []
    peaks = {each["pid"]: each["peak_bytes"] for each in stats(story.file)["processes"]}
    known = {pid: peak for pid, peak in peaks.items() if peak}
    assert known.items() <= dict(found["highest"]).items()
