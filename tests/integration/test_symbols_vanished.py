"""Names for modules that their paths no longer lead to, and for ones that are loaded often."""

import shutil
import time

import pytest
from ring_support import lingering
from skips import IS_ADMINISTRATOR
from support import dump, line_of, require, run, tracereader

SIZES = ["--min-size", "7001", "--max-size", "7002"]
PLACES = [("plugin_inner", line_of("symbols/plugin.c", "in plugin_inner")), "main"]
NO_BUILD_ID = "-Wl,--build-id=none"


def install(program, folder, *flags):
    shared = ["symbols/plugin.c", "-shared", "-fPIC", *flags]
    shutil.copy(program(*shared), folder / "plugin.so")
    shutil.copy(program(*shared, "-O0", "-Dplugin_inner=newer"), folder / "new_plugin.so")
    shutil.copy(program("symbols/inlined.c", *flags), folder / "new_host")
    host = shutil.copy(program("symbols/losing_host.c", *flags), folder)
    time.sleep(0.05)  # Files' times are coarse, and these must be older than the process.
    return host


def places(*source):
    first, second = (
        e["stack"][0] for e in dump("--stacks", *SIZES, *source) if e["event"] == "alloc"
    )
    return [(first["function"], first["line"]), second["function"]]


def require_rights():
    if not IS_ADMINISTRATOR:
        pytest.skip("the system does not allow it: a deleted library is merely mapped")


def unprivileged(*command):
    if not IS_ADMINISTRATOR:
        return command
    require("setpriv")
    return "setpriv", "--bounding-set=-all", "--inh-caps=-all", *command


def many_symbols(folder):
    """A flag that gives a file more than is saved as it loads, or in one step."""
    long_names = [f"-Wl,--defsym=name{number}{'x' * 100000}=0" for number in range(11)]
    (folder / "names").write_text("\n".join(long_names))
    return f"@{folder / 'names'}"


def install_with_many_symbols(program, folder):
    return install(program, folder, many_symbols(folder))


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
@pytest.mark.parametrize(
    "way",
    [
        "chdir",
        "chdir,forked",
        "memfd",
        "deleted,closed",
        "used,deleted",
        "deployed",
        "used,deleted,closed",
        "made,closed,cleaned",
        "closed,cleaned",
        "locked,closed",
        "deployed,forked",
        "used,aged,deployed",
        "used,threaded,deployed",
        "used,deployed,forked",
    ],
)
def test_after_the_process_has_ended(program, trace, tmp_path, way, flags):
    command = install(program, tmp_path, *flags), way
    if not flags:
        command = unprivileged(*command)
    elif "deleted" in way or "deployed" in way:
        require_rights()
    traced = trace(*command, cwd=tmp_path)
    assert places(traced.folder) == PLACES


@pytest.mark.parametrize("way", ["made,cleaned", "made,deployed,served", "used,deployed,served"])
def test_after_it_was_killed(program, trace, tmp_path, way):
    command = unprivileged(install(program, tmp_path), f"{way},killed")
    traced = trace(*command, cwd=tmp_path, status=-9)
    assert places(traced.folder) == PLACES


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_a_kill_right_after_a_deploy_leaves_the_functions_named(program, trace, tmp_path, flags):
    host = install(program, tmp_path, *flags)
    traced = trace(host, "used,deployed,killed", cwd=tmp_path, status=-9)
    assert places(traced.folder) == [("plugin_inner", None), "main"]
    said = tracereader("dump", "--stacks", traced.folder).stderr
    assert f"cannot give lines for the frames in {tmp_path / 'plugin.so'}: it has changed" in said


def test_many_symbols_are_saved_once_the_file_is_gone(program, trace, tmp_path):
    host = install_with_many_symbols(program, tmp_path)
    assert places(trace(*unprivileged(host, "deployed"), cwd=tmp_path).folder) == PLACES


@pytest.mark.parametrize("way", ["used,threaded", "prefork"])
def test_many_symbols_are_saved_step_by_step(program, trace, tmp_path, way):
    host = install_with_many_symbols(program, tmp_path)
    command = unprivileged(host, f"{way},{6 * 'aged,'}deployed,killed")
    traced = trace(*command, cwd=tmp_path, status=-9)
    assert places(traced.folder) == [("plugin_inner", None), "main"]


def test_a_file_that_is_overwritten_between_steps_gives_no_names(program, trace, tmp_path):
    host = shutil.copy(program("symbols/losing_host.c"), tmp_path)
    shared = "symbols/plugin.c", "-shared", "-fPIC", many_symbols(tmp_path)
    shutil.copy(program(*shared), tmp_path / "plugin.so")
    shutil.copy(program(*shared, "-Dplugin_inner=plugin_newer"), tmp_path / "new_plugin.so")
    time.sleep(0.05)
    traced = trace(host, "overwritten,aged,aged,aged", cwd=tmp_path, status=-9)
    assert places(traced.folder)[0] == (None, None)


def test_code_on_anonymous_pages_is_left_alone(program, trace, tmp_path):
    flags = "-pthread", "-Wl,-z,noseparate-code", many_symbols(tmp_path)
    trace(program("symbols/moved_code.c", *flags), status=0)


