"""Runs `tracereader serve`, and reads its page as a user would."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import zlib
from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import parse_qs, urlsplit

import pytest
from support import TIMEOUT_SECONDS, TOP, TRACEREADER, environment, require, tracereader

EVENTS_HEADER = f"-I{TOP}/preload/include"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


def wait_for(look, wanted=bool):
    """Returns what `look` gives, once `wanted` takes it."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not wanted(seen := look()):
        assert time.monotonic() < deadline, f"it stayed at {seen!r}"
        time.sleep(0.05)
    return seen


@contextlib.contextmanager
def running(*command, env=None, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [str(word) for word in command]
    with subprocess.Popen(command, env=environment(env), **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def handle_requests(service):
    """Makes programs/dashboard/service.c leak 100 blocks of 1,000 bytes."""
    service.stdin.write("\n")
    assert service.stdout.readline() == "done\n"


def get(port, path, headers=None, method="GET"):
    """The response, with its `body` read."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
    with contextlib.closing(connection):
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
    return response


class Server:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        if not self.url:
            complaint = process.stderr.read()
            if "built without" in complaint:
                pytest.skip(complaint)
            pytest.fail(complaint)
        self.port = urlsplit(self.url).port
        (self.token,) = parse_qs(urlsplit(self.url).query)["token"]

    def get(self, path, headers=None, method="GET"):
        return get(self.port, path, headers, method)

    def open_stalled_page(self, buffer_size=1):
        """A WebSocket that reads nothing after the status line."""
        client = socket.socket()
        client.settimeout(TIMEOUT_SECONDS)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_size)
        client.connect(("127.0.0.1", self.port))
        headers = "".join(f"{name}: {value}\r\n" for name, value in UPGRADE.items())
        request = f"GET /live?token={self.token} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
        client.sendall(request.encode())
        assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 101"
        return client

    def snapshot(self):
        """The first that a page would get."""
        with self.open_stalled_page(1 << 20) as client, client.makefile("rb") as stream:
            while stream.readline() != b"\r\n":
                pass
            while True:
                _, size = stream.read(2)
                if size > 125:
                    size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
                if b'"slices"' in (message := stream.read(size)):
                    return json.loads(message)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(TIMEOUT_SECONDS) == 0


@contextlib.contextmanager
def serving(*arguments):
    with running(TRACEREADER, "serve", *arguments, stderr=subprocess.PIPE) as process:
        yield Server(process)


def export(source, path, *options):
    result = tracereader("export", "-o", path, *options, source, status=None)
    if "built without" in result.stderr:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    return path


def snapshot_of(html):
    (packed,) = re.findall(r'<script id="snapshot"[^>]*>([^<]*)<', html)
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def spelt(value, base, units):
    """As the page spells a size or a time."""
    unit = 0
    while value >= base - 0.5:
        value, unit = value / base, unit + 1
    decimals = 0 if not unit or value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{Decimal(value).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)} {units[unit]}"


def size(count):
    return spelt(count, 1024, ["B", "KiB", "MiB"])


def duration(ns):
    return "-" if ns is None else spelt(ns, 1000, ["ns", "µs", "ms", "s"])


def start_chromium(webdriver):
    require("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1280,1100"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


def start_firefox(webdriver):
    require("firefox-esr", "geckodriver")
    options = webdriver.FirefoxOptions()
    # geckodriver wants the executable itself, and Debian's command may be a link or a script.
    options.binary_location = "/usr/lib/firefox-esr/firefox-esr"
    for flag in "--headless", "--width=1280", "--height=1100":
        options.add_argument(flag)
    service = webdriver.firefox.service.Service(shutil.which("geckodriver"), log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


def start_browser():
    """The one that LIBTRACE_TEST_BROWSER names: chromium, which is the default, or firefox."""
    starters = {"chromium": start_chromium, "firefox": start_firefox}
    start = starters[os.environ.get("LIBTRACE_TEST_BROWSER", "chromium")]
    return start(pytest.importorskip("selenium.webdriver"))


# Only Chromium's driver can read the console.
WATCH_FOR_ERRORS = """
    window.errors = [];
    for (const name of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(name, (e) => window.errors.push(`${name}: ${e.message ?? e.reason}`));
"""


class Page:
    """A live page redraws itself, so nothing here holds on to an element that may be replaced."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        wait_for(lambda: self.text("#tiles"))
        self.driver.execute_script(WATCH_FOR_ERRORS)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def sites(self):
        """The table's rows, as {function: (bytes, blocks)}."""
        rows = [row.replace("\n", "").split("\t") for row in self.texts("tr.site")]
        return {row[3]: (row[0], row[1]) for row in rows}

    def tiles(self):
        """The totals, as {label: value}."""
        return dict(tile.split("\n")[:2] for tile in self.texts("#tiles .card"))

    def has_colour(self, thread, colour):
        """Whether any pixel of that thread's row has this red, green and blue."""
        script = """
            const canvas = document.querySelectorAll(".threads canvas")[arguments[0]];
            const { width, height } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            const matches = (at) => arguments[1].every((value, i) => data[at + i] === value);
            return data.some((_, at) => at % 4 === 0 && matches(at));
        """
        return self.driver.execute_script(script, thread, colour)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def click(self, selector, text=""):
        """The first such element that has the text, with the mouse."""
        script = """
            const all = [...document.querySelectorAll(arguments[0])];
            const found = all.find((each) => each.textContent.includes(arguments[1]));
            found.scrollIntoView({ block: "center" });
            const { x, y, width, height } = found.getClientRects()[0];
            return [x + width / 2, y + height / 2];
        """
        actions = self.actions()
        place = map(int, self.driver.execute_script(script, selector, text))
        actions.w3c_actions.pointer_action.move_to_location(*place).click()
        actions.perform()

    def focus(self, selector):
        self.driver.execute_script("document.querySelector(arguments[0]).focus()", selector)

    def drag(self, start, end):
        """Over the timeline, between two fractions of its width."""
        plots = self.driver.find_element("id", "plots")
        left, right = (round((at - 0.5) * plots.rect["width"]) for at in (start, end))
        actions = self.actions().move_to_element_with_offset(plots, left, 0).click_and_hold()
        actions.move_by_offset(right - left, 0).release().perform()

    def errors(self):
        """What the console has reported since the last call, apart from failed connections."""
        errors = self.driver.execute_script("return window.errors ?? []")
        if self.driver.name != "firefox":
            errors += [entry["message"] for entry in self.driver.get_log("browser")]
        return [each for each in errors if not re.search("WebSocket|Failed to load res", each)]
