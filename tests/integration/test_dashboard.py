"""The page in a browser, live and as a file."""

import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from dashboard_support import (
    EVENTS_HEADER,
    duration,
    export,
    handle_requests,
    running,
    serving,
    size,
    snapshot_of,
    wait_for,
)
from support import LIBTRACE, dump, require, run, stats, tracereader, unpacked_fixture

ODD_NAME = "</script><img src=x onerror=alert(1)>\x1b[2J"
COLLECTOR_COLOUR = [0xF3, 0xB0, 0x79]
LEFT, RIGHT, DOWN, ENTER, ESCAPE = "\ue012", "\ue014", "\ue015", "\ue007", "\ue00c"

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def service(program, tmp_path_factory):
    require("objcopy")
    renamed = tmp_path_factory.mktemp("service") / "service"
    built = program("dashboard/service.c", EVENTS_HEADER)
    run("objcopy", "--strip-debug", "--redefine-sym", f"oddly_named={ODD_NAME}", built, renamed)
    return renamed


@pytest.fixture(scope="module")
def report(service, tmp_path_factory):
    """The URL of the file for a run with two rounds of requests."""
    folder = tmp_path_factory.mktemp("report")
    recording = ["record", "--latency", "-o", folder / "run.trace", "--", service]
    tracereader(*recording, input="\n\n", status=3, env={"LIBTRACE_DIR": folder / "rings"})
    return export(folder / "run.trace", folder / "run.html").as_uri()


def test_live_page_finds_the_leak_and_sees_the_end(page, service):
    with serving("--", service) as server:
        page.open(server.url)
        wait_for(page.sites, lambda sites: "load_settings" in sites)
        wait_for(lambda: page.text("#state") == "Live")
        assert "forget_session" not in page.sites()

        handle_requests(server.process)
        wait_for(page.sites, lambda sites: sites.get("forget_session") == ("97.7 KiB", "100"))
        assert next(iter(page.sites())) == "forget_session"
        assert "format_reply" not in page.sites()

        page.drag(0.15, 0.999)
        assert "load_settings" not in page.sites()
        assert "from=" in page.driver.current_url

        server.process.stdin.close()
        wait_for(lambda: page.text("#state") == "Ended: exited with status 3")
        wait_for(lambda: "still serving" in server.process.stderr.readline())
        server.interrupt()


def test_page_reconnects_to_a_new_server(page, service, tmp_path):
    token = tmp_path / "token"
    token.write_text("a-token-of-my-own-choosing\n")
    with running(service, env={"LD_PRELOAD": LIBTRACE}) as process:
        handle_requests(process)
        with serving("--token-file", token, "-p", process.pid) as first:
            page.open(first.url)
            first.interrupt()
        wait_for(lambda: page.text("#state").startswith("Disconnected"))
        handle_requests(process)
        with serving("--token-file", token, "--port", first.port, "-p", process.pid):
            wait_for(page.sites, lambda sites: sites.get("forget_session") == ("195 KiB", "200"))


def test_a_frozen_page_says_so_until_it_is_thawed(page, service):
    with serving("--", service) as server:
        page.open(server.url)
        wait_for(lambda: page.text("#state") == "Live")
        page.press("p")
        frozen = page.tiles()
        assert page.text("#state").startswith("Frozen")
        handle_requests(server.process)
        server.process.stdin.close()
        wait_for(lambda: page.text("#state"), re.compile("Frozen.*the run is over").match)
        assert page.tiles() == frozen
        page.driver.find_element("id", "freeze").click()
        wait_for(lambda: page.text("#state") == "Ended: exited with status 3")
        assert "forget_session" in page.sites()
        assert page.texts("#freeze:not([hidden])") == []


def test_selected_text_holds_the_page_visibly_and_only_for_that_long(page, service):
    with serving("--", service) as server:
        page.open(server.url)
        wait_for(lambda: page.text("#state") == "Live")
        page.driver.execute_script("getSelection().selectAllChildren(document.querySelector('h1'))")
        handle_requests(server.process)
        server.process.stdin.close()
        wait_for(lambda: page.text("#state"), re.compile("Held.*selected.*the run is over").match)
        page.driver.execute_script("getSelection().removeAllRanges()")
        wait_for(lambda: page.text("#state") == "Ended: exited with status 3")
        assert "forget_session" in page.sites()