@pytest.mark.parametrize("way", ["plain", "pinned", "written"])
def test_reading_a_deleted_file_leaves_its_mappings_as_they_were(program, trace, tmp_path, way):
    way = f"used,{way},deleted,served,listed"
    untraced = run(install(program, tmp_path), way, cwd=tmp_path).stdout
    traced = trace(*unprivileged(install(program, tmp_path), way), cwd=tmp_path)
    assert traced.result.stdout == untraced != ""


def test_privileges_reach_a_deleted_file_that_is_locked_in_memory(program, trace, tmp_path):
    require_rights()
    traced = trace(install(program, tmp_path), "used,pinned,deleted", cwd=tmp_path)
    assert places(traced.folder) == PLACES


def test_symbols_not_yet_saved_are_missed_with_the_reason(program, trace, tmp_path):
    host = install_with_many_symbols(program, tmp_path)
    traced = trace(host, "used,deployed,killed", cwd=tmp_path, status=-9)
    said = tracereader("dump", "--stacks", traced.folder).stderr
    assert places(traced.folder) == [(None, None), None]
    for name in "plugin.so", "losing_host":
        assert f"cannot name the frames in {tmp_path / name}: it has changed since the run" in said


@pytest.mark.parametrize("way", ["memfd", "used,deleted", "used,deployed", "used,moved"])
def test_while_it_runs(program, tmp_path, way):
    if "deleted" in way or "deployed" in way:
        require_rights()
    with lingering(install(program, tmp_path), way, "linger", cwd=tmp_path) as process:
        assert places("-p", process.pid) == PLACES


def install_releases(program, folder, *flags):
    """Gives the host in `release`, to which `current` leads. `next` has other builds."""
    release, following = folder / "release", folder / "next"
    release.mkdir()
    following.mkdir()
    (folder / "current").symlink_to("release")
    host = install(program, release, *flags)
    (release / "new_plugin.so").rename(following / "plugin.so")
    (release / "new_host").rename(following / "losing_host")
    return host


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
@pytest.mark.parametrize(
    "way",
    [
        "flipped",
        "used,flipped,closed",
        "used,flipped,killed",
        "flipped,forked",
        "renamed",
        "used,renamed,closed",
        "renamed,forked",
        "used,renamed,served,killed",
        "used,moved",
        "used,locked,flipped,served",
        "used,locked,renamed,served",
    ],
)
def test_after_a_release_gave_way_to_the_next(program, trace, tmp_path, way, flags):
    host = install_releases(program, tmp_path, *flags)
    traced = trace(host, way, cwd=tmp_path / "release", status=-9 if "killed" in way else 0)
    assert places(traced.folder) == PLACES


def test_a_worker_that_ended_before_the_rename_has_names_too(program, trace, tmp_path):
    traced = trace(install_releases(program, tmp_path), "worker,renamed", cwd=tmp_path / "release")
    (stack,) = (e["stack"] for e in traced.dump("--stacks") if e.get("size") == 7003)
    assert (stack[0]["function"], stack[0]["line"]) == PLACES[0]


@pytest.mark.parametrize("way", ["flipped", "renamed"])
def test_a_recorder_follows_a_release(program, tmp_path, way):
    host = install_releases(program, tmp_path)
    tracereader("record", "-o", tmp_path / "out.trace", "--", host, way, cwd=tmp_path / "release")
    assert places(tmp_path / "out.trace") == PLACES


def test_files_that_differ_only_in_content_keep_their_own_names(program, trace):
    names = ["first_inner", "other_inner"]
    shared = "symbols/plugin.c", "-shared", "-fPIC", "-g0", NO_BUILD_ID
    plugins = [program(*shared, f"-Dplugin_inner={name}") for name in names]
    events = trace(program("symbols/nameless_files.c"), *plugins).dump("--stacks", *SIZES)
    assert [e["stack"][0]["function"] for e in events if e["event"] == "alloc"] == names


def test_reloads_take_no_room_in_the_tables(program, trace, tmp_path):
    traced = trace(install(program, tmp_path), 5000, cwd=tmp_path, env={"LIBTRACE_SIZE": "128K"})
    assert places(traced.folder) == PLACES
    (ring,) = traced.folder.glob("*.ring")
    assert ring.stat().st_blocks * 512 < 128 * 5000


def test_a_plugin_is_not_read_while_another_thread_closes_it(program, trace, tmp_path):
    install(program, tmp_path)
    host = program("symbols/reloading_thread.c", "-pthread")
    trace(host, cwd=tmp_path, env={"LIBTRACE_SIZE": "1M"}, status=0)


@pytest.mark.parametrize("mode", ["full", "sampled"])
def test_the_largest_depth(program, trace, mode):
    settings = {"LIBTRACE_DEPTH": 900, "LIBTRACE_MODE": mode, "LIBTRACE_SAMPLE": 1}
    traced = trace(program("symbols/recursion.c"), env=settings)
    (stack,) = (e["stack"] for e in traced.dump("--stacks", *SIZES) if e.get("size") == 7001)
    assert [frame["function"] for frame in stack] == ["descend"] * 900 + [None]
    assert stack[-1]["marker"] == "cut"
    assert traced.stats()["lost_events"] == 0
