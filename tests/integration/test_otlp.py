"""The OTLP export: what it holds, and how it treats receivers, which all run on loopback."""

import contextlib
import gzip
import json
import os
import pty
import re
import select
import socket
import subprocess
import termios
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import export_support
import pytest
import support
from export_support import KEPT_BYTES, MENDED, PASSING_BYTES, REQUESTS, export, wait_until

AS_JSON = {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}
OK = (200, {}, b"")


@pytest.fixture(scope="module")
def run(program, tmp_path_factory):
    start_ns = time.time_ns()
    path = export_support.record(program, tmp_path_factory.mktemp("exported"))
    return SimpleNamespace(path=path, start_ns=start_ns, end_ns=time.time_ns())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        request = SimpleNamespace(
            path=self.path, headers=self.headers, body=body, time=time.monotonic()
        )
        self.server.requests.append(request)
        status, headers, reply = self.server.answer(request)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(reply)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def can_send():
    if re.search(r"HAVE_CURL_TRUE\W+#", (support.BUILD / "config.status").read_text()):
        pytest.skip("tracereader was built without libcurl")


@pytest.fixture
def receiver(can_send):
    """Keeps its `requests`, and replies with what its `answer` gives."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.answer = lambda _: OK
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def send(run, *options, **run_options):
    return support.tracereader("export", "--format=otlp", *options, run.path, **run_options)


def attributes(holder):
    return {each["key"]: each["value"] for each in holder.get("attributes", [])}


def items(requests, kind):
    """The "Spans" or "Metrics" of the requests, each with its resource's attributes."""
    return [
        item | {"resource": attributes(resource["resource"])}
        for request in requests
        for resource in request.get(f"resource{kind}", [])
        for scope in resource[f"scope{kind}"]
        for item in scope[kind.lower()]
    ]


def points(requests, name):
    return [
        point
        for metric in items(requests, "Metrics")
        if metric["name"] == f"libtrace.{name}"
        for kind in ("sum", "gauge", "histogram")
        for point in metric.get(kind, {}).get("dataPoints", [])
    ]


def received(receiver):
    return [json.loads(request.body) for request in list(receiver.requests)]


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def assert_spans(requests, run):
    spans = items(requests, "Spans")
    outer = {span["spanId"]: span for span in spans if span["name"] == "request"}
    inner = [span for span in spans if span["name"] == MENDED]
    assert len(outer) == len(inner) == len({span["spanId"] for span in inner}) == REQUESTS
    assert {span["parentSpanId"] for span in inner} == outer.keys()
    for span in spans:
        assert (span["traceId"], span["flags"]) == ("0af7651916cd43dd8448eb211c80319c", 1)
        start, end = int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])
        assert run.start_ns <= start <= end <= run.end_ns
        assert attributes(span)["thread.name"] == {"stringValue": MENDED}
        assert span["resource"]["process.command"] == {"stringValue": MENDED}
    for span in outer.values():
        assert span["parentSpanId"] == "b7ad6b7169203331"
        expected = {
            "libtrace.bytes_allocated": {"intValue": str(KEPT_BYTES + PASSING_BYTES)},
            "libtrace.allocations": {"intValue": "2"},
            "status": {"intValue": "-200"},
            "path": {"stringValue": MENDED},
        }
        assert expected.items() <= attributes(span).items()


def assert_metrics(requests, run):
    processes = support.stats(run.path)["processes"]
    for name, key in {
        "allocations": "allocations",
        "frees": "frees",
        "allocated": "bytes_allocated",
        "live": "live_bytes",
        "peak": "peak_bytes",
    }.items():
        values = sorted(int(point["asInt"]) for point in points(requests, name))
        assert values == sorted(process[key] for process in processes)
    sizes = points(requests, "allocation_size")
    assert sum(point["sum"] for point in sizes) == sum(p["bytes_allocated"] for p in processes)
    kept = (point["bucketCounts"][point["explicitBounds"].index(8192)] for point in sizes)
    assert sum(map(int, kept)) == REQUESTS
    for point in sizes:
        assert sum(map(int, point["bucketCounts"])) == int(point["count"])
    instances = {
        str(each["resource"]["service.instance.id"]) for each in items(requests, "Metrics")
    }
    assert len(instances) == len(processes) == 3


