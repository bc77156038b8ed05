"""`diff`, on two versions of a program whose differences are known by construction."""

import json
import shutil

import pytest
from support import TOP, line_of, require, tracereader

OLD, NEW = TOP / "examples/index_old.c", TOP / "examples/index_new.c"
CHANGES = [("add_entry", 300 * 1000), ("make_filter", 8 << 10), ("open_buffer", -48 << 10)]
GROWTH = [growth for _, growth in CHANGES]


def diff(*arguments):
    return json.loads(tracereader("diff", "--json", "--top", 0, *arguments).stdout)


def changes(found):
    return [(site["stack"][0]["function"], site["bytes"]) for site in found["sites"]]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-no-pie"], ["-Wl,--build-id=none"]])
def test_sites_are_matched_although_their_lines_moved(program, trace, flags):
    assert line_of(OLD, "malloc(200)") == line_of(NEW, "malloc(32)")
    found = diff(trace(program(OLD)).folder, trace(program(NEW, *flags)).folder)
    assert changes(found) == CHANGES
    assert found["bytes"] == sum(GROWTH) == found["after"]["bytes"] - found["before"]["bytes"]

    values = found["sites"][0]
    assert values["before"] == {"bytes": 200_000, "blocks": 1000}
    assert values["stack"][0]["line"] == line_of(NEW, "malloc(500)")
    assert values["stack"][0]["was"]["line"] == line_of(OLD, "malloc(200)")


@pytest.mark.parametrize("merge", ["line", "function", "stack"])
def test_stripped_rebuilds_are_matched_and_marked_as_guesses(program, trace, merge):
    old, new = (trace(program(source, "-s")).folder for source in (OLD, NEW))
    sites = diff("--merge", merge, old, new)["sites"]
    assert [site["bytes"] for site in sites] == GROWTH
    assert [site["stack"][0].get("guessed") for site in sites] == [True, None, True]


def test_lines_give_way_to_functions_where_one_build_has_none(program, trace):
    found = diff(trace(program(OLD, "-g0")).folder, trace(program(NEW)).folder)
    assert changes(found) == CHANGES


def test_a_real_program_does_not_differ_from_itself_under_another_name(trace, tmp_path):
    require("jq")
    copy = shutil.copy(shutil.which("jq"), tmp_path / "qj")
    query = "[range(2000) | {a: tostring}] | length"
    runs = [trace(jq, "-n", query).folder for jq in (shutil.which("jq"), copy)]
    found = diff("--by", "allocations", "--merge", "stack", *runs)
    assert found["before"]["blocks"] > 2000
    assert found["sites"] == []


def test_the_second_run_can_be_a_program(program, tmp_path):
    tracereader("record", "-o", tmp_path / "old.trace", "--", program(OLD))
    found = diff("--by", "allocations", tmp_path / "old.trace", "--", program(NEW))
    assert [(site["stack"][0]["function"], site["blocks"]) for site in found["sites"]] == [
        ("make_filter", 1)
    ]
    text = tracereader("diff", tmp_path / "old.trace", "--", program(NEW)).stdout
    assert "+293 KiB" in text and "new: 8.00 KiB" in text and "-48.0 KiB" in text


def test_an_unknown_side_is_refused_rather_than_taken_for_zero(program, trace):
    whole = trace(program(OLD)).folder
    counted = trace(program(NEW), env={"LIBTRACE_MODE": "counters"}).folder
    for runs in (whole, counted), (counted, whole):
        result = tracereader("diff", *runs, status=2)
        assert not result.stdout and "'peak' is unknown" in result.stderr
    assert "two runs" in tracereader("diff", whole, status=2).stderr
