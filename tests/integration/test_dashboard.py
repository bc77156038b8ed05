"""The page in a browser, live and as a file."""

import base64
import json
import re
import zlib

import pytest
from dashboard_support import (
    EVENTS_HEADER,
    Page,
    handle_requests,
    running,
    serving,
    start_chromium,
    wait_for,
)
from support import LIBTRACE, require, run, stats, tracereader

ODD_NAME = "</script><img src=x onerror=alert(1)>\x1b[2J"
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


def export(source, path, *options):
    result = tracereader("export", "-o", path, *options, source, status=None)
    if "built without" in result.stderr:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    return path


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


def snapshot_of(html):
    (packed,) = re.findall(r'<script id="snapshot"[^>]*>([^<]*)<', html)
    return json.loads(zlib.decompress(base64.b64decode(packed)))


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