def test_file_is_written_and_nothing_is_sent(run, receiver, tmp_path):
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    requests = read_lines(export(run.path, tmp_path / "run.otlp", env=settings))
    assert_spans(requests, run)
    assert_metrics(requests, run)
    assert receiver.requests == []


def test_spans_without_context_start_traces(program, trace, tmp_path):
    folder = trace(program("exported.c"), 5000, env={"LIBTRACE_MODE": "sampled"}).folder
    requests = read_lines(export(folder, tmp_path / "run.otlp"))
    spans = items(requests, "Spans")
    assert len({span["traceId"] for span in spans}) == len(spans) == 5000
    assert "parentSpanId" not in spans[0]
    assert "libtrace.bytes_allocated" not in attributes(spans[0])
    assert attributes(points(requests, "live")[0]) == {"estimated": {"boolValue": True}}


def test_standard_variables(run, receiver):
    settings = AS_JSON | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/base/",
        "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"{receiver.url}/exactly",
        "OTEL_EXPORTER_OTLP_HEADERS": "X-Team = a%20b%2C, X-Other=1=2",
        "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=overridden,host.name=web%201",
    }
    assert f"sent {2 * REQUESTS} spans" in send(run, env=settings).stderr
    encodings = {each.path: each.headers["Content-Encoding"] for each in receiver.requests}
    assert encodings == {"/base/v1/traces": "gzip", "/exactly": None}
    for request in receiver.requests:
        assert (request.headers["X-Team"], request.headers["X-Other"]) == ("a b,", "1=2")
    assert_spans(received(receiver), run)
    assert_metrics(received(receiver), run)
    resource = items(received(receiver), "Spans")[0]["resource"]
    assert resource["service.name"] == {"stringValue": "shop"}
    assert resource["host.name"] == {"stringValue": "web 1"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ENDPOINT", ""),
        ("ENDPOINT", "127.0.0.1"),
        ("PROTOCOL", "grpc"),
        ("TIMEOUT", "1s"),
        ("COMPRESSION", "zip"),
        ("HEADERS", "secret"),
        ("HEADERS", "a=secret%0D%0Ab: c"),
    ],
)
def test_bad_settings_stop_it_before_the_program_runs(receiver, tracereader, tmp_path, name, value):
    name = f"OTEL_EXPORTER_OTLP_{name}"
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, name: value}
    command = ["export", "--format=otlp", "--", "touch", tmp_path / "ran"]
    notes = tracereader(*command, env=settings, status=2).stderr
    assert name in notes
    assert "secret" not in notes
    assert not (tmp_path / "ran").exists()
    assert receiver.requests == []


