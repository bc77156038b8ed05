"""usage: circles.py [TOP]

Fails if folders of the product include each other, directly or round a circle. In the shim and in
the reader of rings, so must no files. A folder is a path's first two components, and a .c counts as
one with its .h.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

PRODUCT = ("preload", "ringbuf", "reader")
WITHOUT_CIRCLES_OF_FILES = ("preload", "reader/sources/ring")
INSTALLED_HEADERS = ("preload/include", "reader/cursor/include")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)

Include = tuple[Path, Path]  # a file and the header that it includes, both from the top


def includes_under(top: Path) -> Iterator[Include]:
    for file in sorted(file for part in PRODUCT for file in (top / part).rglob("*.[chS]")):
        folders = [file.parent, top, *(top / folder for folder in INSTALLED_HEADERS)]
        for name in INCLUDE.findall(file.read_text()):
            header = next((folder / name for folder in folders if (folder / name).is_file()), None)
            if header:
                yield file.relative_to(top), header.resolve().relative_to(top)


def folder_of(file: Path) -> Path | None:
    return Path(*file.parent.parts[:2])


def module_of(file: Path) -> Path | None:
    is_checked = any(file.is_relative_to(folder) for folder in WITHOUT_CIRCLES_OF_FILES)
    return file.with_suffix("") if is_checked else None


def circles(includes: list[Include], part_of: Callable[[Path], Path | None]) -> Iterator[str]:
    """Describes each circle among the parts, by the includes that make it."""
    needs: dict[Path, dict[Path, Include]] = defaultdict(dict)
    for file, header in includes:
        user, used = part_of(file), part_of(header)
        if user and used and user != used:
            needs[user].setdefault(used, (file, header))
    while True:
        try:
            TopologicalSorter(needs).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
        links = [needs[user][used] for user, used in pairwise(circle)]
        lines = [f"    {file} includes {header}" for file, header in links]
        yield "\n".join([f"circle: {' -> '.join(map(str, circle))}", *lines])
        del needs[circle[0]][circle[1]]


def main() -> int:
    top = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]).resolve()
    includes = list(includes_under(top))
    if not includes:
        print(f"circles: found no includes under {top}", file=sys.stderr)
        return 2
    found = [*circles(includes, folder_of), *circles(includes, module_of)]
    for circle in found:
        print(circle, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
