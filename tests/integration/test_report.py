"""`report`, on the examples whose answers are known by construction, and beside Valgrind."""

import json
import re
from pathlib import Path

import pytest
import support

EXAMPLES = support.TOP / "examples"
METRICS = ["peak", "leaks", "allocations", "bytes", "temporary", "lifetime", "growth", "realloc"]
METRICS += ["cross-thread", "pinned", "mapped"]
KIB, MIB = 1 << 10, 1 << 20
JQ = ["jq", "-n", "[range(3000) | {id: ., name: tostring, tags: [., .]}] | tojson | length"]


@pytest.fixture
def example(program, trace):
    return lambda name, *flags, **options: trace(program(EXAMPLES / name, *flags), **options)


def text(run, *options):
    return support.tracereader("report", *options, run.folder).stdout


def report(run, metric, *options):
    return json.loads(text(run, "--json", "--top", 0, "--by", metric, *options))


def by_function(sites):
    """Each site under its innermost function, which must be its own."""
    found = {site["stack"][0]["function"]: site for site in sites}
    assert len(found) == len(sites)
    return found


def amounts(answer):
    return [(s["stack"][0]["function"], s["bytes"], s["blocks"]) for s in answer["sites"]]


def leaders(run, metric, *options):
    merged = report(run, metric, "--merge", "function", *options)["merged"]
    return [site["function"] for site in merged]


def test_peak_sites_add_up_to_the_peak(example):
    run = example("peak.c")
    answer = report(run, "peak")
    assert amounts(answer) == [
        ("to_colour", 12 * MIB, 1),
        ("load_image", 4 * MIB, 1),
        ("make_thumbnail", 512 * KIB, 8),
    ]
    stats = run.stats()
    assert (answer["bytes"], answer["time_ns"]) == (stats["peak_bytes"], stats["peak_time_ns"])
    assert len(json.loads(text(run, "--json", "--by", "peak", "--top", 2))["sites"]) == 2


def test_at_shows_the_heap_of_another_moment(example):
    run = example("peak.c")
    events = run.dump()
    fourth = [event for event in events if event["event"] == "alloc"][3]
    answer = report(run, "peak", "--at", f"{fourth['time_ns'] - events[0]['time_ns']}ns")
    assert amounts(answer) == [("load_image", 4 * MIB, 1), ("make_thumbnail", 64 * KIB, 1)]
    late = support.tracereader("report", "--at", "1h", run.folder)
    assert "not before the end" in late.stderr
    support.tracereader("report", "--by", "bytes", "--at", "1s", run.folder, status=2)


def test_leaks_name_the_line(example):
    run = example("leak.c")
    assert amounts(report(run, "leaks")) == [("read_request", 400 * KIB, 100)]
    line = support.line_of(EXAMPLES / "leak.c", "malloc(REQUEST_SIZE)")
    for options in [], ["--by", "leaks"]:
        assert f"read_request leak.c:{line}" in text(run, *options)


