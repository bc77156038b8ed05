"""OCaml's .events rings: a fixture, rings that are built here, and OCaml itself if it is there."""

import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
import support
from support import dump, run, stats, tracereader

FIRST_DOMAIN_TID = 1_000_000_000
BEGIN, END, COUNTER = 2, 3, 4
MAJOR, MINOR_ALLOCATED, STW_LEADER = 6, 5, 35
PAUSES = ("major", "stw_leader", "interrupt_remote")


def message(kind, number, time, *payload):
    return [(2 + len(payload)) << 54 | kind << 49 | number << 36, time, *payload]


def write_ring(path, messages, head=0, size=64, names=True):
    """A file with one domain, whose oldest message is at position `head`."""
    ring, tail = [0] * size, head
    for words in messages:
        room = size - tail % size
        for word in ([room << 54] + [0] * (room - 1) if room < len(words) else []) + words:
            ring[tail % size] = word
            tail += 1
    header = [1, 1, 80, 8 * size, size, 64, 144, 144 + 8 * size if names else 0]
    words = header + [head, tail] + [0] * 8 + ring
    table = bytes(1 << 20 if names else 0)
    path.write_bytes(struct.pack(f"={len(words)}Q", *words) + table)
    return path


def latency(*arguments, **options):
    return json.loads(tracereader("latency", "--json", *arguments, **options).stdout)


def of_domains(events):
    return [event for event in events if event["tid"] >= FIRST_DOMAIN_TID and "name" in event]


def as_consumer_lists(events):
    """In consumer.ml's form. It does not know the type of `note`."""
    lines = []
    for event in of_domains(events):
        value = event.get("value", "-")
        if event["name"] == "alloc_histogram":
            value = ",".join(map(str, event["fields"].values()))
        domain = event["tid"] - FIRST_DOMAIN_TID
        if event["name"] != "note":
            lines.append(f"{domain} {event['time_ns']} {event['event']} {event['name']} {value}")
    return sorted(lines, key=lambda line: line.split()[0])


def check_against_listing(path, listing):
    lines = sorted(listing.splitlines(), key=lambda line: line.split()[0])
    assert as_consumer_lists(dump(path)) == lines

    depth, began, pauses, sums = {}, {}, [], {}
    for domain, time, kind, name, value in map(str.split, lines):
        if kind == "counter":
            sums[name] = sums.get(name, 0) + int(value)
        elif name in PAUSES:
            depth[domain] = depth.get(domain, 0) + (1 if kind == "begin" else -1)
            if (kind, depth[domain]) == ("begin", 1):
                began[domain] = int(time)
            elif depth[domain] == 0:
                pauses.append(int(time) - began[domain])
    collector = latency(path)["collector"]
    assert collector["pauses"]["count"] == len(pauses) > 0
    assert (collector["pauses"]["max_ns"], collector["pauses"]["cut"]) == (max(pauses), 0)
    assert sum(domain["total_ns"] for domain in collector["domains"]) == sum(pauses)
    assert [0 < domain["share"] < 1 for domain in collector["domains"]] == [True, True]
    assert collector["minor_bytes"] == sums["minor_allocated"]
    assert collector["promoted_bytes"] == sums["minor_promoted"]
    assert collector["major_bytes_at_least"] == max(
        8 * sums["major_allocated_words"], sums["minor_promoted"]
    )


@pytest.fixture
def sample(tmp_path):
    path = tmp_path / "sample.events"
    path.write_bytes(support.unpacked_fixture("ocaml-5.3.events"))
    return path


def test_the_fixture_reads_as_ocamls_consumer_listed_it(sample):
    check_against_listing(sample, support.unpacked_fixture("ocaml-5.3.txt").decode())
    notes = [event["fields"]["bytes"] for event in dump(sample) if event.get("name") == "note"]
    assert sorted(notes) == sorted(2 * [b"hello, wo"[:n].hex() for n in range(1, 10)])


def test_a_ring_alone_claims_nothing_about_malloc(sample):
    figures = stats(sample)
    assert figures["allocations"] is None
    assert (figures["lost_events"], figures["processes"][0]["end"]) == (0, "exit")
    assert "Collector pauses" in tracereader("latency", sample).stdout


def test_any_name_a_folder_and_a_saved_copy_give_the_same_events(sample, tmp_path):
    events = dump(sample)
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)
    tracereader("save", "-o", tmp_path / "saved.trace", sample)
    assert dump(tmp_path / "saved.trace") == events
    assert dump(shutil.copy(sample, tmp_path / "renamed")) == events
    shutil.copy(sample, tmp_path / "1.events")
    assert dump(tmp_path) == events
    assert dump("--from=-1ns", sample)[-1] == events[-1]


