"""Fixtures for all tests. LIBTRACE_TEST_BUILD names the build folder; the default is build/."""

import functools
import itertools
import os
import shutil
import signal

import pytest

pytest.register_assert_rewrite("support", "ring_support")

import dashboard_support  # noqa: E402
import ring_support  # noqa: E402
import skips  # noqa: E402
import support  # noqa: E402


def pytest_configure():
    folders = [*support.SERVER_FOLDERS, os.environ["PATH"], "/usr/sbin"]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    # A background job or nohup ignores these, and so would every program that a test signals.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    skips.judge((yield).get_result(), is_interop=bool(item.get_closest_marker("interop")))


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    skips.judge((yield).get_result(), is_interop=False)


@pytest.fixture(autouse=True)
def trace_folder(tmp_path, monkeypatch):
    """The test's own LIBTRACE_DIR, not yet created. None of the user's settings reach a test."""
    for name in list(os.environ):
        is_setting = name.startswith(("LIBTRACE_", "DEBUGINFOD_", "OTEL_")) or name == "LD_PRELOAD"
        if is_setting or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    folder = tmp_path / "rings"
    monkeypatch.setenv("LIBTRACE_DIR", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def libtrace():
    """The path of the build tree's libtrace.so."""
    return support.LIBTRACE


@pytest.fixture(scope="session")
def tracereader():
    """tracereader(*arguments, status=0, env=None, ...) runs the build tree's reader."""
    return support.tracereader


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """program("name.c", *flags, compiler=None, name=None) gives the path of the compiled program.

    The source is under tests/programs, or absolute. `flags` follow `-g -O1 -fno-builtin -pthread`.
    Results are shared by all tests of a run, so copy one before changing it.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return functools.partial(support.compile_once, shared / "programs")


@pytest.fixture
def trace(tmp_path):
    """trace(*command, status=0, env=None, ...) runs it preloaded, into a fresh folder."""
    numbers = itertools.count()

    def run(*command, **options):
        return support.run_traced(tmp_path / f"traced-{next(numbers)}", *command, **options)

    yield run
    for folder in tmp_path.glob("traced-*"):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def browser():
    driver = dashboard_support.start_browser()
    yield driver
    driver.quit()


@pytest.fixture
def page(browser):
    """A browser's one tab. An error on its console fails the test."""
    page = dashboard_support.Page(browser)
    yield page
    assert page.errors() == []
    browser.get("about:blank")


@pytest.fixture(params=["native", "aarch64"])
def machine(request, program, trace):
    """Runs the test twice: with this processor's libtrace.so, and with aarch64's under qemu."""
    if request.param == "native":
        return ring_support.Native(program, trace)
    return ring_support.Emulated(program, trace)