def test_a_range_is_not_applied_to_another_run(page, report, stretch, tmp_path):
    token = tmp_path / "token"
    token.write_text("a-token-of-my-own-choosing\n")
    source = Path(urlsplit(report).path).with_suffix(".trace")
    with serving("--token-file", token, source) as first:
        page.open(first.url)
        wait_for(lambda: page.text("#state").startswith("Ended"))
        page.drag(0.001, 0.999)
        assert "Clear" in page.text("#range")
        link = urlsplit(page.driver.current_url).fragment
        first.interrupt()
    with serving("--token-file", token, "--port", first.port, stretch.source):
        wait_for(lambda: "every_metric" in page.text("#title"))
        assert "Clear" not in page.text("#range")
        assert "from=" not in page.driver.current_url
    for url, applies in (report, True), (stretch.whole_url, False):
        page.open(f"{url}#{link}")
        assert ("Clear" in page.text("#range")) == applies


def test_a_daemon_is_judged_by_its_own_end_and_by_what_still_runs(page, program, tmp_path):
    with running(program("dashboard/daemon.c"), env=preloaded_into(tmp_path)) as launcher:
        assert launcher.wait() == 0
        with serving(tmp_path) as server:
            page.open(server.url)
            tiles = wait_for(page.tiles, lambda tiles: tiles.get("Left at exit") == "8.00 MiB")
            assert tiles["Still allocated"] == tiles["Heap now"] == "1000 B"
            launcher.stdin.close()
            wait_for(lambda: page.text("#state") == "No process is running")
    page.open(export(tmp_path, tmp_path / "page.html").as_uri() + "#metric=leaks")
    assert re.fullmatch(r"Ended: pid \d+ ended abruptly", page.text("#state"))
    assert "Still allocated" not in page.text("main")
    for command in "stats", "top":
        assert re.search(r"pid \d+ ended abruptly", tracereader(command, tmp_path).stdout)


def preloaded_into(folder):
    return {"LD_PRELOAD": LIBTRACE, "LIBTRACE_DIR": folder}


@pytest.mark.parametrize("threads", [100, 2100])
def test_no_thread_is_missing_from_a_range_or_from_the_longest_spans(
    page, program, tmp_path, threads
):
    built = program("dashboard/stuck_worker.c", EVENTS_HEADER, "-D_GNU_SOURCE")
    tracereader("record", "-o", tmp_path / "run.trace", "--", built, threads)
    html = export(tmp_path / "run.trace", tmp_path / "page.html")
    snapshot = snapshot_of(html.read_text())
    assert sum(row["count"] for row in snapshot["threads"]) == threads + 1
    allocations = sum(sum(row["allocations"][1::2]) for row in snapshot["threads"])
    assert allocations == stats(tmp_path / "run.trace")["allocations"]

    events = dump(tmp_path / "run.trace")
    (stuck,) = {event["tid"] for event in events if event.get("name") == "stuck"}
    late = 0.9 * snapshot["status"]["now"] / 1e9
    for selection in "", f"&from={late}&to=1000":
        page.open(f"{html.as_uri()}#tab=threads{selection}")
        assert page.texts("#tab-threads tr")[1].startswith(f"request\tstuck\t{stuck}\t")
        assert re.search(r"stuck \d|other threads", page.text(".threads"))
        assert ("Not drawn" in page.text("#tab-threads")) == (not selection)


def test_spans_that_a_wrap_has_lost_are_unknown(page, program, trace, tmp_path):
    built = program("dashboard/stuck_worker.c", EVENTS_HEADER, "-D_GNU_SOURCE")
    html = export(trace(built, 2100, env={"LIBTRACE_SIZE": "64K"}).folder, tmp_path / "page.html")
    lost = snapshot_of(html.read_text())["status"]["lostUntil"]
    for selection in "", f"&from=0&to={lost / 1e10}":
        page.open(f"{html.as_uri()}#tab=latency{selection}")
        assert "maxima are lower bounds" in page.text("#tab-latency .warning")
        assert "None ended" not in page.text("#tab-latency")


@pytest.fixture(scope="module")
def spikes(program, tmp_path_factory):
    source = tmp_path_factory.mktemp("spikes") / "run.trace"
    tracereader("record", "-o", source, "--", program("dashboard/spike.c"))
    return Stretch(source, lambda _, each: each["allocations"])