@pytest.mark.parametrize(
    ("minor", "leader", "names"), [(10, 32, False), (10, 32, True), (11, 35, True)]
)
def test_the_numbering_of_phases_is_inferred(tmp_path, minor, leader, names):
    messages = [message(BEGIN, leader, 10), message(BEGIN, minor, 11)]
    messages += [message(COUNTER, MINOR_ALLOCATED, 12, 800)]
    messages += [message(END, minor, 13), message(END, leader, 15)]
    path = write_ring(tmp_path / "1.events", messages, names=names)
    assert [event["name"] for event in of_domains(dump(path))][:2] == ["stw_leader", "minor"]
    collector = latency(path)["collector"]
    assert (collector["pauses"]["total_ns"], collector["major_bytes_at_least"]) == (5, None)


def test_a_guessed_numbering_is_noted_and_can_be_overridden(tmp_path):
    path = write_ring(tmp_path / "1.events", [message(BEGIN, 10, 1), message(BEGIN, 0, 2)])
    assert "--ocaml-version" in tracereader("dump", path).stderr
    assert of_domains(dump(path))[0]["name"] == "major_mark"
    assert of_domains(dump("--ocaml-version", "5.2", path))[0]["name"] == "minor"


def test_what_a_later_ocaml_adds_is_kept_by_number_or_skipped(tmp_path):
    messages = [message(BEGIN, 77, 1), message(9, 0, 2, 3, 4), message(COUNTER, 99, 3, 5)]
    events = of_domains(dump(write_ring(tmp_path / "1.events", messages)))
    assert [event["name"] for event in events] == ["phase_77", "counter_99"]


def test_lost_words_are_not_taken_for_events(tmp_path):
    messages = [message(BEGIN, STW_LEADER, 10), message(END, STW_LEADER, 11)]
    messages += [message(END, MAJOR, 12), message(COUNTER, 18, 13, 1)]
    messages += [message(BEGIN, MAJOR, 20), message(END, MAJOR, 27)]
    head = (1 << 33) + 61
    path = write_ring(tmp_path / "1.events", messages, head=head)
    (lost,) = (event for event in dump(path) if event["event"] == "lost")
    assert (lost["count"], lost["words"]) == (None, head)
    assert stats(path)["lost_events"] is None
    for name, known in ("prometheus", "libtrace_threads_total{"), ("chrome", '"totals"'):
        exported = tracereader("export", "--format", name, "-o", "-", path).stdout
        assert known in exported
        assert not re.search(r'lost_events(_total\{|")', exported)
    # The first stw_leader lay within a pause whose beginning is gone.
    collector = latency(path)["collector"]
    assert [collector["pauses"][key] for key in ("count", "total_ns", "cut")] == [1, 7, 1]
    assert collector["minor_bytes"] is None


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [(0, 2, "version 2"), (0, 0, "no header"), (8, 1 << 60, "damaged"), (32, 63, "damaged")]
    + [(48, (1 << 64) - 8, "damaged"), (72, 0, "not written an event")],
)
def test_a_bad_header_is_refused_with_its_cause(sample, offset, value, cause):
    with open(sample, "r+b") as file:
        file.seek(offset)
        file.write(struct.pack("=Q", value))
    assert cause in tracereader("dump", sample, status=2).stderr


def test_a_cut_file_gives_its_intact_part(sample):
    whole = [event for event in of_domains(dump(sample)) if event["tid"] == FIRST_DOMAIN_TID]
    os.truncate(sample, 5000)
    assert "cut short" in tracereader("dump", sample).stderr
    times = [event["time_ns"] for event in of_domains(dump(sample))]
    assert len(times) > 100
    assert times == [event["time_ns"] for event in whole[: len(times)]]


def test_random_damage_ends_in_a_result_or_an_error(sample):
    whole, chance = sample.read_bytes(), random.Random(6)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(chance.choice([1, 20])):
            damaged[chance.randrange(chance.choice([400, 20_000]))] = chance.randrange(256)
        sample.write_bytes(damaged)
        result = tracereader("latency", "--json", sample, status=None)
        if result.returncode == 0:
            assert json.loads(result.stdout)
        else:
            assert (result.returncode, result.stdout) == (2, "")
            assert result.stderr.startswith("tracereader: ")


def test_only_ocaml_programs_are_asked_for_events(tmp_path):
    def is_asked(*arguments):
        return "OCAML_RUNTIME_EVENTS_START" in tracereader("stats", *arguments).stdout

    bytecode = tmp_path / "bytecode"
    bytecode.write_text("#!/bin/sh\n# ocamlrun\nenv\n")
    bytecode.chmod(0o755)
    assert not is_asked("--", "env")
    assert is_asked("--ocaml", "--", "env")
    assert is_asked("--", bytecode)
    assert not is_asked("--no-ocaml", "--", bytecode)


