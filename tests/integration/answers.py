"""What each command and export says about a trace, under the names that `stats --json` uses.

Each reader yields (figure, value). It yields nothing for what it says it cannot know. A value is an
int if it is given as exact, and otherwise an Estimate, an AtLeast or an Unlabelled.
"""

import gzip
import json
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from dashboard_support import snapshot_of
from support import require, run, tracereader

UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


@dataclass
class Estimate:
    value: int


@dataclass
class AtLeast:
    value: int


@dataclass
class Unlabelled:
    """How far it can be trusted is said elsewhere, in a note. Text is rounded to a `step`."""

    value: float
    step: float = 0


def report(metric, *source):
    return json.loads(tracereader("report", "--json", "--top=0", "--by", metric, *source).stdout)


def exported(name, *arguments):
    """The export's bytes, or None if it refuses this trace for what it lacks."""
    result = tracereader("export", "--format", name, "-o-", *arguments, status=None, text=False)
    if result.returncode == 2 and re.search(rb"needs every call|unknown|no blocks", result.stderr):
        return None
    assert result.returncode == 0, result.stderr
    return result.stdout


def from_reports(source):
    all_allocated = {"bytes": "bytes_allocated", "blocks": "allocations"}
    for metric, keys in {
        "peak": {"bytes": "peak_bytes"},
        "leaks": {"bytes": "live_bytes", "blocks": "live_blocks"},
        "allocations": all_allocated,
        "bytes": all_allocated,
        "lifetime": all_allocated,
        "temporary": {"allocations": "allocations"},
    }.items():
        found = report(metric, *source)
        if found["certainty"] == "unknown":
            continue
        kind = {"exact": int, "estimated": Estimate, "at_least": AtLeast}[found["certainty"]]
        parts = [found, *(found[key] for key in ("runtime", "suppressed") if key in found)]
        for key, figure in keys.items():
            yield f"{figure} by {metric}", kind(sum(part[key] for part in parts))


def from_check(source):
    """It judges each process by itself."""
    limits = ["--max-peak=0", "--max-allocations=0"]
    result = tracereader("check", "--json", *limits, *source, status=1)
    for name, figure in ("peak", "peak_bytes"), ("allocations", "allocations"):
        for failure in json.loads(result.stdout)["limits"][name]["failures"]:
            if failure["value"] is not None:
                yield f"{figure} of {failure['pid']}", Unlabelled(failure["value"])


def from_top(source):
    text = tracereader("top", *source).stdout
    for label, figure in ("Peak", "peak_bytes"), ("Bytes", "bytes_allocated"):
        if found := re.search(rf"\b{label} +~?(\d+\.?(\d*)) (\w*B)", text):
            unit = UNITS[found[3]]
            yield figure, Unlabelled(float(found[1]) * unit, unit / 10 ** len(found[2]))
    if found := re.search(r"\bAllocs +([\d,]+)$", text, re.M):
        yield "allocations", int(found[1].replace(",", ""))


def from_dashboard(source):
    status = snapshot_of(exported("html", *source).decode())["status"]
    for key, figure in {
        "peak": "peak_bytes",
        "allocations": "allocations",
        "frees": "frees",
        "allocated": "bytes_allocated",
    }.items():
        if status[key] and status[key]["value"] is not None:
            yield figure, (Estimate if status[key]["estimated"] else int)(status[key]["value"])


def from_prometheus(source):
    names = {
        "allocations_total": "allocations",
        "frees_total": "frees",
        "allocated_bytes_total": "bytes_allocated",
        "peak_bytes": "peak_bytes",
        "live_bytes": "live_bytes",
    }
    text = exported("prometheus", *source).decode()
    for name, labels, value in re.findall(r"^libtrace_(\w+)\{(.*)\} (\d+)$", text, re.M):
        if name in names:
            pid = re.search(r'\bpid="(\d+)"', labels)[1]
            yield (
                f"{names[name]} of {pid}",
                (Estimate if "estimated" in labels else int)(int(value)),
            )


