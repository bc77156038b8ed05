"""What the tests of record, save, ls and clean share."""

import contextlib
import os
import signal
import subprocess
import time

from support import TIMEOUT_SECONDS, environment

SMALL, LARGE = 77, 123456


@contextlib.contextmanager
def started(*command, env=None, **options):
    """A running command with pipes; its process group is killed on the way out."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [str(word) for word in command],
        env=environment(env),
        start_new_session=True,
        **pipes | {"encoding": "utf-8"} | options,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