@pytest.fixture(scope="session")
def ocaml(tmp_path_factory):
    """A folder with workload and consumer, as the installed OCaml builds them."""
    support.require("ocamlopt")
    version = run("ocamlopt", "-version").stdout
    if [int(part) for part in version.split(".")[:2]] < [5, 2]:
        pytest.skip("OCaml is older than 5.2")
    folder = tmp_path_factory.mktemp("ocaml")
    libraries = ("-I", "+runtime_events", "-I", "+unix", "runtime_events.cmxa", "unix.cmxa")
    # conda-forge's compiler finds its library only in an activated environment.
    beside = Path(shutil.which("ocamlopt")).resolve().parents[1] / "lib/ocaml"
    settings = {"OCAMLLIB": beside} if (beside / "stdlib.cmi").exists() else {}
    for name in ("workload", "consumer"):
        shutil.copy(support.PROGRAMS / f"ocaml/{name}.ml", folder)
        run("ocamlopt", *libraries, f"{name}.ml", "-o", name, cwd=folder, env=settings)
    return folder


def events_in(folder, **more):
    names = {"START": 1, "PRESERVE": 1, "DIR": folder}
    return {f"OCAML_RUNTIME_EVENTS_{name}": value for name, value in names.items()} | more


def count(events, name):
    return sum(event.get("name") == name for event in events)


@pytest.mark.interop
def test_a_preserved_ring_reads_as_with_ocamls_consumer(ocaml, tmp_path):
    pid = run(ocaml / "workload", 15, env=events_in(tmp_path)).pid
    check_against_listing(tmp_path / f"{pid}.events", run(ocaml / "consumer", tmp_path, pid).stdout)


@pytest.mark.interop
def test_latency_runs_a_program_and_agrees_with_its_own_totals(ocaml):
    result = tracereader("latency", "--json", "--", ocaml / "workload", 15)
    minor, promoted, major = (8 * int(words) for words in result.stderr.split()[:3])
    figures = json.loads(result.stdout)
    assert figures["complete"] and figures["allocator"]["count"]
    assert figures["collector"]["minor_bytes"] == pytest.approx(minor, rel=0.01)
    assert figures["collector"]["promoted_bytes"] == pytest.approx(promoted, rel=0.01)
    assert 0.99 * promoted <= figures["collector"]["major_bytes_at_least"] <= major


@pytest.mark.interop
@pytest.mark.parametrize(("ending", "ticks"), [("", 20), ("kill", 70)])
def test_a_recording_has_both_on_one_timeline(ocaml, tmp_path, ending, ticks):
    path = tmp_path / "both.trace"
    status = -signal.SIGKILL if ending else 0
    script = f"exec {ocaml}/workload 10 {ending}"
    tracereader("record", "--ocaml", "-o", path, "--", "sh", "-c", script, status=status)
    events = dump("--process", "workload", path)
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)
    assert count(events, "tick") == ticks
    assert events[-1]["event"] == "process_exit"
    figures = stats(path)
    assert sorted(process["command"] for process in figures["processes"]) == ["sh", "workload"]
    assert figures["complete"] and figures["allocations"]


@pytest.mark.interop
def test_a_program_that_takes_over_the_file_by_exec_is_read(ocaml, tmp_path):
    tracereader("record", "-o", tmp_path / "exec.trace", "--", ocaml / "workload", 10, "exec")
    events = dump(tmp_path / "exec.trace")
    second = events[[event["event"] for event in events].index("exec") :]
    assert count(second, "tick") == 20
    assert not any("damaged" in note for note in stats(tmp_path / "exec.trace")["notes"])


@pytest.mark.interop
def test_a_span_is_not_paired_across_a_pause(ocaml):
    (job,) = (
        span
        for span in latency("--", ocaml / "workload", 3, "pause")["spans"]
        if span["name"] == "job"
    )
    assert (job["count"], job["cut"]) == (6, 2)


@pytest.mark.interop
def test_a_lapped_ring_is_loss_and_not_damage(ocaml):
    figures = stats("--", ocaml / "workload", 30, env={"OCAMLRUNPARAM": "e=8"})
    assert (figures["complete"], figures["lost_events"]) == (False, None)
    assert figures["peak_bytes"]
    assert not any("damaged" in note for note in figures["notes"])


@pytest.mark.interop
@pytest.mark.parametrize("preload", [None, support.LIBTRACE])
def test_a_running_program_is_followed_by_pid(ocaml, tmp_path, preload):
    settings = events_in(tmp_path, LD_PRELOAD=preload, OCAML_RUNTIME_EVENTS_PRESERVE=None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [ocaml / "workload", "5", "wait"]
    with subprocess.Popen(command, env=support.environment(settings), **pipes) as running:
        running.stdout.readline()
        assert count(dump("-p", running.pid), "tick") == 10
        command = [support.TRACEREADER, "dump", "--json", "-f", "-p", str(running.pid)]
        with subprocess.Popen(command, **pipes) as follower:
            lines = [follower.stdout.readline()]
            running.communicate("\n")
            lines += follower.stdout.readlines()
    events = [json.loads(line) for line in lines]
    assert count(events, "tick") == 15
    assert [event["event"] for event in events].count("process_start") == 1
    assert any(event["event"] == "alloc" for event in events) == bool(preload)