def test_peak_in_a_range_names_what_held_it(page, spikes):
    slices = snapshot_of(spikes.source.with_suffix(".html").read_text())["slices"]
    top = max(range(len(slices)), key=lambda index: slices[index]["highest"])
    chance = random.Random(1)
    ranges = [(top, top), (0, len(slices) - 1)]
    ranges += [sorted(chance.choices(range(len(slices)), k=2)) for _ in range(6)]
    page.open(spikes.whole_url)
    assert page.texts("#legend .code")[0] == "spike"
    for first, last in ranges:
        start, end = slices[first]["start"], slices[last]["end"]
        expected = spikes.amounts("peak", "--from", f"{start + 1}ns", "--to", f"{end}ns")
        page.driver.get(f"{spikes.whole_url}#metric=peak&from={start / 1e9}&to={end / 1e9}")
        rows = {name: as_row(amount) for name, amount in expected.items()}
        wait_for(page.sites, rows.__eq__)
        highest = size(sum(amount["bytes"] for amount in expected.values()))
        wait_for(lambda: page.text("#range"), re.compile(f"highest heap {highest}").search)


@pytest.mark.parametrize("options", [[], ["--from", "20ms"], ["--max-size", "1M"]])
def test_the_sites_at_each_slices_peak_add_up_to_it(spikes, tmp_path, options):
    snapshot = snapshot_of(export(spikes.source, tmp_path / "page.html", *options).read_text())
    for index, each in enumerate(snapshot["slices"]):
        at_end = sum_cells(snapshot["sites"], 5, range(index + 1))[0]
        assert at_end - sum_cells(snapshot["sites"], 7, [index])[0] == each["highest"]
        assert each["start"] <= each["highestAt"] <= each["end"]
    highest = max(each["highest"] for each in snapshot["slices"])
    assert highest == stats(*options, spikes.source)["peak_bytes"]


def test_range_shows_what_was_allocated_then_and_is_still_alive(page, report):
    page.open(f"{report}#metric=leaks")
    assert page.sites()["forget_session"] == ("195 KiB", "200")

    # Each round follows a pause of 0.3 s, so this range starts within the second pause.
    snapshot = snapshot_of(page.driver.page_source)
    starts = sorted({snapshot["threads"][span["row"]]["start"] for span in snapshot["spans"]})
    page.open(f"{report}#from={starts[1] / 1e9 - 0.15}&to=1000")
    assert page.sites()["forget_session"] == ("97.7 KiB", "100")
    assert not {"load_settings", "format_reply"} & set(page.sites())
    page.press("m", "m", "m")
    assert page.sites()["format_reply"] == ("293 KiB", "100")
    page.press("2")
    assert re.search(r"≤ 1 KiB\s+100\s", page.text("#tab-blocks"))
    page.press("5")
    assert "last 200 · from 100 to 200" in page.text("#counters")


def test_keys_search_and_zoom_and_the_url_keeps_the_view(page, report):
    page.open(f"{report}#metric=leaks")
    assert "load_settings" in page.texts(".frame")
    page.focus(".frame")
    page.press(DOWN, ENTER, "t", "/", "SESSION")
    page.open(page.driver.current_url)
    assert "load_settings" not in page.texts(".frame")
    assert page.texts(".frame.match") == ["forget_session"]
    assert list(page.sites()) == ["forget_session"]
    assert page.texts("[data-theme=dark] #title")

    page.press(ESCAPE, ESCAPE)
    assert "load_settings" in page.texts(".frame")
    page.focus("#plots")
    page.press(RIGHT, RIGHT, LEFT)
    assert "forget_session" not in page.sites()


def test_names_stay_text(page, report):
    page.open(f"{report}#metric=leaks")
    assert any(name.startswith("</script>") for name in page.sites())
    buttons = page.driver.find_elements("css selector", "tr.site button")
    assert ODD_NAME.replace("\x1b", "\\x1b") in [b.get_attribute("title") for b in buttons]
    assert page.texts("img") == []
    for key, name in [
        ("3", "<b>w\\xff</b>"),
        ("3", "</script><img src=x>"),
        ("4", "</script><img src=x>"),
        ("5", "<i>sessions</i>"),
    ]:
        page.press(key)
        assert name in page.text("main")
        assert page.texts("img, b, i") == []


def test_latency_has_calls_and_spans(page, report):
    page.open(f"{report}#tab=latency")
    assert re.search(r"src=x>\t200\t", page.text("#tab-latency"))
    assert re.search(r"malloc\t4\d\d\t", page.text("#tab-latency"))


@pytest.mark.parametrize(
    "mode, badge, words", [("sampled", "Sampled", "≈"), ("counters", "", "keeps no blocks")]
)
def test_what_a_trace_lacks_is_said(page, service, trace, tmp_path, mode, badge, words):
    settings = {"LIBTRACE_MODE": mode, "LIBTRACE_SAMPLE": "4K"}
    traced = trace(service, input="\n", status=3, env=settings)
    page.open(export(traced.folder, tmp_path / "page.html").as_uri())
    assert page.text("#badges") == badge
    assert words in page.text("#tab-sites")
    page.press("2", "3", "4", "5")


