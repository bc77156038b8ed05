"""Drives tests/tools/symbolize, and asks binutils about the same files."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from support import BUILD, line_of, run

INLINED = "symbols/inlined.c"
INLINED_PLACES = [
    (function, "inlined.c", line_of(INLINED, f"in {function}"))
    for function in ("inner", "middle", "outer")
]
NO_PLACES = [("", "", 0)]


@dataclass
class Module:
    """What a trace knows about a binary."""

    path: Path
    build_id: str
    size: int = 0
    mtime_ns: int = 0

    @classmethod
    def of(cls, path):
        found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path, status=None).stdout)
        return cls(path, found[1] if found else "-", path.stat().st_size, path.stat().st_mtime_ns)

    def request(self, address):
        return f"{self.path}\t{self.build_id}\t{self.size}\t{self.mtime_ns}\t{address}\n"


@dataclass
class Answer:
    start: int
    places: list  # (function, file's base name, line), innermost first
    files: list

    @classmethod
    def parse(cls, line):
        start, *fields = line.split("\t")
        files = fields[1::3]
        names = [Path(file).name for file in files]
        places = zip(fields[::3], names, map(int, fields[2::3]), strict=True)
        return cls(int(start), list(places), files)


def ask(requests, *folders, how="now", **options):
    """The answers, and what was said on stderr."""
    tool = BUILD / "tests/tools/symbolize"
    result = run(tool, how, *folders, input="".join(requests), **options)
    return [Answer.parse(line) for line in result.stdout.split("\n")[:-1]], result.stderr


def return_addresses(binary, *selection):
    """The address after each call instruction in .text."""
    listing = run("objdump", "-d", "-j.text", "--no-show-raw-insn", *selection, binary).stdout
    found = re.findall(r":\t(?:call|bl|blr)\s.*\n(?= *([0-9a-f]+):)", listing)
    assert found
    return [int(address, 16) for address in found]


def functions(binary, *flags):
    """Each function's name, with the range of its addresses."""
    rows = re.findall(
        r"^(\w+) (\w+) [TtWw] ([^@\n]+)", run("nm", "-S", *flags, binary).stdout, re.M
    )
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in rows}


class Subject:
    """A private copy of inlined.c's program, and the address that it printed."""

    def __init__(self, built, folder):
        folder.mkdir(exist_ok=True)
        self.path = Path(shutil.copy(built, folder))
        self.address = int(run(self.path).stdout)
        self.ran()

    def ran(self):
        """The trace is of the file as it is now."""
        self.module = Module.of(self.path)

    def strip(self, debug_file, link=False):
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", self.path, debug_file)
        run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, self.path)
        self.ran()

    def places(self, *folders, **options):
        (answer,), self.messages = ask([self.module.request(self.address)], *folders, **options)
        return answer.places
