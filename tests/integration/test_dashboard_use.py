"""Finding one's way in the page: processes, search, Back, small screens, and what it says."""

import contextlib
import json
import re
import shutil

import pytest
from dashboard_support import export, handle_requests, serving, size, snapshot_of, wait_for
from support import line_of, require, run, stats, tracereader

pytestmark = pytest.mark.browser

FAMILY = "dashboard/family.c"
ESCAPE = "\ue00c"


class Recording:
    def __init__(self, folder, *command, options=(), **settings):
        self.source = folder / "run.trace"
        settings["env"] = {"LIBTRACE_DIR": folder / "rings", **settings.get("env", {})}
        tracereader("record", "-o", self.source, *options, "--", *command, **settings)
        self.url = export(self.source, folder / "run.html").as_uri()

    def report(self, metric, *options):
        arguments = ["report", "--json", "--top", 0, "--by", metric, *options, self.source]
        return json.loads(tracereader(*arguments).stdout)


@pytest.fixture(scope="module")
def family(program, tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("family"), program(FAMILY))


@pytest.fixture(scope="module")
def service(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    return Recording(folder, program("dashboard/service.c"), input="\n", status=3)


def rows(page, selector):
    return [row.replace("\n", "").split("\t") for row in page.texts(f"{selector} tr")]


def pick(page, pid):
    page.press("6")
    page.click(f"#tab-processes [data-key^='{pid}-']")
    wait_for(lambda: f"pid {pid}" in page.text("#title"))


@pytest.mark.every_browser
def test_each_process_is_listed_and_can_be_shown_by_itself(page, family):
    processes = stats(family.source)["processes"]
    (aborted,) = (process for process in processes if process["signal"])
    page.open(family.url)
    assert f"(pid {aborted['pid']}): killed by signal 6" in page.text("#notes")
    page.press("6")
    listed = {int(row[1]): row for row in rows(page, "#tab-processes")[1:]}
    assert next(iter(listed)) == aborted["pid"]
    assert len(listed) == len(processes) == 4

    for process in processes:
        pid = process["pid"]
        end = "killed by signal 6 (Aborted)" if process is aborted else "exited with status 0"
        assert (listed[pid][3], listed[pid][2]) == (end, size(process["peak_bytes"]))
        pick(page, pid)
        assert page.text("#state") == f"Ended: {end}"
        assert page.tiles()["Peak heap"] == size(process["peak_bytes"])
        for metric in "leaks", "peak":
            page.click("#metrics button", metric)
            sites = family.report(metric, "--process", pid)["sites"]
            assert set(page.sites()) == {site["stack"][0]["function"] for site in sites}
        assert size(process["peak_bytes"]) in page.text("#headline")
        page.drag(0.001, 0.999)
        assert f"highest heap {size(process['peak_bytes'])}" in page.text("#range")
        page.press(ESCAPE, "3")
        assert page.texts(".threads .cut") == [f"family {pid}"]

    page.open(page.driver.current_url)
    page.click("#notes button", "Show all processes")
    wait_for(lambda: "in 4 processes" in page.text("#tiles"))


@pytest.mark.every_browser
def test_a_live_page_follows_one_process(page, program):
    with serving("--", program(FAMILY)) as server:
        page.open(server.url)
        wait_for(lambda: "killed by signal 6" in page.text("#notes"))
        parent = re.search(r"pid (\d+)", page.text("#title"))[1]
        page.click("#notes button", "Show it")
        wait_for(page.sites, {"give_up": ("777 B", "1")}.__eq__)
        pick(page, parent)
        wait_for(page.sites, {"remember": ("1.00 KiB", "2")}.__eq__)
        assert page.text("#state") == "Live"
        server.process.stdin.close()
        wait_for(lambda: page.text("#state") == "Ended: exited with status 0")

        page.open(f"{server.url}#process=1-0")
        assert len(rows(page, "#tab-processes")) == 5


@pytest.mark.parametrize(
    "query, expected",
    [
        ("serve_client", ("2.93 KiB", "10")),
        ("READ_CONFIG", ("1.00 KiB", "2")),
        (f"family.c:{line_of(FAMILY, 'second call')}", ("24 B", "1")),
        (f"family.c:{line_of(FAMILY, 'the site')}", ("3.93 KiB", "12")),
    ],
)
def test_a_search_lists_the_sites_under_a_caller_or_a_line(page, family, query, expected):
    page.open(f"{family.url}#metric=leaks")
    page.press("/", query)
    assert page.sites() == {"remember": expected}
    assert f"Under what matches: {expected[0]}" in page.text("#sites")
    assert page.texts(".frame.match")
    page.press("0")
    assert page.text("#sites") == "No call site or caller matches."


def test_a_search_reaches_stacks_that_are_too_small_to_list(page, program, tmp_path):
    many = Recording(tmp_path, program("dashboard/many_stacks.c", "-O0", "-DDEPTH=12"))
    page.open(f"{many.url}#metric=leaks&search=right")
    expected = many.report("leaks", "--function", "right")
    assert page.sites() == {"descend": (size(expected["bytes"]), f"{expected['blocks']:,}")}


@pytest.mark.every_browser
def test_back_undoes_a_tab_a_range_a_zoom_and_a_process(page, family):
    def view():
        return (
            page.text("#title"),
            page.text("#range"),
            page.texts("#tab-sites:not([hidden]) .frame"),
            page.text("nav [aria-pressed=true]"),
        )

    page.open(f"{family.url}#metric=leaks")
    views = []
    for step in (
        lambda: page.drag(0.001, 0.999),
        lambda: page.click(".frame", "serve_client"),
        lambda: page.press("2"),
        lambda: page.click("#notes button", "Show it"),
    ):
        views.append(view())
        step()
        wait_for(view, views[-1].__ne__)
    page.press("/", "a few letters", ESCAPE)
    for earlier in reversed(views):
        page.driver.back()
        wait_for(view, earlier.__eq__)


@pytest.mark.parametrize("selection", ["", "&from=0&to=0.000001"])
def test_the_legend_leads_to_its_site_also_if_that_leaks_nothing(page, family, selection):
    page.open(f"{family.url}#metric=leaks{selection}")
    page.click("#legend button", "sort_in_memory")
    assert page.sites() == {"sort_in_memory": ("5.00 MiB", "1")}
    assert "main" in page.text("tr.stack")


def test_space_is_not_lost_to_a_redraw(page, program):
    with serving("--", program("dashboard/service.c")) as server:
        page.open(server.url)
        page.focus("#tabs [data-key=threads]")
        page.actions().key_down(" ").perform()
        # Long enough for snapshots to arrive, which would replace the button.
        for _ in range(3):
            handle_requests(server.process)
        page.actions().key_up(" ").perform()
        wait_for(lambda: page.text("nav [aria-pressed=true]") == "Threads")


@pytest.mark.parametrize("width", [860, 390])
def test_names_and_places_can_be_read_on_a_small_screen(page, program, tmp_path, width):
    long_name = "remember_the_configuration_of_every_client_that_has_ever_connected"
    Recording(tmp_path, program(FAMILY, f"-Dremember={long_name}"))
    # A desktop's windows cannot be this narrow.
    frame = tmp_path / "frame.html"
    frame.write_text(f"<iframe src='run.html#metric=lifetime' width={width} height=900></iframe>")
    page.driver.get(frame.as_uri())
    page.driver.switch_to.frame(0)
    wait_for(lambda: long_name in page.text("#sites"))
    assert f"family.c:{line_of(FAMILY, 'the site')}" in page.text("#sites")
    overflowing = """
        return [...document.querySelectorAll("html, #sites td, #sites td button")]
            .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.innerText)
    """
    assert page.driver.execute_script(overflowing) == []
    for tab in "blocks", "threads", "latency", "processes":
        page.driver.execute_script(f"location.hash = 'tab={tab}'")
        wait_for(lambda tab=tab: page.texts(f"#tab-{tab}:not([hidden])"))
        assert page.driver.execute_script(overflowing) == []


def test_estimates_have_the_margins_of_the_report(page, program, tmp_path):
    sampling = {"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": "4K"}
    sampled = Recording(
        tmp_path, program("dashboard/service.c"), input="\n", status=3, env=sampling
    )
    (site,) = (
        s for s in sampled.report("leaks")["sites"] if s["stack"][0]["function"] == "forget_session"
    )
    for selection in "", "&from=0&to=1000":
        page.open(f"{sampled.url}#metric=leaks{selection}")
        assert page.sites()["forget_session"] == (
            f"≈ {size(site['bytes'])}± {size(site['bytes_error'])}",
            f"≈ {site['blocks']}± {site['blocks_error']}",
        )
        assert "±" in page.text("#headline")
    page.open(f"{sampled.url}#metric=peak")
    (margin,) = re.findall(r"Peak heap\s+≈ .*\s+(± [\d.]+ \w+)", page.text("#tiles"))
    assert margin in page.text("#headline")


def test_lifetime_and_span_have_the_columns_that_answer_them(page, service):
    page.open(f"{service.url}#metric=lifetime")
    headings, *sites = rows(page, "#sites")
    by_name = {site[3]: dict(zip(headings, site, strict=True)) for site in sites}
    assert [by_name["forget_session"][key] for key in ("Median", "Longest", "Not freed")] == [
        "not freed",
        "-",
        "100",
    ]
    assert by_name["format_reply"]["Median"].startswith("<")
    assert by_name["format_reply"]["Not freed"] == "0"

    page.click("#metrics button", "span")
    assert {site[3]: site[-1] for site in rows(page, "#sites")} == {
        "Call site": "Still live",
        "format_reply": "0 B",
        "forget_session": "97.7 KiB",
    }
    span = dict(zip(*rows(page, "#metric-table"), strict=True))
    assert (span["Count"], span["Allocated"], span["Outlived it"]) == ("100", "391 KiB", "97.7 KiB")


def test_counters_mode_has_sizes(page, program, trace, tmp_path):
    counted = trace(
        program("dashboard/service.c"), input="\n", status=3, env={"LIBTRACE_MODE": "counters"}
    )
    page.open(export(counted.folder, tmp_path / "page.html").as_uri() + "#tab=blocks")
    assert re.search(r"≤ 8 KiB\s+10\s", page.text("#tab-blocks"))


def test_filters_are_named_and_a_counter_outlasts_from(page, service, tmp_path):
    options = ["--from", "-1ns", "--min-size", "1K", "--function", "main"]
    page.open(export(service.source, tmp_path / "page.html", *options).as_uri() + "#tab=counters")
    assert re.search(r"--from -1 ns\s+--min-size 1.00 KiB\s+--function main", page.text("#notes"))
    assert "last 100 · from 100 to 100" in page.text("#counters")


def test_a_stripped_frame_has_its_module_and_mapped_memory_a_hint(page, program, tmp_path):
    require("strip")
    stripped = shutil.copy(program(FAMILY), tmp_path / "bare")
    run("strip", stripped)
    page.open(Recording(tmp_path, stripped, "map").url + "#metric=leaks")
    for name in [*page.sites(), page.texts(".frame")[1]]:
        assert re.fullmatch(r"bare\+0x[\da-f]+", name)
    assert page.tiles()["Peak mapped"] == "64.0 MiB"
    page.click("#notes button", "Show who mapped it")
    assert list(page.sites().values()) == [("64.0 MiB", "1")]


def test_a_ninth_page_is_told_why_it_waits(page, service):
    with serving(service.source) as server:
        with contextlib.ExitStack() as others:
            for _ in range(8):
                others.enter_context(server.open_stalled_page())
            page.driver.get(server.url)
            wait_for(lambda: "Eight pages are open" in page.text("#refusal"))
        wait_for(page.sites)
        assert page.text("#refusal") == ""


def test_after_a_wrap_the_chart_is_whole_and_single_calls_say_their_period(
    page, program, trace, tmp_path
):
    traced = trace(program("long_run.c"), "spike", "serve=60", env={"LIBTRACE_SIZE": "1M"})
    html = export(traced.folder, tmp_path / "page.html")
    snapshot = snapshot_of(html.read_text())
    assert max(each["highest"] for each in snapshot["slices"]) == traced.stats()["peak_bytes"]
    assert sum(each["allocations"] for each in snapshot["slices"]) == traced.stats()["allocations"]
    page.open(html.as_uri())
    assert page.text("#badges") == ""
    assert page.sites() == {"spike": ("200 MiB", "200")}
    assert page.texts("#legend .code")[0] == "spike"
    for tab in "2", "3":
        page.press(tab)
        assert "kept only from" in page.text("main > section:not([hidden]) .warning")

    kept = snapshot["status"]["ledger"]["callsFrom"]
    page.open(f"{html.as_uri()}#metric=leaks&from=0&to={kept / 2e9}")
    assert page.sites() == {}
    assert "kept only from" in page.text("#headline")
    start = next(each["start"] for each in snapshot["slices"] if each["start"] >= kept)
    page.open(f"{html.as_uri()}#from={start / 1e9}&to=1000")
    calls = traced.dump("--from", f"{start + 1}ns", "--function", "leak")
    leaked = sum(event.get("size") == 4096 for event in calls)
    assert page.sites()["leak"] == (size(4096 * leaked), str(leaked))


def test_heap_mode_has_the_heap_of_each_process_and_no_single_calls(page, program, trace, tmp_path):
    traced = trace(program(FAMILY), env={"LIBTRACE_MODE": "heap"})
    page.open(export(traced.folder, tmp_path / "page.html").as_uri() + "#metric=leaks")
    assert page.sites()["remember"] == ("3.93 KiB", "12")
    page.press("2")
    assert re.search(r"≤ 512 B\s+10\s.*does not keep", page.text("#tab-blocks"), re.S)
    largest = max(traced.stats()["processes"], key=lambda process: process["peak_bytes"])
    pick(page, largest["pid"])
    page.click("#metrics button", "peak")
    assert page.sites() == {"sort_in_memory": ("5.00 MiB", "1")}


@pytest.mark.parametrize("command", ["export", "serve"])
def test_what_is_lost_and_who_holds_the_rest(page, program, tmp_path, command):
    lossy = program("dashboard/lossy.c")
    with contextlib.ExitStack() as stack:
        if command == "serve":
            page.open(stack.enter_context(serving("--", lossy)).url)
        else:
            page.open(export(lossy, tmp_path / "page.html", "--").as_uri())
        wait_for(lambda: "nothing points to 4.92 KiB in 10 blocks" in page.text("#notes"))
        page.click("#notes button", "Show where")
        # The line to fix comes first, though it has fewer bytes.
        assert list(page.sites().items()) == [
            ("lose_list", ("40 B", "5")),
            ("fill", ("4.88 KiB", "5")),
        ]
        assert re.search(
            r"never joined.*forget_thread lossy.c:\d+", page.text("#metric-table"), re.S
        )

        page.click("#metrics button", "holders")
        largest = rows(page, "#metric-table")[1]
        assert largest[:2] == ["cache -> 1 block from keep_cache -> 20 blocks from fill", "global"]
        assert largest[-1] == "21"
        assert page.sites()["fill"] == ("19.5 KiB", "20")
