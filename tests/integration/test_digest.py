"""An unfiltered `stats` reads a .trace's digest and not its calls, and says what a replay does."""

import random
import struct
import zlib

import pytest
from support import stats, tracereader

EVENTS, DIGEST_FIGURES = 2, 6
HEADER = struct.Struct("<HHIIIQQ")


def story(seed):
    chance = random.Random(seed)
    verbs = chance.sample(["work", "work", "fork", "fork"], 4)
    return "".join(f"{verb} {chance.randrange(10**6)}\n" for verb in verbs)


@pytest.fixture
def binary(program):
    return program("random_heap.c", "-DCALLS=15000", "-DWITHOUT_SPANS")


@pytest.fixture
def recording(binary, tmp_path):
    tracereader("record", "-qo", tmp_path / "run.trace", "--", binary, input=story(0))
    return tmp_path / "run.trace"


def with_payloads(file, wanted_kind, payload):
    """A copy in which each chunk of that kind has this payload, and the right checksums."""
    old = file.read_bytes()
    new, at, kinds = old[:16], 16, set()
    while at < len(old):
        kind, flags, sequence, size, _, *reached = HEADER.unpack_from(old, at)
        at += HEADER.size + 4 + size
        content = payload if kind == wanted_kind else old[at - size : at]
        header = HEADER.pack(kind, flags, sequence, len(content), zlib.crc32(content), *reached)
        new += header + struct.pack("<I", zlib.crc32(header)) + content
        kinds.add(kind)
    assert wanted_kind in kinds
    copy = file.with_name("changed.trace")
    copy.write_bytes(new)
    return copy


def both_forms(source):
    return stats(source), tracereader("stats", source).stdout


@pytest.mark.parametrize("seed", [1, 2])
def test_a_saved_digest_alone_gives_what_the_rings_do(seed, binary, trace, tmp_path):
    rings = trace(binary, input=story(seed)).folder
    tracereader("save", "-o", tmp_path / "run.trace", rings)
    without_calls = with_payloads(tmp_path / "run.trace", EVENTS, b"")
    assert both_forms(without_calls) == both_forms(rings)
    assert not stats("--min-size=1", without_calls)["complete"]


def test_a_recorded_digest_gives_what_a_replay_does(recording):
    later_version = with_payloads(recording, DIGEST_FIGURES, bytes([20, 1, 1, 99]))
    assert both_forms(recording) == both_forms(later_version)
    assert stats(recording)["complete"]


def test_damage_among_the_calls_still_shows(recording):
    damaged = bytearray(recording.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    recording.write_bytes(damaged)
    assert stats(recording)["peak_bytes"] is None


def test_figures_that_do_not_fit_are_not_believed(recording):
    misfit = with_payloads(recording, DIGEST_FIGURES, bytes([20, 4, 4, 1, 7, 7, 7]))
    assert stats(misfit)["peak_bytes"] is None
    assert "digest does not fit" in tracereader("stats", misfit).stderr
