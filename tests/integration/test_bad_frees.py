"""Where blocks are freed: --free-stacks, --address, and the free that a program dies in."""

import json
import re
import signal

import pytest
from support import dump, line_of, stats, tracereader

SOURCE = "questions/bad_free.c"
ALLOCATION = ("make_name", line_of(SOURCE, "the allocation"))
FIRST_FREE = ("close_file", line_of(SOURCE, "the first free"))
FATAL_FREE = ("clean_up", line_of(SOURCE, "the fatal free"))
FREE_STACKS = {"LIBTRACE_FREE_STACKS": 1}


def site_of(call):
    stack = call and call.get("stack")
    return (stack[0]["function"], stack[0]["line"]) if stack else None


@pytest.fixture
def crash(program, trace):
    return lambda way, env=None: trace(program(SOURCE), way, env=env, status=-signal.SIGABRT)


@pytest.mark.parametrize("latency", [0, 1])
def test_a_double_free_has_all_three_stacks(crash, latency):
    traced = crash("twice", FREE_STACKS | {"LIBTRACE_LATENCY": latency})
    figures = traced.stats()
    (bad,) = figures["bad_frees"]
    assert (bad["kind"], bad["size"], bad["pid"]) == ("double", 100, traced.result.pid)
    calls = [bad["allocation"], bad["first_free"], bad["free"]]
    assert list(map(site_of, calls)) == [ALLOCATION, FIRST_FREE, FATAL_FREE]
    assert figures["complete"]
    assert json.loads(tracereader("report", "--json", traced.folder).stdout)["bad_frees"] == [bad]


@pytest.mark.parametrize("command", [["stats"], ["report"], ["report", "--by", "leaks"]])
def test_it_is_said_first_and_needs_no_flag(program, command):
    text = tracereader(*command, "--", program(SOURCE), "twice").stdout
    assert re.match(r"bad_free \(pid \d+\) died in a double free of 0x\w+, a block of 100 B", text)
    story = r"Allocated by .*\n +make_name at (.*\n)+  First freed .*\n  Freed again .*\n +clean_up"
    assert re.search(story, text)
    assert "--free-stacks" in text


@pytest.mark.parametrize("way", ["handled", "in-child"])
def test_a_handler_or_a_fork_does_not_hide_it(program, way):
    (bad,) = stats("--", program(SOURCE), way)["bad_frees"]
    assert (site_of(bad["allocation"]), site_of(bad["free"])) == (ALLOCATION, FATAL_FREE)


@pytest.mark.parametrize(
    ("way", "offset", "allocation", "free"),
    [
        ("interior", 1, ALLOCATION, FATAL_FREE),
        ("realloc", 1, ALLOCATION, ("grow", line_of(SOURCE, "the fatal realloc"))),
        ("global", None, None, FATAL_FREE),
    ],
)
def test_an_invalid_free_names_the_block_that_it_points_into(crash, way, offset, allocation, free):
    (bad,) = crash(way).stats()["bad_frees"]
    assert (bad["kind"], bad["offset"], bad["first_free"]) == ("invalid", offset, None)
    assert (site_of(bad["allocation"]), site_of(bad["free"])) == (allocation, free)


def test_another_death_after_a_free_is_not_blamed_on_it(crash):
    assert crash("innocent").stats()["bad_frees"] == []


def test_a_ring_that_has_wrapped_keeps_the_stack_of_the_fatal_free(crash):
    events = crash("twice", {"LIBTRACE_SIZE": "128K"}).dump("--stacks")
    assert site_of([each for each in events if each["event"] == "free"][-1]) == FATAL_FREE


def test_frees_have_stacks_only_on_request_and_a_file_keeps_them(crash, tmp_path):
    def frees(source):
        events = dump("--stacks", "--min-size", 100, "--max-size", 100, source)
        return [site_of(event) for event in events if event["event"] == "free"]

    traced = crash("twice", FREE_STACKS)
    tracereader("save", "-o", tmp_path / "saved.trace", traced.folder)
    assert frees(traced.folder) == frees(tmp_path / "saved.trace") == [FIRST_FREE]
    assert stats(tmp_path / "saved.trace")["bad_frees"] == traced.stats()["bad_frees"] != []
    assert frees(crash("twice").folder) == [None]


def test_an_address_has_its_story(crash):
    traced = crash("twice", FREE_STACKS)
    address = traced.stats()["bad_frees"][0]["address"]
    events = [each for each in traced.dump("--stacks", "--address", address) if "call" in each]
    assert list(map(site_of, events)) == [ALLOCATION, FIRST_FREE, FATAL_FREE]

    inside = f"{int(address, 16) + 99:x}"
    text = tracereader("report", "--address", inside, traced.folder).stdout
    assert f"Byte 99 of a block of 100 B at {address}\n" in text
    assert re.search(r"Allocated by .*\n +make_name (.*\n)+  Freed by .*\n +close_file", text)
    beyond = hex(int(address, 16) + 100)
    assert "No block" in tracereader("report", "--address", beyond, traced.folder).stdout
    assert "not an address" in tracereader("dump", "--address", "main", status=2).stderr
