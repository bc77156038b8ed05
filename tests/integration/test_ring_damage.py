"""Ring files that are old, new, foreign, past a limit, or shrinking. tests/unit/ring_damage.c cuts
and damages one at every offset."""

import contextlib
import json
import os
import random
import re
import struct

import pytest
from recording_support import started
from ring_support import KIB, MIB, of_kind, repeats
from support import TOP, TRACEREADER, dump, stats, tracereader

FIXTURE = TOP / "tests/fixtures/version-1.ring"


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (0, 0x464C457F, "is not a libtrace ring"),
        (8, 3, "format version 3"),
        (12, 2 * MIB, "damaged"),  # the first tables
        (16, 2**26 + 1, "damaged"),  # blocks
        (20, 256 * MIB + 1, "damaged"),  # all tables
    ],
)
def test_a_header_past_a_limit_is_refused(tmp_path, offset, value, cause):
    content = bytearray(FIXTURE.read_bytes())
    struct.pack_into("<I", content, offset, value)
    (tmp_path / "changed.ring").write_bytes(content)
    result = tracereader("stats", tmp_path / "changed.ring", status=2)
    (line,) = result.stderr.splitlines()
    assert cause in line


def test_a_cut_ring_gives_its_start_and_says_so(tmp_path):
    (tmp_path / "cut.ring").write_bytes(FIXTURE.read_bytes()[: 41 * KIB])
    assert "is cut short" in tracereader("stats", tmp_path / "cut.ring").stderr
    assert not stats(tmp_path / "cut.ring")["complete"]
    intact = of_kind(dump(tmp_path / "cut.ring"), "realloc")
    assert len(intact) > 10
    assert intact == of_kind(dump(FIXTURE), "realloc")[: len(intact)]


@pytest.mark.parametrize("size", [0, 100, 32 * KIB, MIB + 1])
def test_a_ring_that_shrinks_while_it_is_read(program, trace, size):
    (ring,) = trace(program("ring/handover.c"), 1, 100000).folder.iterdir()
    with started(TRACEREADER, "dump", "--stacks", ring) as reader:
        # A full pipe holds the reader back, near the ring's start.
        assert reader.stdout.readline()
        os.truncate(ring, size)
        errors = reader.communicate()[1]
    assert reader.returncode == 0
    assert "shrank while it was read" in errors


def used_offsets(file):
    """Where a ring, which is sparse, has words that are not 0."""
    offsets, end = [], 0
    with contextlib.suppress(OSError):
        while True:
            start = os.lseek(file, end, os.SEEK_DATA)
            end = os.lseek(file, start, os.SEEK_HOLE)
            content = os.pread(file, end - start, start)
            offsets += [
                start + at for at in range(len(content)) if any(content[at & ~7 : (at | 7) + 1])
            ]
    return offsets


def test_a_flipped_bit_changes_nothing_or_is_noticed(program, trace):
    (ring,) = trace(program("recorded.c")).folder.iterdir()

    def answers():
        totals = tracereader("stats", "--json", ring, status=None)
        assert totals.returncode in (0, 2)
        if totals.returncode or not json.loads(totals.stdout)["complete"]:
            return None
        return totals.stdout, tracereader("dump", "--json", "--stacks", ring).stdout

    intact = answers()
    assert intact
    draw = random.Random(1)
    with open(ring, "r+b", buffering=0) as file:
        offsets = used_offsets(file.fileno())
        in_header = [offset for offset in offsets if offset < 4 * KIB]
        for offset in draw.sample(in_header, 40) + draw.sample(offsets, repeats("FLIPS", 100)):
            byte = os.pread(file.fileno(), 1, offset)
            os.pwrite(file.fileno(), bytes([byte[0] ^ 1 << draw.randrange(8)]), offset)
            assert answers() in (None, intact), offset
            os.pwrite(file.fileno(), byte, offset)


def start_of(ring):
    with open(ring, "rb") as file:
        return file.read(MIB)


def test_a_flipped_bit_in_a_killed_process_s_last_calls_is_noticed(program, trace):
    (ring,) = trace(program("ring/killed_in_first_block.c"), status=-9).folder.iterdir()
    intact = tracereader("dump", "--json", "--stacks", ring).stdout
    assert "damaged" not in tracereader("stats", ring).stdout
    # The allocations' records are in the fixed form, and each has its size in the same place.
    contents = start_of(ring)
    starts = [
        found.start() - 7 for found in re.finditer(re.escape(struct.pack("<H", 7744)), contents)
    ]
    starts = [start for start in starts if contents[start] == 0x61]
    assert starts
    draw = random.Random(2)
    with open(ring, "r+b", buffering=0) as file:
        for offset in range(starts[-1], starts[-1] + 12):
            byte = contents[offset : offset + 1]
            os.pwrite(file.fileno(), bytes([byte[0] ^ 1 << draw.randrange(8)]), offset)
            assert "damaged" in tracereader("stats", ring).stdout, offset - starts[-1]
            os.pwrite(file.fileno(), byte, offset)
    assert tracereader("dump", "--json", "--stacks", ring).stdout == intact


@pytest.mark.parametrize("mode", ["full", "heap"])
def test_a_flipped_bit_in_a_killed_process_s_last_events_is_noticed(program, trace, mode):
    killed = trace(program("ring/killed_after_events.c"), status=-9, env={"LIBTRACE_MODE": mode})
    (ring,) = killed.folder.iterdir()
    assert "damaged" not in tracereader("stats", ring).stdout
    (mapping,) = of_kind(killed.dump(), "map")
    # A counter's step is doubled, for its sign. Each of these numbers takes four bytes.
    numbers = [2 * 50000000, 2 * 70000000, mapping["size"]]
    contents = start_of(ring)
    with open(ring, "r+b", buffering=0) as file:
        for part in [struct.pack("<I", number << 4 | 8) for number in numbers] + [b"some label"]:
            offset = contents.rindex(part) + 2
            os.pwrite(file.fileno(), bytes([contents[offset] ^ 4]), offset)
            assert "damaged" in tracereader("stats", ring).stdout, part
            os.pwrite(file.fileno(), contents[offset : offset + 1], offset)
