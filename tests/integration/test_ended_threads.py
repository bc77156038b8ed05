"""A server with a thread for each connection, and the readers that stay beside it."""

import json
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from dashboard_support import running, serving, wait_for
from export_support import exposition, values_of
from support import LIBTRACE, TRACEREADER, require, run

ROUND = 1500
# The latest 500, those since the last merge, and those whose events the reader has yet to take.
MOST_APART = 1000
OWN_BLOCKS = 3  # the buffers of stdin and stdout, and the one stack's table of TLS


@pytest.fixture
def connections(program):
    return program("dashboard/connections.c")


def tell(process, number):
    process.stdin.write(f"{number}\n")
    assert process.stdout.readline() == "done\n"


def await_totals(server, **wanted):
    def look():
        samples = exposition(server.get("/metrics").body.decode())
        return {name: sum(values_of(samples, f"{name}_total")) for name in wanted}

    wait_for(look, lambda got: got == wanted)


def samples_of_work(server, tmp_path):
    """Each of pprof's as (its thread's name, bytes allocated, bytes in use)."""
    require("go")
    url = server.url.replace("/?", "/debug/pprof/heap?")
    command = "go", "tool", "pprof", "-symbolize=none", "-raw", "-focus=^work$", url
    text = run(*command, env={"PPROF_TMPDIR": tmp_path}).stdout
    sample = r"^ +\d+ +(\d+) +-?\d+ +(-?\d+):.*\n(?:.*thread:\[(.*)\])?"
    found = re.findall(sample, text, re.MULTILINE)
    return [(name, int(allocated), int(in_use)) for allocated, in_use, name in found]


def sums(samples):
    return sum(each[1] for each in samples), sum(each[2] for each in samples)


def await_samples(server, tmp_path, allocated, in_use):
    """A ledger is looked at only now and then."""
    return wait_for(
        lambda: samples_of_work(server, tmp_path), lambda got: sums(got) == (allocated, in_use)
    )


def metric(page, name):
    return next(each for each in page["metrics"] if each["name"] == name)


@pytest.mark.parametrize("mode", ["full", "heap"])
def test_totals_and_blocks_outlive_their_threads(connections, tmp_path, mode):
    with serving("--mode", mode, "--", connections) as server:
        for threads in ROUND, 2 * ROUND, 3 * ROUND:
            tell(server.process, ROUND)
            await_totals(server, threads=1 + threads, allocations=OWN_BLOCKS + 2 * threads)
            samples = await_samples(server, tmp_path, 1050 * threads, 1000 * threads)
            assert len(samples) < 2 * MOST_APART

        tell(server.process, 0)
        await_totals(server, frees=2 * threads)
        samples = await_samples(server, tmp_path, 1050 * threads, 0)
        assert {in_use for _, _, in_use in samples} == {0}
        page = wait_for(server.snapshot, lambda got: got["status"]["frees"]["value"] == 2 * threads)

    assert page["status"]["threads"] == 1 + threads
    assert 500 < len(page["threads"]) < MOST_APART
    assert [row["name"] for row in page["threads"] if not row["tid"]] == ["(earlier threads)"]
    if mode == "full":
        by_thread = sum(sum(row["allocations"][1::2]) for row in page["threads"])
        assert by_thread == OWN_BLOCKS + 2 * threads
        assert f" in {threads:,} blocks " in metric(page, "cross-thread")["headline"]
        assert metric(page, "temporary")["headline"].startswith(f"{2 * threads:,} of ")


def test_a_filter_judges_each_thread_that_gets_a_freed_id(connections, tmp_path):
    with serving("--thread", "even", "--", connections) as server:
        tell(server.process, 2 * ROUND)
        await_totals(server, threads=ROUND, allocations=2 * ROUND)
        samples = await_samples(server, tmp_path, 1050 * ROUND, 1000 * ROUND)
        assert {name for name, _, _ in samples} == {"even", "(earlier threads)"}
        tell(server.process, 0)
        await_samples(server, tmp_path, 1050 * ROUND, 0)


@pytest.mark.parametrize(
    ("options", "threads"), [((), 1 + ROUND), (("--thread=even",), ROUND // 2)]
)
def test_samples_that_are_listed_again_after_a_loss_change_nothing(
    connections, trace_folder, options, threads
):
    def figures():
        samples = exposition(server.get("/metrics").body.decode())
        names = "lost_events_total", "threads_total", "live_bytes"
        return [sum(values_of(samples, name)) for name in names]

    env = {"LD_PRELOAD": LIBTRACE, "LIBTRACE_MODE": "sampled", "LIBTRACE_SIZE": "1M"}
    with running(connections, env=env | {"LIBTRACE_SAMPLE": "4K"}) as process:
        tell(process, ROUND)
        with serving(*options, trace_folder) as server:
            await_totals(server, threads=threads)
            lost, _, live_bytes = figures()
            assert not lost and live_bytes == pytest.approx(1000 * threads, rel=0.5)
            server.process.send_signal(signal.SIGSTOP)
            tell(process, -500000)
            server.process.send_signal(signal.SIGCONT)
            after = wait_for(figures, lambda got: got[0])
            assert after[1:] == [threads, pytest.approx(live_bytes, rel=0.01)]


def test_the_ring_keeps_nothing_for_an_ended_thread(connections, trace_folder):
    with running(connections, env={"LD_PRELOAD": LIBTRACE, "LIBTRACE_SIZE": "256K"}) as process:
        # One entry of 16 bytes for each would take over 1 MiB. Without, it has about half of that.
        for _ in range(50):
            tell(process, ROUND)
            tell(process, 0)
        (ring,) = trace_folder.glob("*.ring")
        assert ring.stat().st_blocks * 512 < 1 << 20


def test_a_thread_that_is_named_by_request_keeps_only_its_last_name(program):
    def memory_after(server, count, last):
        tell(server.process, count)
        wait_for(server.snapshot, lambda got: got["threads"][0]["name"] == f"request-{last}")
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) << 10

    with serving("--", program("dashboard/renamer.c")) as server:
        before = memory_after(server, 100_000, 100_000)
        # A name that is kept takes more than 50 bytes.
        assert memory_after(server, 500_000, 600_000) - before < 500_000 * 20


def test_otlp_names_the_thread_of_each_span(connections, tmp_path):
    path = tmp_path / "otlp.json"
    with running(TRACEREADER, "export", "--format=otlp", "-o", path, "--", connections) as reader:
        tell(reader, 2 * ROUND)
        tell(reader, 0)
        reader.stdin.close()
        assert reader.wait() == 0
    spans = [
        span | {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}
        for line in path.read_text().splitlines()
        for resource in json.loads(line).get("resourceSpans", [])
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]
    assert Counter((span["name"], span.get("libtrace.cut")) for span in spans) == {
        ("connection", None): 2 * ROUND * 9 // 10,
        ("connection", "no_end"): 2 * ROUND // 10,
        ("session", None): 1,
    }
    assert Counter(span["thread.name"] for span in spans)["even"] == ROUND + 1
    (session,) = (span for span in spans if span["name"] == "session")
    first = min(
        (span for span in spans if "libtrace.cut" in span), key=lambda s: s["startTimeUnixNano"]
    )
    assert first["thread.id"] == session["thread.id"]
    # Those that were left open are not kept until the process ends.
    assert any("libtrace.cut" in span for span in spans[: spans.index(session)])