def traces_only(receiver):
    return AS_JSON | {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": receiver.url}


def test_retries_when_it_is_told_to(run, receiver):
    answers = [(503, {}, b""), (429, {"Retry-After": 1}, b""), OK]
    receiver.answer = lambda _: answers.pop(0)
    send(run, env=traces_only(receiver))
    first, second, third = receiver.requests
    assert first.body == second.body == third.body
    assert third.time - second.time >= 1


@pytest.mark.parametrize(
    ("protocol", "answer", "note"),
    [
        ("json", (400, {}, b""), "dropped 60: the receiver answered 400"),
        ("json", (307, {"Location": "/other"}, b""), "dropped 60: the receiver answered 307"),
        ("json", (429, {"Retry-After": 600}, b""), "dropped 60: the receiver answered 429"),
        ("json", (200, {}, b'{"partialSuccess":{"rejectedSpans":"7"}}'), "dropped 7: the receiver"),
        ("protobuf", (200, {}, b"\x0a\x02\x08\x07"), "dropped 7: the receiver rejected"),
    ],
)
def test_does_not_retry_in_vain(run, receiver, protocol, answer, note):
    receiver.answer = lambda _: answer
    settings = traces_only(receiver) | {"OTEL_EXPORTER_OTLP_PROTOCOL": f"http/{protocol}"}
    assert note in send(run, env=settings, status=2).stderr
    assert len(receiver.requests) == 1


def test_names_the_cause_and_not_the_deadline(run, receiver):
    may_answer = threading.Event()

    def answer(_):
        if len(receiver.requests) > 1:
            may_answer.wait()
        return 503, {}, b""

    receiver.answer = answer
    settings = traces_only(receiver) | {"OTEL_EXPORTER_OTLP_TIMEOUT": 2000}
    notes = send(run, env=settings, status=2).stderr
    may_answer.set()
    assert "dropped 60: the receiver answered 503" in notes


def test_sends_while_the_program_runs(program, receiver):
    def has_arrived():
        requests = received(receiver)
        heaps = [int(point["asInt"]) for point in points(requests, "live")]
        return len(items(requests, "Spans")) == 3 and max(heaps, default=0) >= KEPT_BYTES

    options = ["--format=otlp", "--interval=50ms", "--endpoint", receiver.url]
    with export_support.exporting_live(program, 3, *options, env=AS_JSON) as reader:
        wait_until(has_arrived)
    assert reader.returncode == 0
    assert points(received(receiver), "running")[-1]["asInt"] == "0"


@pytest.mark.parametrize("trouble", ["down", "silent", "busy"])
def test_a_receiver_in_trouble_does_not_hold_up_reading(program, receiver, trouble):
    """The spans overfill both ring and queue. A reader that waited would lose some uncounted."""
    count = 100_000
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if trouble == "silent":
            port.listen()
        receiver.answer = lambda _: (429, {}, b"")
        url = receiver.url if trouble == "busy" else f"http://127.0.0.1:{port.getsockname()[1]}"
        options = ["--format=otlp", "--size=256K", "--endpoint", url]
        settings = AS_JSON | {"OTEL_EXPORTER_OTLP_TIMEOUT": 1500}
        with export_support.exporting_live(program, count, *options, env=settings) as reader:
            pass
    assert reader.returncode == 2
    assert f"sent 0 spans to {url}/v1/traces, and dropped {count:,}: " in reader.notes


def by_schema(body, encoding, is_traces):
    if not support.INTEROP_TOOLS:
        pytest.skip("opentelemetry-proto comes with ./bootstrap interop")
    python = Path(support.INTEROP_TOOLS) / "bin/python"
    script = Path(__file__).with_name("otlp_schema.py")
    signal = "traces" if is_traces else "metrics"
    return json.loads(support.run(python, script, signal, encoding, input=body, text=False).stdout)


@pytest.mark.interop
def test_the_schema_reads_both_encodings_alike(run, receiver, tmp_path):
    send(run, "--endpoint", receiver.url)
    pushed = sorted(receiver.requests, key=lambda request: request.path, reverse=True)
    requests = [by_schema(each.body, "protobuf", each.path == "/v1/traces") for each in pushed]
    assert_spans(requests, run)
    assert_metrics(requests, run)
    lines = export(run.path, tmp_path / "run.otlp").read_bytes().splitlines()
    lines.sort(key=lambda line: b"resourceSpans" not in line)
    assert [by_schema(line, "json", b"resourceSpans" in line) for line in lines] == requests


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@pytest.fixture
def collector(can_send, tmp_path):
    """otel-tui, which shows what the OpenTelemetry Collector's receiver has decoded."""
    support.require("otel-tui")
    http, grpc = free_ports(2)
    command = ["otel-tui", "--host=127.0.0.1", f"--http={http}", f"--grpc={grpc}"]
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 1 << 16))
        return text in screen

    with subprocess.Popen(
        ["setsid", "--ctty", *command, "--disable-internal-metrics"],
        env=support.environment({"TERM": "xterm", "HOME": tmp_path}),
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    ) as process:
        try:
            wait_until(lambda: shows(b"Traces"))
            yield SimpleNamespace(url=f"http://127.0.0.1:{http}", shows=shows)
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)


@pytest.mark.interop
@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_a_real_receiver_takes_everything(run, collector, protocol):
    settings = {
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "bookshop",
    }
    notes = send(run, "--endpoint", collector.url, env=settings).stderr
    assert f"sent {2 * REQUESTS} spans" in notes
    assert re.search(r"sent [1-9]\d+ data points", notes)
    wait_until(lambda: collector.shows(b"bookshop"))
