"""A long-running program to control, record and look at."""

import contextlib

from recording_support import started
from support import LIBTRACE, tracereader

SOURCE = "services/service.c"
CHURNED, CHILD_CHURN = 5555, 20000


class Service:
    def __init__(self, process):
        self.process = process
        self.pid = self.tell("hello")

    def tell(self, command):
        """Returns the pid that it answers with, once it has obeyed."""
        self.process.stdin.write(command + "\n")
        self.process.stdin.flush()
        return int(self.process.stdout.readline())

    def finish(self):
        assert self.process.communicate() == ("intact\n", "")
        assert self.process.returncode == 0


@contextlib.contextmanager
def service(program, threads=0, **settings):
    """`settings` are LIBTRACE_ variables, in lower case and without that prefix."""
    env = {f"LIBTRACE_{name.upper()}": value for name, value in settings.items()}
    with started(program(SOURCE), threads, env=env | {"LD_PRELOAD": LIBTRACE}) as process:
        yield Service(process)


def control(pid, *arguments, **options):
    return tracereader("control", "-p", pid, *arguments, **options).stdout


def mode_of(pid):
    return control(pid).split()[-1]
