"""What `tracereader serve` answers, and to whom."""

import contextlib
import json
import re
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from dashboard_support import (
    EVENTS_HEADER,
    UPGRADE,
    get,
    handle_requests,
    running,
    serving,
    wait_for,
)
from support import LIBTRACE, TOP, require, run, tracereader


@pytest.fixture
def service(program):
    return program("dashboard/service.c", EVENTS_HEADER)


@pytest.fixture
def server(service):
    with serving("--allow-host", "dash.test", "--", service) as server:
        yield server


def test_it_listens_on_loopback_only(server):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listeners = [
        row[1] for row in rows if row[1].endswith(f":{server.port:04X}") and row[3] == "0A"
    ]
    assert listeners == [f"0100007F:{server.port:04X}"]


def test_stacks_need_the_token(server):
    wrong = server.token[:-1] + "x"
    for path, headers in [
        ("/", {}),
        ("/live", UPGRADE),
        ("/debug/pprof/heap", {}),
        ("/debug/pprof/allocs", {}),
        ("/snapshot", {}),
    ]:
        for query in "", "?token=", f"?token={wrong}", f"?token={server.token}0":
            assert server.get(path + query, headers).status == 403
    assert server.get("/", {"Authorization": f"Bearer {wrong}"}).status == 403
    assert server.get("/", {"Authorization": f"Bearer {server.token}"}).status == 200
    assert b"default-src 'none'" in server.get(f"/?token={server.token}").body


def test_other_sites_are_refused(server):
    page, live = f"/?token={server.token}", f"/live?token={server.token}"
    for host in "other.test", "localhost.other.test", f"127.0.0.1.other.test:{server.port}":
        assert server.get(page, {"Host": host}).status == 403
    for host in "localhost:1", "[::1]:1", "DASH.test":
        assert server.get(page, {"Host": host}).status == 200
    for origin in "http://other.test", "null", "http://127.0.0.1:1":
        assert server.get(live, UPGRADE | {"Origin": origin}).status == 403
    assert server.get(live, UPGRADE | {"Origin": f"http://127.0.0.1:{server.port}"}).status == 101


def test_no_files_bodies_or_huge_requests(server, tmp_path):
    (tmp_path / "file").write_text("on disk")
    for path in f"{tmp_path}/file", f"/..{tmp_path}/file", "/live", "/live/file":
        assert server.get(f"{path}?token={server.token}").status == 404
    page = f"/?token={server.token}"
    assert server.get(page, method="PUT").status == 405
    assert server.get(page, {"Content-Length": "1000000000"}).status == 413
    with contextlib.suppress(ConnectionError):
        assert server.get(page, {"Padding": "x" * 20000}).status in (400, 413)
    assert server.get(page).status == 200


def test_pages_are_limited_and_stalled_ones_hold_nothing_up(server):
    def status():
        return server.get(f"/live?token={server.token}", UPGRADE).status

    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(server.open_stalled_page())
        wait_for(lambda: status() == 503)
        handle_requests(server.process)
        assert server.get(f"/?token={server.token}").status == 200
    wait_for(lambda: status() == 101)


def test_a_taken_port_starts_no_program(server, tmp_path):
    result = tracereader("serve", "--port", server.port, "--", "touch", tmp_path / "ran", status=2)
    assert f"cannot listen on 127.0.0.1:{server.port} (Address already in use)" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_the_program_inherits_no_socket_and_no_ignored_sigpipe():
    script = "read line; grep SigIgn /proc/$$/status; echo $(readlink /proc/$$/fd/*)"
    with serving("--", "sh", "-c", script) as server:
        server.process.stdin.write("\n")
        ignored = int(server.process.stdout.readline().split()[1], 16)
        assert not ignored >> (signal.SIGPIPE - 1) & 1
        assert "socket" not in server.process.stdout.readline()


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--port", "70000"], "largest port"),
        (["--bind", "127.0.0.1:80,81"], "not an IP address"),
        (["--token-file", "/dev/null"], "must hold a token"),
    ],
)
def test_bad_options(server, options, complaint):
    assert complaint in tracereader("serve", *options, status=2).stderr


def test_pprof_fetches_the_live_heap(server, tmp_path):
    require("go")
    handle_requests(server.process)
    url = server.url.replace("/?", "/debug/pprof/heap?")
    command = ["go", "tool", "pprof", "-symbolize=none", "-top", "-unit=B", "-inuse_space", url]

    def top():
        return run(*command, env={"PPROF_TMPDIR": tmp_path}).stdout

    wait_for(top, lambda text: re.search(r"^ *100000B .* forget_session$", text, re.MULTILINE))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def prometheus_scraping(server, folder):
    """Gives a function that returns a query's values by a label."""
    job = {"job_name": "heap", "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}
    config = folder / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    port = free_port()

    def query(series, label="pid"):
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):
            results = json.loads(get(port, f"/api/v1/query?query={quote(series)}").body)["data"][
                "result"
            ]
            return {each["metric"][label]: float(each["value"][1]) for each in results}
        return {}

    options = [f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}"]
    options.append(f"--storage.tsdb.path={folder}/data")
    with running("prometheus", *options, stderr=subprocess.DEVNULL):
        yield query


def test_prometheus_scrapes_every_process_that_comes_to_a_folder(service, trace_folder, tmp_path):
    require("prometheus")
    trace_folder.mkdir(mode=0o700)
    preloaded = {"LD_PRELOAD": LIBTRACE}
    with serving(trace_folder) as server, prometheus_scraping(server, tmp_path) as query:
        early = run(service, env=preloaded, status=3)
        wait_for(lambda: query("libtrace_running") == {str(early.pid): 0})
        with running(service, env=preloaded) as first, running(service, env=preloaded) as second:
            for process in first, second, second:
                handle_requests(process)

            def second_leads_by():
                live = query("libtrace_live_bytes")
                return live.get(str(second.pid), 0) - live.get(str(first.pid), 1 << 40)

            wait_for(second_leads_by, lambda difference: difference == 100_000)
            heap, rate, killed = re.findall(
                r"^    (sum by .*)$", (TOP / "docs/fleet.md").read_text(), re.M
            )
            assert query(heap, "command") == {"service": sum(query("libtrace_live_bytes").values())}
            for documented in rate, killed:
                wait_for(lambda text=documented: "service" in query(text, "command"))
        server.interrupt()
