"""Allocator calls, mappings, RSS and modules, as dump and stats show them."""

import pytest
from ring_support import MARKED, MIB, of_kind, pick
from support import line_of, run

C_CALLS = [
    ("alloc", "malloc", 7001),
    ("realloc", "realloc", 7002),
    ("realloc", "reallocarray", 7003),
    ("free", "free", 7003),
    ("alloc", "calloc", 7004),
    ("free", "free_sized", 7004),
    ("alloc", "posix_memalign", 7005),
    ("free", "free", 7005),
    ("alloc", "memalign", 7006),
    ("free", "free", 7006),
    ("alloc", "valloc", 7007),
    ("free", "free", 7007),
    ("alloc", "aligned_alloc", 7008),
    ("free", "free_aligned_sized", 7008),
    ("alloc", "pvalloc", 7009),
    ("free", "free", 7009),
    ("alloc", "realloc", 7010),
    ("free", "realloc", 7010),
    ("alloc", "malloc", 7011),
]


def heap_calls(events):
    return of_kind(events, "alloc", "realloc", "free")


@pytest.mark.parametrize("latency", [0, 1])
def test_every_c_call_has_its_name_size_and_caller(machine, latency):
    traced = machine.trace(machine.program("ring/calls.c"), env={"LIBTRACE_LATENCY": latency})
    calls = heap_calls(traced.dump("--stacks"))
    assert [pick(call, "event", "call", "size") for call in calls] == C_CALLS
    assert {call["stack"][0]["function"] for call in of_kind(calls, "alloc", "realloc")} == {"main"}
    assert calls[0]["stack"][0]["line"] == line_of("ring/calls.c", "first call")
    assert calls[1]["old_address"] == calls[0]["address"]
    assert {"duration_ns" in call for call in calls} == {bool(latency)}
    assert pick(traced.stats(), "complete", "allocations", "frees", "live_bytes") == (
        *(True, 11, 10, 7011),
    )


def test_every_cxx_operator_has_its_name_and_size(program, trace):
    calls = heap_calls(trace(program("ring/operators.cpp")).dump(*MARKED))
    assert [pick(call, "call", "size") for call in calls] == [
        (name + ("[]" if size > 7006 else ""), size)
        for size in range(7001, 7013)
        for name in ("new", "delete")
    ]


def test_the_programs_own_mappings(machine):
    # qemu 10 leaves the break of a position-independent program no room to grow.
    traced = machine.trace(machine.program("ring/mappings.c", "-no-pie"))
    changes = of_kind(traced.dump("--stacks"), "map", "unmap")
    assert [(e["event"], e["call"], e["size"] / MIB, e.get("anonymous")) for e in changes] == [
        ("map", "mmap", 4, True),
        ("unmap", "munmap", 1, None),
        ("map", "mmap", 1, True),
        ("unmap", "mremap", 3, None),
        ("map", "mremap", 6, True),
        ("map", "mmap", 16, False),
        ("unmap", "mremap", 16, None),
        ("map", "mremap", 32, False),
        ("map", "sbrk", 2, True),
        ("map", "brk", 1, True),
        ("unmap", "sbrk", 1, None),
        ("unmap", "brk", 2, None),
        ("unmap", "munmap", 6, None),
    ]
    assert {change["stack"][0]["function"] for change in changes} == {"main"}
    assert changes[0]["stack"][0]["line"] == line_of("ring/mappings.c", "first mapping")
    assert pick(traced.stats(), "peak_mapped_bytes", "peak_bytes") == (9 * MIB, 64 * MIB)


# The ring takes some 10 bytes an event: little, all of a resident one, and more than the program.
@pytest.mark.parametrize(
    ("size", "pairs"), [("1G", 10), ("16M", 1000000), ("20M", 2000000), ("1G", 2000000)]
)
def test_rss_is_the_programs_without_the_ring(program, trace, size, pairs):
    resident = program("ring/resident.c")
    untraced = int(run("time", "-f", "%M", resident, 24, 1).stderr) << 10
    traced = trace(resident, 24, pairs, env={"LIBTRACE_SIZE": size})
    assert traced.stats()["peak_rss_bytes"] == pytest.approx(untraced, abs=2 * MIB)

    samples = [sample["bytes"] for sample in of_kind(traced.dump(*MARKED), "rss")]
    assert samples[-1] == pytest.approx(untraced - 24 * MIB, abs=2 * MIB)
    if size == "1G":
        assert max(samples) == pytest.approx(untraced, abs=2 * MIB)


def test_a_plugin_is_loaded_before_its_calls_and_unloaded_after(machine):
    plugin = machine.program("ring/plugin.c", "-shared", "-fPIC")
    host = machine.program("ring/plugin_host.c")
    events = machine.trace(host, plugin).dump("--stacks")
    story = [
        event["stack"][0]["function"] if event["event"] == "alloc" else event["event"]
        for event in events
        if event.get("module") == str(plugin)
        or (event["event"] == "alloc" and event["size"] in (7001, 7002))
    ]
    assert story == ["module_load", "plugin_work", "module_unload", "main"] * 2

    loads = {event["module"]: event for event in of_kind(events, "module_load")}
    for module in host, plugin:
        assert (
            f"Build ID: {loads[str(module)]['build_id']}\n" in run("readelf", "-n", module).stdout
        )
