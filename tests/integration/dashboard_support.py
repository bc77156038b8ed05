"""Runs `tracereader serve`, and reads its page as a user would."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import time
import zlib
from urllib.parse import parse_qs, urlsplit

import pytest
from support import TIMEOUT_SECONDS, TOP, TRACEREADER, environment, require, tracereader

EVENTS_HEADER = f"-I{TOP}/preload/include"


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


def start_chromium():
    require("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1280,1100"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


class Page:
    """A live page redraws itself, so nothing here holds on to an element that may be replaced."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        wait_for(lambda: self.text("#tiles"))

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
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if "WebSocket" not in entry["message"]]
