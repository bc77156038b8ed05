"""A program's arguments may hold passwords, so they leave a trace only when that is asked for."""

import gzip
import json
import re

import pytest
from dashboard_support import serving, snapshot_of
from support import LIBTRACE, dump, run, tracereader

SECRET = "hunter2"
FORMATS = [
    "perfetto",
    "fuchsia",
    "chrome",
    "ctf",
    "flamegraph",
    "html",
    "pprof",
    "folded",
    "heaptrack",
    "prometheus",
    "otlp",
]
FORMATS += ["sqlite", "mirage"]


@pytest.fixture(scope="module")
def source(program, tmp_path_factory):
    """A tree in which one process has the secret as an argument, another in its title, and a third
    in its thread's name."""
    folder = tmp_path_factory.mktemp("rings")
    script = f'(exec -a "worker: --password={SECRET}" "$0"); perl -e \'$0 = "db @ARGV"\' -- "$1"; :'
    env = {"LD_PRELOAD": LIBTRACE, "LIBTRACE_DIR": folder}
    run("bash", "--norc", "-c", script, program("exported.c"), f"-p{SECRET}", env=env)
    return folder


def exported(source, path, format, *options):
    """All that the export holds, unpacked."""
    result = tracereader("export", "--format", format, "-o", path, *options, source, status=None)
    if "built without" in result.stderr:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    if format == "html":
        return json.dumps(snapshot_of(path.read_text())).encode()
    files = path.iterdir() if path.is_dir() else [path]
    content = b"".join(file.read_bytes() for file in files)
    return gzip.decompress(content) if format == "pprof" else content


def test_every_format_is_tried_here():
    listed = tracereader("export", "--help").stdout.split("Formats")[1].split("\n\n")[0]
    assert set(re.findall(r"^  (\w+)", listed, re.M)) == set(FORMATS)


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_has_arguments_only_on_request(source, tmp_path, format):
    assert SECRET.encode() not in exported(source, tmp_path / "plain", format)
    whole = exported(source, tmp_path / "whole", format, "--with-arguments")
    assert (SECRET.encode() in whole) == (format not in ("folded", "mirage"))


@pytest.mark.parametrize(
    "argument, name, shown",
    [
        (SECRET, f"db:{SECRET}", "db:"),
        (f"-p{SECRET}", f"db{SECRET}", "db"),
        (f"--password={SECRET}", f"connection/{SECRET}", "connection/"),
        (f"pg://me:{SECRET}@host/shop", f"[{SECRET}]", "["),
        ("run", "tokio-runtime-w", "tokio-runtime-w"),
        ("--worker", "worker 1", "worker 1"),
    ],
)
def test_a_threads_name_is_cut_where_it_repeats_one(trace, tmp_path, argument, name, shown):
    folder = trace("perl", "-e", "$0 = $ENV{NAME}", "--", argument, env={"NAME": name}).folder
    tracereader("save", "-o", tmp_path / "part.trace", "--min-size", 1, folder)
    names = [e["name"] for e in dump(tmp_path / "part.trace") if e["event"] == "thread_name"]
    assert names[-1] == shown


def test_a_program_that_is_run_has_its_arguments_left_out_too(program):
    export = ["export", "--format", "chrome", "-o", "-"]
    drawn = tracereader(*export, "--", "sh", "-c", f'"$0"; : {SECRET}', program("exported.c"))
    assert "exported" in drawn.stdout
    assert SECRET not in drawn.stdout


@pytest.mark.parametrize(
    "options, keeps",
    [([], True), (["--min-size", 1], False), (["--min-size", 1, "--with-arguments"], True)],
)
def test_an_excerpt_leaves_them_out_and_a_whole_copy_loses_nothing(
    source, tmp_path, options, keeps
):
    tracereader("save", "-o", tmp_path / "saved.trace", *options, source)
    for command in "stats", "dump":
        assert (SECRET in tracereader(command, "--json", tmp_path / "saved.trace").stdout) == keeps


@pytest.mark.parametrize("options", [[], ["--with-arguments"]])
def test_what_the_server_offers_has_them_only_on_request(source, tmp_path, options):
    tracereader("save", "-o", tmp_path / "saved.trace", source)
    with serving(*options, tmp_path / "saved.trace") as server:
        profile = gzip.decompress(server.get(f"/debug/pprof/heap?token={server.token}").body)
        for body in server.get("/metrics").body, profile:
            assert (SECRET.encode() in body) == bool(options)


def test_an_export_does_not_replace_a_recording(source, tmp_path):
    saved = tmp_path / "saved.trace"
    tracereader("save", "-o", saved, source)
    for recording in saved, next(source.glob("*.ring")):
        before = recording.stat()
        refusal = tracereader("export", "--format=chrome", "-o", recording, recording, status=2)
        assert "is a recording" in refusal.stderr
        assert (recording.stat().st_ino, recording.stat().st_size) == (
            before.st_ino,
            before.st_size,
        )