def test_after_loss_the_heap_is_unknown_and_calls_are_lower_bounds(page, program, trace, tmp_path):
    traced = trace(program("dashboard/many_stacks.c", "-O0"), env={"LIBTRACE_SIZE": "256K"})
    # The ledger cannot stand in for the events of one thread.
    page.open(export(traced.folder, tmp_path / "page.html", "--thread", traced.result.pid).as_uri())
    assert page.text("#badges") == "FilteredIncomplete"
    assert "events were lost" in page.text("#notes")
    assert page.text("#heap-title") == "Heap (unknown)"
    assert {blocks[0] for _, blocks in page.sites().values()} == {"≥"}


def sum_cells(entries, field, slices):
    cells = [e["cells"][i : i + 9] for e in entries for i in range(0, len(e["cells"]), 9)]
    return [sum(cell[field + half] for cell in cells if cell[0] in slices) for half in (0, 1)]


def test_ranges_agree_with_the_time_filters_when_stacks_are_merged(program, tmp_path):
    source = tmp_path / "run.trace"
    tracereader("record", "-o", source, "--", program("dashboard/many_stacks.c", "-O0"))
    page = export(source, tmp_path / "run.html")
    assert page.stat().st_size < 5_000_000
    snapshot = snapshot_of(page.read_text())
    assert any(branch["code"] == -2 for branch in snapshot["branches"])

    slices = snapshot["slices"]
    busy = [index for index, slice in enumerate(slices) if slice["allocations"]]
    first, last = busy[len(busy) // 3], busy[2 * len(busy) // 3]
    window = ["--from", f"{slices[first]['start'] + 1}ns", "--to", f"{slices[last]['end']}ns"]
    expected = stats(*window, source)
    kept = stats(*window, "--min-size", 100, "--max-size", 100, source)
    assert kept["allocations"] > 0
    for entries in snapshot["branches"], snapshot["sites"]:
        allocated, alive = (sum_cells(entries, at, range(first, last + 1)) for at in (1, 3))
        assert allocated == [expected["bytes_allocated"], expected["allocations"]]
        assert alive == [kept["bytes_allocated"], kept["allocations"]]
        assert sum_cells(entries, 5, range(last + 1))[0] == expected["live_bytes"]
    assert slices[last]["heap"] == expected["live_bytes"]


class Stretch:
    """The middle of a recording's busy slices, as a URL and as options."""

    def __init__(self, source, is_busy):
        html = export(source, source.with_suffix(".html"))
        self.source, self.whole_url = source, html.as_uri()
        snapshot = snapshot_of(html.read_text())
        busy = [each for each in snapshot["slices"] if is_busy(snapshot, each)]
        self.start, self.end = busy[len(busy) // 4]["start"], busy[3 * len(busy) // 4]["end"]
        self.url = f"{self.whole_url}#from={self.start / 1e9}&to={self.end / 1e9}"
        self.window = ["--from", f"{self.start + 1}ns", "--to", f"{self.end}ns"]

    def ask(self, *arguments):
        return json.loads(tracereader(*arguments, "--json", self.source).stdout)

    def amounts(self, metric, *options):
        """What `report` has, as {function: Counter of bytes and blocks}."""
        sums = defaultdict(Counter)
        for site in self.ask("report", "--by", metric, "--top", 0, *options)["sites"]:
            sums[site["stack"][0]["function"]].update(bytes=site["bytes"], blocks=site["blocks"])
        return sums


def as_row(amount):
    return size(amount["bytes"]), f"{amount['blocks']:,}"


@pytest.fixture(scope="module")
def stretch(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stretch")
    recording = ["record", "--latency", "-o", folder / "run.trace", "--"]
    tracereader(*recording, program("dashboard/every_metric.c"), env={"LIBTRACE_DIR": folder})
    return Stretch(folder / "run.trace", lambda _, each: each["allocations"])


@pytest.mark.parametrize(
    "metric, function",
    [
        ("temporary", "hold_briefly"),
        ("lifetime", "hand_over"),
        ("realloc", "grow"),
        ("cross-thread", "hand_over"),
        ("mapped", "map_pages"),
        ("span", "leak"),
    ],
)
def test_a_range_narrows_a_metric_as_the_time_filters_do(page, stretch, metric, function):
    expected = stretch.amounts(metric, *stretch.window)
    assert 0 < expected[function]["blocks"] < 29
    page.open(f"{stretch.url}&metric={metric}")
    assert page.sites() == {name: as_row(amount) for name, amount in expected.items()}


def test_growth_in_a_range_is_the_gain_between_its_ends(page, stretch):
    before, after = (stretch.amounts("peak", f"--at={ns}ns") for ns in (stretch.start, stretch.end))
    page.open(f"{stretch.url}&metric=growth")
    for name in "leak", "grow":
        assert page.sites()[name] == as_row(after[name] - before[name])


@pytest.mark.parametrize(("call", "function"), [("mmap", "map_more"), ("mremap", "extend")])
def test_growth_in_a_range_has_the_mappings(page, program, trace, tmp_path, call, function):
    run = trace(program("report/growing.c", "-O0"), call)
    page.open(export(run.folder, tmp_path / "t.html").as_uri() + "#metric=growth&from=0&to=1000")
    assert page.sites()[function][0] == size(100 * 64 * 1024)


def test_growth_up_to_the_end_of_a_run_is_not_undone_by_its_exit(page, program, trace, tmp_path):
    run = trace(program("report/growing.c", "-O0"), "malloc")
    page.open(export(run.folder, tmp_path / "t.html").as_uri() + "#metric=growth&from=0&to=1000")
    assert page.sites()["main"] == (size(99 * 64 * 1024), "99")


def test_pinned_pages_go_to_the_range_that_allocated_their_blocks(page, stretch):
    page.open(f"{stretch.url}&metric=pinned")
    assert page.sites()["leak"][1] == as_row(stretch.amounts("bytes", *stretch.window)["leak"])[1]
    page.open(f"{stretch.whole_url}#metric=pinned&from=0&to=1000")
    assert page.sites()["leak"] == as_row(stretch.amounts("pinned")["leak"])


def assert_shows_times(page, name, times):
    figures = [times["percentiles_ns"][percent] for percent in ("50", "90", "99", "99.9")]
    figures = map(duration, [times["total_ns"], *figures, times["max_ns"]])
    row = "\t".join([f"{times['count']:,}", *figures])
    assert re.search(rf"^{re.escape(name)}( and .*)?\t{row}$", page.text("#tab-latency tr"), re.M)


def test_latency_in_a_range_agrees_with_the_time_filters(page, stretch):
    expected = stretch.ask("latency", "--top", 10, *stretch.window)
    page.open(f"{stretch.url}&tab=latency")
    assert {"malloc", "realloc", "free"} <= {times["call"] for times in expected["calls"]}
    for times in expected["calls"]:
        assert_shows_times(page, times["call"], times)
    (work,) = expected["spans"]
    assert_shows_times(page, "work", work)
    slowest = page.texts("#tab-latency .scrolls:last-of-type td:last-child")
    assert slowest == [duration(call["duration_ns"]) for call in expected["slowest"]]


def test_collector_phases_have_rows_and_percentiles(page, tmp_path):
    def has_phase(snapshot, each):
        spans = snapshot["spans"]
        return any(
            span["collector"] and each["start"] < span["end"] <= each["end"] for span in spans
        )

    source = tmp_path / "sample.events"
    source.write_bytes(unpacked_fixture("ocaml-5.3.events"))
    stretch = Stretch(source, has_phase)
    for url, window in (f"{stretch.whole_url}#", []), (stretch.url, stretch.window):
        expected = stretch.ask("latency", *window)
        page.open(f"{url}&tab=latency")
        assert expected["collector"]["pauses"]["count"] > 0
        assert_shows_times(page, "(collector pauses)", expected["collector"]["pauses"])
        assert_shows_times(
            page, "minor", next(s for s in expected["spans"] if s["name"] == "minor")
        )
        page.press("3")
        assert [page.has_colour(row, COLLECTOR_COLOUR) for row in (0, 1)] == [True, True]


def test_file_and_server_fold_and_suppress_as_report_does(page, stretch, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("leak:^leak$\n")
    options = ["--fold", "hand_over", "--suppressions", rules]
    html = export(stretch.source, tmp_path / "page.html", *options)
    with serving(*options, stretch.source) as server:
        for url in html.as_uri(), server.url:
            page.open(f"{url}#metric=cross-thread")
            wait_for(lambda: page.text("#state").startswith("Ended"))
            assert list(page.sites()) == ["main"]
            for selection in "", "&from=0&to=1000":
                page.open(f"{url}#metric=leaks{selection}")
                assert "in 30 blocks suppressed" in page.text("#headline")
                assert "leak" not in page.sites()

    page.open(export(stretch.source, html, "--no-fold").as_uri() + "#metric=bytes&zoom=")
    assert "_start" in page.texts(".frame")
