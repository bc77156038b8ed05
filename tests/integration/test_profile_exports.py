"""pprof, folded, heaptrack and prometheus, each read by its real consumer."""

import re
from collections import Counter

import export_support
import pytest
import support
from export_support import (
    KEPT_BYTES,
    MENDED,
    PASSING_BYTES,
    REQUESTS,
    export,
    exposition,
    values_of,
)

SAMPLE_TYPES = {
    "alloc_objects": "allocations",
    "alloc_space": "bytes_allocated",
    "inuse_objects": "live_blocks",
    "inuse_space": "live_bytes",
}


@pytest.fixture(scope="module")
def run(program, tmp_path_factory):
    return export_support.record(program, tmp_path_factory.mktemp("exported"))


@pytest.fixture(scope="module")
def figures(run):
    figures = support.stats(run)
    support.assert_whole(figures)
    assert (len(figures["processes"]), figures["threads"]) == (3, 9)
    return figures


@pytest.fixture
def sampled(program, trace):
    settings = {"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": "16K"}
    return trace(program("exported.c"), env=settings)


@pytest.fixture
def counted(program, trace):
    return trace(program("exported.c"), env={"LIBTRACE_MODE": "counters"})


@pytest.fixture
def awkward_function(program, trace, tmp_path):
    """A run in which handle_request has the awkward name."""
    support.require("objcopy")
    renaming = b"handle_request=" + export_support.AWKWARD
    binary = tmp_path / "renamed"
    support.run("objcopy", "-g", "--redefine-sym", renaming, program("exported.c"), binary)
    return trace(binary)


def pprof(path, *options):
    support.require("go")
    return support.run("go", "tool", "pprof", "-symbolize=none", *options, path).stdout


def pprof_total(path, sample_type, *options):
    top = pprof(path, "-top", "-nodefraction=0", "-unit=B", f"-{sample_type}", *options)
    return int(re.search(r"accounting for (\d+)", top)[1])


def test_pprof_totals(run, figures, tmp_path):
    path = export(run, tmp_path / "heap.pb.gz")
    for sample_type, key in SAMPLE_TYPES.items():
        assert pprof_total(path, sample_type) == figures[key]


def test_pprof_labels_and_inlined_frames(run, figures, tmp_path):
    path = export(run, tmp_path / "heap.pprof")
    assert pprof_total(path, "inuse_space", "-tagfocus=span=request") == REQUESTS * KEPT_BYTES
    assert pprof_total(path, "alloc_space", "-tagfocus=span=b;c") == REQUESTS * PASSING_BYTES
    assert pprof_total(path, "inuse_space", "-tagfocus=span=b;c") == 0
    (first,) = (process for process in figures["processes"] if process["end"] == "exec")
    pid = first["pid"]
    expected = sum(each["allocations"] for each in figures["processes"] if each["pid"] == pid)
    assert pprof_total(path, "alloc_objects", f"-tagfocus=pid={pid}") == expected

    raw = pprof(path, "-raw")
    for label in ("process", "span", "thread"):
        assert f"{label}:[{MENDED}]" in raw
    line = support.line_of("exported.c", "kept here")
    assert re.search(rf"keep_inlined \S*exported.c:{line}\b.*\n\s+handle_request ", raw)


def test_pprof_scales_samples(sampled, tmp_path):
    path = export(sampled.folder, tmp_path / "heap.pprof")
    assert pprof_total(path, "inuse_space") == sampled.stats()["live_bytes"] > 0
    assert "Period: 16384" in pprof(path, "-raw")


@pytest.mark.parametrize("name", ["heap.pprof", "heap.folded"])
def test_profiles_need_blocks(counted, tracereader, tmp_path, name):
    result = tracereader("export", "-o", tmp_path / name, counted.folder, status=2)
    assert "no blocks" in result.stderr
    assert not (tmp_path / name).exists()


def flame_titles(path):
    """What flamegraph.pl draws: the weight of each name."""
    support.require("perl")
    finder = 'print grep { -f } map { "$_/Devel/NYTProf/flamegraph.pl" } @INC'
    script = support.run("perl", "-e", finder).stdout
    if not script:
        pytest.skip("flamegraph.pl is not installed")
    result = support.run("perl", script, "--minwidth=0", path)
    assert result.stderr == ""
    weights = Counter()
    for name, weight in re.findall(r"<title>(.*?) \(([\d,]+) samples", result.stdout):
        weights[name] += int(weight.replace(",", ""))
    return weights


@pytest.mark.parametrize(
    ("metric", "key"),
    [("peak", "peak_bytes"), ("bytes", "bytes_allocated"), ("allocations", "allocations")],
)
def test_folded_totals(run, figures, tmp_path, metric, key):
    weights = flame_titles(export(run, tmp_path / "heap.folded", "--by", metric))
    assert weights["all"] == figures[key]
    assert 0 < weights["keep_inlined"] <= weights["handle_request"]


