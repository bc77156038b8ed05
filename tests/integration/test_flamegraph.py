"""The `export` command, and its flame graphs as an XML parser and a browser see them."""

import json
import os
import re
import resource
import signal
import xml.etree.ElementTree as ET

import pytest
from support import BUILD, TOP, require, run, tracereader

SVG = "{http://www.w3.org/2000/svg}"
OLD, NEW = TOP / "examples/index_old.c", TOP / "examples/index_new.c"


def draw(*arguments):
    return tracereader("export", "--format", "flamegraph", "-o", "-", *arguments).stdout


def boxes(picture):
    """By name, which must not repeat."""
    groups = ET.fromstring(picture).find(f"{SVG}g[@id='boxes']")
    found = {group.get("data-name"): group for group in groups}
    assert len(found) == len(groups)
    return found


def width(box):
    return int(box.get("data-box").split()[1])


def test_widths_are_the_known_amounts(program):
    found = boxes(draw("--", program(OLD)))
    assert {name: width(box) for name, box in found.items()} == {
        "all": 297_536,
        "main": 297_536,
        "add_entry": 232_000,
        "open_buffer": 65_536,
    }
    drawn = {name: float(box.find(f"{SVG}rect").get("width")) for name, box in found.items()}
    assert drawn["open_buffer"] / drawn["all"] == pytest.approx(65_536 / 297_536, abs=0.002)
    assert "227 KiB in 2,000 blocks (78.0%)" in found["add_entry"].find(f"{SVG}title").text
    assert found["add_entry"].find(f"{SVG}text").text == "add_entry"


def test_every_metric_is_drawn_with_the_total_of_its_report(tmp_path):
    folder = tmp_path / "queue.trace"
    tracereader("record", "-q", "-o", folder, "--", BUILD / "examples/queue")
    listed = tracereader("report", "--by", "?", folder, status=2).stderr
    metrics = re.search(r"one of ([-\w, ]+)", listed)[1].split(", ")
    assert len(metrics) > 10
    for metric in metrics:
        report = json.loads(tracereader("report", "--json", "--by", metric, folder).stdout)
        if metric == "rss":  # of its parts, only the heap and the mappings have sites
            report["bytes"] = sum(site["bytes"] for site in report["sites"])
        graph = ET.fromstring(draw("--by", metric, folder)).find(f"{SVG}g[@id='boxes']")
        assert (width(graph[0]) if len(graph) else 0) in (report["bytes"], report["blocks"]), metric


def test_a_diff_shows_growth_in_red_and_shrinking_in_blue(program, trace):
    found = boxes(draw("--baseline", trace(program(OLD)).folder, "--", program(NEW)))
    for name, figure in ("add_entry", "+293 KiB"), ("open_buffer", "-48.0 KiB"):
        red, _, blue = bytes.fromhex(found[name].find(f"{SVG}rect").get("fill")[1:])
        assert found[name].get("data-figure") == figure
        assert (red > blue) == figure.startswith("+")
    assert width(found["open_buffer"]) == 64 << 10


@pytest.fixture
def odd_names(program, tmp_path):
    require("objcopy")
    name = b'</text><script>x="&amp;]]>\x1b\xff\xef\xbf\xbf'
    odd = os.fsencode(tmp_path) + b"/<a>&'\"\xfe"
    run("objcopy", b"--redefine-sym=add_entry=" + name, program(OLD, "-g0"), odd)
    return odd


def test_odd_names_stay_text(odd_names):
    picture = draw("--with-arguments", "--", odd_names, "</svg>")
    root = ET.fromstring(picture)
    assert len(list(root.iter(f"{SVG}script"))) == 1
    assert any(
        '</text><script>x="&amp;]]>\\x1b\\xff' in title.text for title in root.iter(f"{SVG}title")
    )
    assert "</svg>" in root.find(f"{SVG}text[@id='title']").text


@pytest.mark.browser
@pytest.mark.every_browser
def test_a_browser_zooms_resets_and_searches(page, program, tmp_path):
    picture = tmp_path / "graph.svg"
    picture.write_text(draw("--", program(OLD)))
    page.driver.get(picture.as_uri())

    def share(name):
        script = "return document.querySelector(arguments[0]).getBoundingClientRect().width"
        part, whole = (
            page.driver.execute_script(script, f"[data-name={each}] rect") for each in (name, "all")
        )
        return round(part / whole, 2)

    assert page.texts("button:not([hidden])") == []
    page.click("[data-name=open_buffer]")
    assert (share("open_buffer"), share("add_entry")) == (1, 0)
    page.click("button", "Reset zoom")
    assert (share("open_buffer"), share("add_entry")) == (0.22, 0.78)
    assert page.texts("button:not([hidden])") == []
    page.press("/", "^OPEN.b")
    assert "Matched: 22.0%" in page.driver.execute_script(
        "return document.querySelector('#status').textContent"
    )


def small_files():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def test_a_failed_export_leaves_the_file_as_it_was(program, trace, tmp_path):
    whole = trace(program(OLD)).folder
    counted = trace(program(OLD), env={"LIBTRACE_MODE": "counters"}).folder
    out = tmp_path / "out/graph.SVG"
    out.parent.mkdir()
    out.write_text("earlier")
    for source, options, cause in (
        (tmp_path / "missing", {}, "missing"),
        (counted, {}, "'peak' is unknown"),
        (whole, {"preexec_fn": small_files}, "cannot write"),
    ):
        assert cause in tracereader("export", "-o", out, source, status=2, **options).stderr
        assert list(out.parent.iterdir()) == [out] and out.read_text() == "earlier"

    tracereader("export", "-o", out, whole)
    assert "add_entry" in boxes(out.read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--format FORMAT -o OUT"),
        (["-o", "graph"], "does not tell the format"),
        (["--format", "flamegraph"], "-o OUT"),
        (["--format", "flamegrap", "-o", "-"], "did you mean 'flamegraph'"),
        (["-o", "a.svg", "--follow"], "does not apply to the format 'flamegraph'"),
    ],
)
def test_bad_usage_is_explained(arguments, message, tmp_path):
    assert message in tracereader("export", *arguments, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
