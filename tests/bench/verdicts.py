"""The unreachable bytes of Debian's programs, beside what Valgrind calls definitely or indirectly
lost. A difference is an error."""

import json
import platform
import re
import shlex
from pathlib import Path

from harness import Bench, BenchError, measure, print_table, progress, require, scratch_folder

FILES = {
    "words": "".join(f"{word} {n * 7919 % 1000}\n" for n in range(300) for word in ("fig", "oak")),
    "small.c": "int twice(int n) { return 2 * n; }\n",
    "Makefile": "all: words\n\t@echo $^\n",
}
BLAS = f"/usr/lib/{platform.machine()}-linux-gnu/blas"

# Each is one process.
PROGRAMS = {
    "ls": ("C", "ls -l /usr"),
    "sort": ("C", "sort words"),
    "du": ("C", "du -s ."),
    "date": ("C", "date -d yesterday"),
    "expr": ("C", "expr 6 + 7"),
    "sed": ("C", "sed -E s/[0-9]+/n/ words"),
    "grep": ("C", "grep -E -c 'fig (1|2)+' words"),
    "tar": ("C", "tar cf /dev/null words"),
    "find": ("C", "find . -name '*.c'"),
    "diff": ("C", "diff words words"),
    "make": ("C", "make -n"),
    "git": ("C", "git hash-object words"),
    "as": ("C", "as -o /dev/null /dev/null"),
    "xz": ("C, threads", "xz -0 -T2 --block-size=1000 -c words"),
    "zstd": ("C, threads", "zstd -T2 -c /usr/bin/git"),
    "bash": ("interpreter", "bash -c 'a=(1 2 3); for x in ${a[@]}; do echo $((x * x)); done'"),
    "dash": ("interpreter", "dash -c 'f() { echo $1; }; f 1'"),
    "perl": ("interpreter", "perl -e 'my %h = map { $_ => [$_] } 1 .. 100; print scalar %h'"),
    "python": ("interpreter", "/usr/bin/python3 -S -c 'print(sum(range(100)))'"),
    "mawk": ("interpreter", "mawk '{ n[$1] += $2 } END { print n[\"fig\"] }' words"),
    "jq": ("interpreter", "jq -n '[range(10)] | add'"),
    "sqlite": ("interpreter", "sqlite3 :memory: 'create table t(a); select count(*) from t'"),
    "troff": ("C++", "troff -Tascii words"),
    "apt-config": ("C++", "apt-config -o APT::Architectures=all dump APT::Install-Suggests"),
    "heaptrack": ("C++", "heaptrack_print --help"),
    "cc1": ("C++", "/usr/lib/gcc/*/*/cc1 -quiet -nostdinc -O1 small.c -o /dev/null"),
    "xblat1d": ("Fortran", f"{BLAS}/xblat1d"),
    "xblat1z": ("Fortran", f"{BLAS}/xblat1z"),
    "ripgrep": ("Rust, threads", "/usr/bin/rg -j2 fig ."),
    "fd": ("Rust, threads", "fdfind -j2 words"),
}


def variant_names(_: Bench) -> list[str]:
    return list(PROGRAMS)


def command_of(name: str) -> list[str]:
    program, *arguments = shlex.split(PROGRAMS[name][1])
    if "*" in program:
        program = str(max(Path("/").glob(program[1:]), default=program))
    require(program)
    return [program, *arguments]


def lost_by_valgrind(command: list[str], folder: Path) -> int:
    log = folder / ".valgrind"
    measure(["valgrind", "--leak-check=summary", f"--log-file={log}", *command], folder)
    text = log.read_text()
    if "HEAP SUMMARY" not in text:
        raise BenchError(f"Valgrind gave no verdict on {command[0]}:\n{text}")
    lost = re.findall(r"(?:definitely|indirectly) lost: ([\d,]+) bytes", text)
    return sum(int(number.replace(",", "")) for number in lost)


def run(bench: Bench) -> None:
    require("valgrind")
    rows = []
    differing = []
    with scratch_folder() as folder:
        for file, text in FILES.items():
            (folder / file).write_text(text)
        for name in filter(bench.wants, PROGRAMS):
            progress(name)
            command = command_of(name)
            output = measure([bench.reader, "stats", "--json", "--", *command], folder).output
            figures = json.loads(output)
            ours, theirs = figures["unreachable_bytes"], lost_by_valgrind(command, folder)
            if ours != theirs:
                differing.append(name)
            numbers = figures["live_bytes"], ours, theirs
            cells = ["unknown" if number is None else f"{number:,}" for number in numbers]
            rows.append([name, PROGRAMS[name][0], *cells])
    heading = ["program", "kind", "still allocated", "unreachable", "Valgrind"]
    print_table("Lost bytes", [heading, *rows])
    if differing:
        raise BenchError(f"the verdicts differ on {', '.join(differing)}")