def test_folded_escapes_names(awkward_function, tmp_path):
    path = export(awkward_function.folder, tmp_path / "heap.folded", "--by", "allocations")
    (weight,) = (weight for name, weight in flame_titles(path).items() if r"b:c\n" in name)
    assert weight == 2 * REQUESTS


def test_folded_without_stacks(program, trace, tracereader):
    run = trace(program("exported.c"), env={"LIBTRACE_MODE": "events"})
    text = tracereader("export", "--format=folded", "--by=bytes", "-o-", run.folder).stdout
    assert text == f"[no stack] {run.stats()['bytes_allocated']}\n"


def heaptrack_costs(path, kind):
    """heaptrack_print's summary, and its exact cost for each stack."""
    support.require("heaptrack_print")
    stacks = path.with_name("stacks.txt")
    result = support.run("heaptrack_print", "--flamegraph-cost-type", kind, "-F", stacks, path)
    assert result.stderr == ""
    lines = (line.rpartition(" ") for line in stacks.read_text().splitlines())
    return result.stdout, [(stack, int(cost)) for stack, _, cost in lines]


def heaptrack_total(path, kind, within=""):
    return sum(cost for stack, cost in heaptrack_costs(path, kind)[1] if within in stack)


@pytest.mark.parametrize("name", ["run.heaptrack", "run.heaptrack.gz", "run.heaptrack.zst"])
def test_heaptrack_totals(run, figures, tmp_path, name):
    path = export(run, tmp_path / name)
    assert heaptrack_total(path, "allocations") == figures["allocations"]
    assert heaptrack_total(path, "leaked") == figures["live_bytes"]
    assert heaptrack_total(path, "peak") == figures["peak_bytes"]
    assert heaptrack_total(path, "leaked", "keep_inlined") == REQUESTS * KEPT_BYTES


def test_heaptrack_peak_leaves_out_ended_processes(program, trace, tmp_path):
    run = trace("sh", "-c", '"$0" again; "$0" again; "$0" again', program("exported.c"))
    figures = run.stats()
    path = export(run.folder, tmp_path / "run.heaptrack")
    assert heaptrack_total(path, "peak") == figures["peak_bytes"] < figures["live_bytes"] / 2
    assert heaptrack_total(path, "leaked") == figures["live_bytes"]
    assert heaptrack_total(path, "allocations") == figures["allocations"]


def test_heaptrack_escapes_names(awkward_function, tmp_path):
    path = export(awkward_function.folder, tmp_path / "run.heaptrack")
    assert heaptrack_total(path, "allocations", r'a"b;c\n') == 2 * REQUESTS


def test_heaptrack_refuses_samples(sampled, tracereader, tmp_path):
    result = tracereader("export", "-o", tmp_path / "run.heaptrack", sampled.folder, status=2)
    assert "needs every call" in result.stderr
    assert not (tmp_path / "run.heaptrack").exists()


def test_prometheus_figures(run, figures, tmp_path):
    samples = exposition(export(run, tmp_path / "heap.prom").read_text())
    for name, key in {
        "allocations_total": "allocations",
        "frees_total": "frees",
        "allocated_bytes_total": "bytes_allocated",
        "live_bytes": "live_bytes",
        "live_blocks": "live_blocks",
        "peak_bytes": "peak_bytes",
        "threads_total": "threads",
        "allocation_size_bytes_count": "allocations",
        "allocation_size_bytes_sum": "bytes_allocated",
    }.items():
        expected = sorted(process[key] for process in figures["processes"])
        assert values_of(samples, name, command=MENDED) == expected

    def at_most(size):
        return sum(values_of(samples, "allocation_size_bytes_bucket", le=size))

    assert at_most("8192") - at_most("4096") == REQUESTS
    assert at_most("+Inf") == figures["allocations"]


def test_prometheus_labels_estimates_and_omits_the_unknown(sampled, counted, tmp_path):
    samples = exposition(export(sampled.folder, tmp_path / "heap.prom").read_text())
    assert sum(values_of(samples, "live_bytes", estimated="true")) == sampled.stats()["live_bytes"]
    assert values_of(samples, "allocations_total", estimated="true") == []

    samples = exposition(export(counted.folder, tmp_path / "heap.prom").read_text())
    assert values_of(samples, "live_bytes") == []
    assert sum(values_of(samples, "allocations_total")) == counted.stats()["allocations"]


def test_prometheus_file_is_kept_current(program, tmp_path):
    path = tmp_path / "textfiles" / "heap.prom"
    path.parent.mkdir()

    def shows_the_kept_block():
        return path.exists() and re.search(r'le="8192"\} [1-9]', path.read_text())

    with export_support.exporting_live(program, 0, "-o", path, "--interval=20ms") as reader:
        export_support.wait_until(shows_the_kept_block)
        assert values_of(exposition(path.read_text()), "running") == [1]
    assert reader.returncode == 0
    assert values_of(exposition(path.read_text()), "running") == [0]
    assert list(path.parent.iterdir()) == [path]