def from_otlp(source):
    names = {"allocations": "allocations", "allocated": "bytes_allocated", "peak": "peak_bytes"}
    for line in exported("otlp", *source).splitlines():
        for process in json.loads(line).get("resourceMetrics", []):
            attributes = {each["key"]: each["value"] for each in process["resource"]["attributes"]}
            for metric in process["scopeMetrics"][0]["metrics"]:
                if figure := names.get(metric["name"].removeprefix("libtrace.")):
                    (point,) = (metric.get("sum") or metric["gauge"])["dataPoints"]
                    kind = Estimate if "estimated" in str(point.get("attributes")) else int
                    pid = attributes["process.pid"]["intValue"]
                    yield f"{figure} of {pid}", kind(int(point["asInt"]))


def total_of_folded(text):
    return sum(int(line.split()[-1]) for line in text.splitlines())


def from_folded(source):
    if (text := exported("folded", "--by=peak", *source)) is not None:
        yield "peak_bytes", Unlabelled(total_of_folded(text))


def from_flamegraph(source):
    text = exported("flamegraph", "--by=peak", *source) or b""
    for total in re.findall(rb'data-box="0 (\d+) 0"', text):
        yield "peak_bytes", Unlabelled(int(total))


def from_chrome(source):
    """A process's heap track reaches its peak."""
    highest = Counter()
    for event in json.loads(exported("chrome", *source))["traceEvents"]:
        if event["ph"] == "C" and event["name"].split()[0] == "heap":
            highest[event["pid"]] = max(highest[event["pid"]], event["args"]["bytes"])
    for pid, value in highest.items():
        yield f"peak_bytes of {pid}", Unlabelled(value)


def from_dump(source):
    """Only the calls that were recorded are there."""
    lines = tracereader("dump", "--json", *source).stdout.splitlines()
    sizes = [e["size"] for e in map(json.loads, lines) if e["event"] in ("alloc", "realloc")]
    yield "allocations", AtLeast(len(sizes))


def from_query(source):
    """It has rows only for the calls that were recorded, and also for blocks before --from."""
    if str(source[0]).startswith("--from"):
        return
    sql = "select count(*) as count from blocks"
    (row,) = json.loads(tracereader("query", "--json", sql, *source).stdout)
    yield "allocations", AtLeast(row["count"])


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield value
            value = shift = 0


def fields(message, wanted):
    """The values of a protobuf message's field. The others must be varints or have a length."""
    stream = iter(message)
    for tag in varints(stream):
        value = next(varints(stream))
        if tag & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        if tag >> 3 == wanted:
            yield value


def from_pprof(source):
    """test_profile_exports.py has pprof itself read the format, which takes too long for here."""
    if (packed := exported("pprof", *source)) is not None:
        rows = [[*varints(*fields(sample, 2))] for sample in fields(gzip.decompress(packed), 2)]
        figures = "allocations", "bytes_allocated", "live_blocks", "live_bytes"
        # Where calls are missing, the last two are left out.
        for figure, column in zip(figures, zip(*rows, strict=True), strict=False):
            yield figure, Unlabelled(sum(column))


def from_heaptrack(source):
    require("heaptrack_print")
    if (text := exported("heaptrack", *source)) is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        file, stacks = Path(folder, "run.heaptrack"), Path(folder, "stacks")
        file.write_bytes(text)
        for cost, figure in ("peak", "peak_bytes"), ("allocations", "allocations"):
            run("heaptrack_print", "--flamegraph-cost-type", cost, "-F", stacks, file)
            yield figure, Unlabelled(total_of_folded(stacks.read_bytes()))


READERS = [
    from_reports,
    from_check,
    from_top,
    from_dashboard,
    from_prometheus,
    from_otlp,
    from_folded,
    from_flamegraph,
    from_chrome,
    from_dump,
    from_query,
    from_pprof,
    from_heaptrack,
]
