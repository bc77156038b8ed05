"""The linter's check that includes point one way."""

import sys

import pytest
from support import TOP, run


def check(top, files, status):
    """`files` has the header that each includes."""
    for name in [*files, *files.values()]:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f'#include "{files[name]}"\n' if name in files else "")
    return run(sys.executable, TOP / ".ci/circles.py", top, status=status).stderr


@pytest.mark.parametrize(
    "files",
    [
        {"reader/a/x.c": "reader/b/y.h", "reader/b/deep/z.c": "reader/a/w.h"},
        {
            "reader/a/x.c": "ringbuf/b/y.h",
            "ringbuf/b/z.c": "preload/c/w.h",
            "preload/c/v.c": "reader/a/u.h",
        },
        {"preload/x.c": "preload/a/y.h", "preload/a/z.c": "preload/w.h"},
        {"preload/a/x.c": "preload/a/y.h", "preload/a/y.c": "preload/a/x.h"},
        {
            "reader/sources/ring/x.c": "reader/sources/ring/y.h",
            "reader/sources/ring/y.c": "reader/sources/ring/x.h",
        },
    ],
)
def test_a_circle_fails_and_its_includes_are_named(tmp_path, files):
    complaint = check(tmp_path, files, status=1)
    assert all(f"{file} includes {header}" in complaint for file, header in files.items())


def test_one_way_passes(tmp_path):
    files = {
        "preload/a/x.c": "preload/a/x.h",
        "preload/a/x.h": "ringbuf/b/y.h",
        "reader/c/z.c": "ringbuf/b/y.h",
        # Within the reader's other folders, files may need each other.
        "reader/c/v.c": "reader/c/w.h",
        "reader/c/w.c": "reader/c/v.h",
    }
    assert check(tmp_path, files, status=0) == ""


def test_nothing_to_check_is_no_pass(tmp_path):
    assert "no includes" in check(tmp_path, {}, status=2)
