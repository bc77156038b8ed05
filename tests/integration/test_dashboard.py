"""The page in a browser, live and as a file."""

import json
import re
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, Decimal

import pytest
from dashboard_support import (
    EVENTS_HEADER,
    Page,
    export,
    handle_requests,
    running,
    serving,
    snapshot_of,
    start_chromium,
    wait_for,
)
from support import LIBTRACE, require, run, stats, tracereader, unpacked_fixture

ODD_NAME = "</script><img src=x onerror=alert(1)>\x1b[2J"
COLLECTOR_COLOUR = [0xF3, 0xB0, 0x79]
LEFT, RIGHT, DOWN, ENTER, ESCAPE = "\ue012", "\ue014", "\ue015", "\ue007", "\ue00c"


@pytest.fixture(scope="module")
def browser():
    driver = start_chromium()
    yield driver
    driver.quit()


@pytest.fixture
def page(browser):
    page = Page(browser)
    yield page
    assert page.errors() == []
    browser.get("about:blank")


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


def test_range_shows_what_was_allocated_then_and_is_still_alive(page, report):
    page.open(f"{report}#metric=leaks")
    assert page.sites()["forget_session"] == ("195 KiB", "200")

    # Each round follows a pause of 0.3 s, so this range starts within the second pause.
    lanes = snapshot_of(page.driver.page_source)["lanes"]
    starts = sorted(lane["start"] for lane in lanes if lane["spans"])
    page.open(f"{report}#from={starts[1] / 1e9 - 0.15}&to=1000")
    assert page.sites()["forget_session"] == ("97.7 KiB", "100")
    assert not {"load_settings", "format_reply"} & set(page.sites())
    page.press("m")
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
    page.open(export(traced.folder, tmp_path / "page.html").as_uri())
    assert page.text("#badges") == "Incomplete"
    assert "events were lost" in page.text("#notes")
    assert page.text("#heap-title") == "Heap (unknown)"
    assert {blocks[0] for _, blocks in page.sites().values()} == {"≥"}


def sum_cells(entries, field, slices):
    cells = [e["cells"][i : i + 7] for e in entries for i in range(0, len(e["cells"]), 7)]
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


def spelt(value, base, units):
    """As the page spells a size or a time."""
    unit = 0
    while value >= base - 0.5:
        value, unit = value / base, unit + 1
    decimals = 0 if not unit or value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{Decimal(value).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)} {units[unit]}"


def size(count):
    return spelt(count, 1024, ["B", "KiB", "MiB"])


def duration(ns):
    return "-" if ns is None else spelt(ns, 1000, ["ns", "µs", "ms", "s"])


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
    slowest = page.texts("#tab-latency table:last-of-type td:last-child")
    assert slowest == [duration(call["duration_ns"]) for call in expected["slowest"]]


def test_collector_phases_have_lanes_and_percentiles(page, tmp_path):
    def has_phase(snapshot, each):
        spans = (span for lane in snapshot["lanes"] for span in lane["spans"])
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
        assert [page.has_colour(lane, COLLECTOR_COLOUR) for lane in (0, 1)] == [True, True]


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
