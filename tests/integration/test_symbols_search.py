"""Finding the files with a module's symbols, and refusing those of another build."""

import functools
import http.server
import os
import random
import shutil
import threading

import pytest
from support import PROGRAMS, require, run
from symbolizing import INLINED, INLINED_PLACES, NO_PLACES, Module, Subject, ask

NO_BUILD_ID = "-Wl,--build-id=none"


@pytest.fixture
def subject(program, tmp_path):
    return Subject(program(INLINED), tmp_path / "bin")


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
@pytest.mark.parametrize("place", ["bin", "bin/.debug", "given"])
def test_debuglink(program, tmp_path, flags, place):
    subject = Subject(program(INLINED, *flags), tmp_path / "bin")
    debug_file = tmp_path / place / "linked.dbg"
    folders = [debug_file.parent] if place == "given" else []
    subject.strip(debug_file, link=True)
    assert subject.places(*folders) == INLINED_PLACES

    shutil.copy(program(INLINED, "-O0", *flags), debug_file)
    assert subject.places(*folders) == NO_PLACES


@pytest.mark.parametrize("binary", ["kept", "gone", "rebuilt"])
@pytest.mark.parametrize("layout", ["tree", "flat", "package", "unstripped"])
def test_debug_folder(program, subject, tmp_path, layout, binary):
    build_id, folder = subject.module.build_id, tmp_path / "debug"
    tree = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
    name = {"tree": tree, "package": f"usr/lib/debug/{tree}"}.get(layout, "any name")
    subject.strip(folder / name)
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to(folder)
    shutil.copy(program(INLINED, "-O0"), folder / subject.path.name)
    if layout == "unstripped":
        shutil.copy(program(INLINED), folder / name)
    if binary == "gone":
        subject.path.unlink()
    if binary == "rebuilt":
        shutil.copy(program(INLINED, "-O0"), subject.path)

    assert subject.places() == NO_PLACES
    assert subject.places(folder) == INLINED_PLACES
    assert subject.messages == ""


def test_a_missing_debug_folder_is_reported(subject, tmp_path):
    assert subject.places(tmp_path / "typo") == INLINED_PLACES
    assert "typo for symbols: No such file" in subject.messages


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_a_changed_binary_is_reported_and_not_used(program, tmp_path, flags):
    subject = Subject(program(INLINED, *flags), tmp_path)
    assert subject.places() == INLINED_PLACES
    os.utime(subject.path, (1, 1))
    assert subject.places() == (NO_PLACES if flags else INLINED_PLACES)

    shutil.copy(program(INLINED, "-O0", *flags), subject.path)
    assert subject.places() == NO_PLACES
    assert f"{subject.path}: it has changed since the run" in subject.messages


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")])
def test_a_module_that_is_no_regular_file_is_not_read(subject, make):
    subject.path.unlink()
    make(subject.path)
    assert subject.places() == NO_PLACES
    assert "not an ELF file" in subject.messages


def test_a_missing_file_is_reported_but_the_vdso_is_not(subject):
    subject.path.unlink()
    assert subject.places() == NO_PLACES
    assert f"{subject.path}: No such file" in subject.messages

    subject.module.path = "linux-vdso.so.1"
    assert subject.places() == NO_PLACES
    assert "note:" not in subject.messages


def test_split_dwarf_that_is_missing_or_a_fifo_costs_only_inlined_frames(tmp_path):
    run("gcc", "-g", "-O1", "-gsplit-dwarf", PROGRAMS / INLINED, "-o", "split", cwd=tmp_path)
    subject = Subject(tmp_path / "split", tmp_path / "bin")
    (dwo,) = tmp_path.glob("*.dwo")
    dwo.unlink()
    expected = [("outer", *INLINED_PLACES[0][1:])]
    assert subject.places() == expected
    os.mkfifo(dwo)
    assert subject.places() == expected


def test_dwarf_shared_by_dwz(subject, tmp_path):
    require("dwz")
    twin, shared = shutil.copy(subject.path, tmp_path / "twin"), tmp_path / "shared.debug"
    run("dwz", "--multifile", shared, "--relative", subject.path, twin)
    assert subject.places() == INLINED_PLACES

    (tmp_path / "moved").mkdir()
    shared.rename(tmp_path / "moved/common")
    os.mkfifo(shared)
    assert [place[0] for place in subject.places()] == ["", "", "outer"]
    assert subject.places(tmp_path / "moved") == INLINED_PLACES


def test_minidebuginfo(subject, tmp_path):
    require("xz")
    mini = tmp_path / "mini"
    subject.strip(mini)
    run("objcopy", "--strip-debug", mini)
    run("xz", mini)
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", subject.path)
    assert subject.places() == [("outer", "", 0)]


def test_damaged_binaries_cost_only_names(subject, tmp_path):
    intact, chance, requests = subject.path.read_bytes(), random.Random(1), []
    for number in range(300):
        damaged = bytearray(intact[: chance.randrange(len(intact))] if number < 30 else intact)
        for _ in range(40):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        path = tmp_path / f"damaged-{number}"
        path.write_bytes(damaged)
        requests.append(Module(path, subject.module.build_id).request(subject.address))
    requests.append(subject.module.request(subject.address))
    answers, _ = ask(requests)
    assert answers[-1].places == INLINED_PLACES


def test_strings_that_run_past_their_section_are_not_read(subject, tmp_path):
    strings = tmp_path / "strings"
    run("objcopy", f"--dump-section=.debug_str={strings}", subject.path)
    strings.write_bytes(strings.read_bytes().replace(b"\0", b"x"))
    run("objcopy", f"--update-section=.debug_str={strings}", subject.path)
    assert [place[0] for place in subject.places()] == ["", "", "outer"]


@pytest.fixture
def server(tmp_path):
    """A debuginfod on loopback, serving the files under tmp_path/served."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            self.server.asked.append(self.path)

    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_debuginfod_is_asked_only_when_set_up(program, subject, server, tmp_path):
    resource = f"/buildid/{subject.module.build_id}/debuginfo"
    served = tmp_path / f"served{resource}"
    cache = {"DEBUGINFOD_CACHE_PATH": tmp_path / "cache", "no_proxy": "*"}
    set_up = cache | {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}
    assert subject.places(env=set_up) == INLINED_PLACES
    assert server.asked == []

    subject.strip(served)
    places = subject.places(env=set_up)
    if "libdebuginfod.so.1 is not installed" in subject.messages:
        pytest.skip("libdebuginfod is not installed")
    assert places == INLINED_PLACES
    assert server.asked == [resource]
    assert subject.places(env=cache) == NO_PLACES

    shutil.rmtree(tmp_path / "cache")
    shutil.copy(program(INLINED, "-O0"), served)
    assert subject.places(env=set_up) == NO_PLACES