@pytest.fixture(params=["installed", "stripped"])
def libc(request, tmp_path):
    """An environment that loads libc, or a copy whose build id finds no debug symbols."""
    if request.param == "installed":
        return {}
    path = Path(support.run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    notes = support.run("readelf", "-n", path).stdout
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
    (tmp_path / path.name).write_bytes(path.read_bytes().replace(build_id, build_id[::-1]))
    return {"LD_LIBRARY_PATH": tmp_path}


@pytest.mark.parametrize("source", ["report/hello.c", "report/hello.cpp"])
def test_a_clean_program_has_no_leaks(program, trace, source, libc):
    run = trace(program(source), env=libc)
    answer = report(run, "leaks")
    assert answer["sites"] == []
    assert answer["runtime"]["bytes"] == run.stats()["live_bytes"] > 0
    assert "No leaks" in text(run)
    assert "The runtimes' own" in text(run, "--runtime")


def test_what_libc_hands_out_is_the_programs_leak(program, trace, libc):
    run = trace(program("report/hello.c"), "leak", env=libc)
    assert leaders(run, "leaks") == ["leak_stream", "leak_copy"]


SUPPRESSIONS = {
    "plain": b"leak:read_request\n",
    "windows": b"\xef\xbb\xbf# known\r\n\r\n  leak: read_request \t# see the tracker\r\n",
    "utf-16": "leak:read_request\r\n".encode("utf-16"),
    "caller": b"leak:nothing\rleak:^ser*e$",
    "file": b"leak:examples/leak.c",
}


@pytest.mark.parametrize("name", SUPPRESSIONS)
def test_suppressions_set_leaks_apart(example, tmp_path, name):
    (tmp_path / "rules").write_bytes(SUPPRESSIONS[name])
    answer = report(example("leak.c"), "leaks", "--suppressions", tmp_path / "rules")
    assert answer["sites"] == []
    assert amounts(answer["suppressed"]) == [("read_request", 400 * KIB, 100)]
    assert [rule["blocks"] for rule in answer["suppressions"]] == [100]


def test_suppressions_that_miss_or_make_no_sense(example, tmp_path):
    run, rules = example("leak.c"), tmp_path / "rules"
    rules.write_text("leak:^request\nleak:^read$\nleak:reply_to\n")
    assert report(run, "leaks", "--suppressions", rules)["blocks"] == 100
    rules.write_text("leak:a\nrace:b\n")
    refusal = support.tracereader("report", "--suppressions", rules, run.folder, status=2)
    assert f"{rules}:2: expected leak:PATTERN" in refusal.stderr


def test_allocations_bytes_and_temporaries(example):
    run = example("temporary.c")
    words, pages = ("count_word", 30000 * 16, 30000), ("load_page", 6400 * KIB, 100)
    assert amounts(report(run, "allocations")) == [words, pages]
    assert amounts(report(run, "bytes")) == [pages, words]
    assert amounts(report(run, "temporary")) == [words]
    # The words still come between a page and its free.
    assert report(run, "temporary", "--min-size", "1K")["sites"] == []


def test_lifetimes(example):
    sites = by_function(report(example("lifetime.c"), "lifetime")["sites"])
    session = sites["run_session"]
    assert sum(session[key] for key in ("under_100ms", "under_1s", "under_10s", "from_10s")) == 5
    assert session["longest_ns"] >= 20_000_000
    assert sites["handle_request"]["blocks"] == 1000
    assert sites["handle_request"]["longest_ns"] < session["longest_ns"]
    assert {name: site["not_freed"] for name, site in sites.items()} == {
        "handle_request": 0,
        "run_session": 0,
        "load_settings": 1,
    }


def test_growth_is_found_though_all_is_freed(example):
    run = example("growth.c")
    assert report(run, "leaks")["sites"] == []
    answer = report(run, "growth")
    (site,) = answer["sites"]
    assert site["stack"][0]["function"] == "remember"
    start, end = answer["from_ns"], answer["to_ns"]
    entries = [e for e in run.dump() if e.get("size") == KIB and start < e["time_ns"] <= end]
    assert site["bytes"] == len(entries) * KIB
    assert site["bytes_per_second"] == pytest.approx(site["bytes"] * 1e9 / (end - start), abs=1)


def test_realloc_chains(example):
    run = example("append.c")
    answer = report(run, "realloc")
    chains = {
        name: (site["blocks"], site["chains"], site["longest_chain"], site["largest_size"])
        for name, site in by_function(answer["sites"]).items()
    }
    assert chains == {
        "append_exactly": (1023, 1, 1023, 256 * KIB),
        "append_doubling": (10, 1, 10, 256 * KIB),
    }
    sizes, moved = {}, 0
    for event in run.dump():
        if event["event"] == "realloc" and event["old_address"] != event["address"]:
            moved += sizes.get(event["old_address"], 0)
        if event["event"] in ("alloc", "realloc"):
            sizes[event["address"]] = event["size"]
    assert answer["bytes"] == moved > 0


@pytest.mark.parametrize("options", [[], ["--thread", "consumer"], ["--thread", "producer"]])
def test_who_frees_whose_blocks(example, options):
    answer = report(example("queue.c"), "cross-thread", *options)
    assert amounts(answer) == [("produce", 20_000_000, 20_000)]
    pairs = [(p["allocating_thread"], p["freeing_thread"], p["blocks"]) for p in answer["threads"]]
    assert pairs == [("producer", "consumer", 10_000)] * 2


def test_mappings(example):
    answer = report(example("mapped.c"), "mapped")
    assert amounts(answer) == [("new_arena", 32 * MIB, 4), ("with_scratch", 10 * MIB, 10)]
    held = [(site["at_peak_bytes"], site["live_bytes"]) for site in answer["sites"]]
    assert held == [(32 * MIB, 32 * MIB), (MIB, 0)]
    assert max(point["mapped_bytes"] for point in answer["timeline"]) == 33 * MIB


@pytest.mark.parametrize("options", [[], ["--at", "-10ms"]])
def test_few_survivors_pin_many_pages(example, options):
    run = example("pinned.c")
    titles = [int(event["address"], 16) for event in run.dump() if event.get("size") == 32]
    pages = {byte // 4096 for title in titles for byte in (title, title + 31)}
    answer = report(run, "pinned", *options)
    assert (answer["live_bytes"], answer["page_bytes"]) == (4000 * 32, len(pages) * 4096)
    assert amounts(answer) == [("keep_title", len(pages) * 4096 - 4000 * 32, 4000)]
    assert max(point["heap_bytes"] for point in answer["timeline"]) == run.stats()["peak_bytes"]
    assert re.search("heap .* RSS", text(run, "--by", "pinned"))


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_wrappers_are_found_and_named(example, optimisation):
    run = example("wrapper.c", optimisation)
    assert leaders(run, "peak") == ["make_index", "make_table", "make_buffer", "new_node"]
    assert "Found in the trace: obtain, obtain_zeroed." in text(run)
    assert leaders(run, "peak", "--no-fold") == ["obtain"]
    assert leaders(run, "peak", "--fold", "make_*") == ["main"]
    assert {name for name, _, _ in amounts(report(run, "peak"))} == {"obtain"}


def test_wrappers_need_no_names(program, trace):
    answer = report(trace(program("report/layers.c", "-O0", "-s")), "peak", "--merge", "function")
    assert [site["bytes"] for site in answer["merged"]] == [MIB, 64 * KIB, 4096]
    assert [wrapper["reason"] for wrapper in answer["folded"]] == ["found", "found"]


def test_standard_containers_are_folded(program, trace):
    run = trace(program("report/hello.cpp", "-O0"), "leak")
    first = report(run, "leaks", "--merge", "line")["merged"][0]
    assert first["line"] == support.line_of("report/hello.cpp", "the vector's elements")
    assert "via std::vector::resize" in text(run, "--by", "leaks")


def test_jq_says_more_than_its_wrapper(trace):
    support.require("jq")
    run = trace(*JQ)
    assert leaders(run, "peak", "--no-fold")[0] == "jv_mem_alloc"
    page, wrappers = text(run).split("Wrappers were folded")
    assert "jv_mem_alloc" in wrappers
    assert "jv_mem_alloc" not in page


def test_trees_and_modules(example):
    run = example("peak.c")

    def shape(nodes):
        return [(node["function"], node["bytes"], shape(node["children"])) for node in nodes]

    whole, inner = 16 * MIB + 512 * KIB, [("to_colour", 12 * MIB, []), ("load_image", 4 * MIB, [])]
    down = shape(report(run, "peak", "--top-down")["tree"])
    assert down == [("main", whole, [("make_thumbnail", whole, inner)])]
    up = shape(report(run, "peak", "--bottom-up", "--frames", 2)["tree"])
    assert up[0] == ("to_colour", 12 * MIB, [("make_thumbnail", 12 * MIB, [])])
    (module,) = report(run, "peak", "--merge", "module")["merged"]
    assert (module["module"], module["bytes"]) == ("peak", whole)
    assert re.search(r"- main .*\n.*  make_thumbnail\n.*  - to_colour", text(run, "--top-down"))


def test_samples_give_estimates_within_their_error(example):
    run = example("temporary.c", env={"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": "4K"})
    answer = report(run, "bytes")
    words = by_function(answer["sites"])["count_word"]
    assert answer["certainty"] == "estimated"
    # Twice the stated three deviations, so that chance never fails this.
    assert abs(words["bytes"] - 30000 * 16) <= 2 * words["bytes_error"] < 30000 * 16 * 2
    assert "estimated, +/-" in text(run, "--by", "bytes")
    assert report(run, "temporary")["certainty"] == "unknown"


def test_counters_mode_answers_nothing(example):
    run = example("leak.c", env={"LIBTRACE_MODE": "counters"})
    for metric in METRICS:
        answer = report(run, metric)
        assert (answer["certainty"], answer["bytes"], answer["sites"]) == ("unknown", None, [])
        assert "Counters mode" in text(run, "--by", metric)
    assert "No leaks" not in text(run)


def test_loss_leaves_the_ledger_s_answers_and_lower_bounds(example):
    run = example("temporary.c", env={"LIBTRACE_SIZE": "128K"})
    answers = {metric: report(run, metric) for metric in METRICS}
    assert not answers["peak"]["complete"]
    exact, at_least = (
        {metric for metric, answer in answers.items() if answer["certainty"] == certainty}
        for certainty in ("exact", "at_least")
    )
    assert exact == {"peak", "leaks", "growth", "allocations", "bytes"}
    assert at_least == {"lifetime", "temporary", "realloc", "cross-thread"}
    assert "covers only the time" in text(run, "--by", "bytes", "--thread", "temporary")


def test_without_stacks_the_totals_stand(example):
    run = example("leak.c", env={"LIBTRACE_MODE": "events"})
    assert report(run, "peak")["sites"] == [
        {"bytes": run.stats()["peak_bytes"], "blocks": 102, "stack": []}
    ]
    assert "No stacks were recorded" in text(run, "--by", "leaks")


def test_stats_draws_the_heap(example):
    page = support.tracereader("stats", example("peak.c").folder, env={"LC_ALL": "C"}).stdout
    assert re.search(r"16.5 MiB \|.*#.*\n +0 \|.*#.*\n.*heap over time", page)


def test_the_peak_agrees_with_massif_and_dhat(trace, tmp_path):
    support.require("jq", "valgrind")
    peak = report(trace(*JQ), "peak")["bytes"]
    profile = tmp_path / "profile"
    support.run("valgrind", "--tool=massif", f"--massif-out-file={profile}", *JQ)
    assert peak >= max(map(int, re.findall(r"mem_heap_B=(\d+)", profile.read_text())))
    summary = support.run("valgrind", "--tool=dhat", f"--dhat-out-file={profile}", *JQ).stderr
    maximum = int(re.search(r"At t-gmax: +([\d,]+) bytes", summary)[1].replace(",", ""))
    assert peak == pytest.approx(maximum, rel=0.01)
