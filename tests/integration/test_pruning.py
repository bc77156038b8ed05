"""The page of a recording that has too many stacks to follow each."""

from collections import Counter

from dashboard_support import export, snapshot_of
from support import stats, tracereader


def bytes_in(entry, metric):
    amounts = entry["amounts"]
    return sum(amounts[i + 1] for i in range(0, len(amounts), 3) if amounts[i] == metric)


def drawn_frames(snapshot, name):
    """The bytes under each path of functions that the flame graph has."""
    metric = [each["name"] for each in snapshot["metrics"]].index(name)
    paths, frames = [], Counter()
    for branch in snapshot["branches"]:
        path = paths[branch["parent"]] if paths else ()
        if branch["code"] >= 0:
            path += (snapshot["codes"][branch["code"]]["name"],)
        paths.append(path)
        for length in range(len(path) + 1):
            frames[path[:length]] += bytes_in(branch, metric)
    return frames


def true_frames(source, name, deepest):
    frames = Counter()
    folded = tracereader("export", "--format=folded", "--by", name, "-o-", source).stdout
    for stack, _, weight in (line.rpartition(" ") for line in folded.splitlines()):
        frames[tuple(stack.split(";", deepest)[:deepest])] += int(weight)
    for length in range(deepest, 0, -1):
        for path in [path for path in frames if len(path) == length]:
            frames[path[:-1]] += frames[path]
    return frames


def test_every_frame_and_site_that_is_shown_is_exact(program, tmp_path):
    source = tmp_path / "run.trace"
    tracereader(
        "record", "-o", source, "--", program("dashboard/many_stacks.c", "-O0", "-DDEPTH=17")
    )
    snapshot = snapshot_of(export(source, tmp_path / "page.html").read_text())
    assert any(stack["depth"] is None for stack in snapshot["stacks"])

    drawn = drawn_frames(snapshot, "leaks")
    truth = true_frames(source, "leaks", max(map(len, drawn)))
    assert len(drawn) > 200
    assert drawn == Counter({path: truth[path] for path in drawn})

    figures = stats(source)
    names = [each["name"] for each in snapshot["metrics"]]
    for name, key in ("peak", "peak_bytes"), ("leaks", "live_bytes"), ("bytes", "bytes_allocated"):
        assert sum(bytes_in(site, names.index(name)) for site in snapshot["sites"]) == figures[key]
    assert (
        max(bytes_in(site, names.index("leaks")) for site in snapshot["sites"])
        == figures["live_bytes"]
    )
