"""The parts of a release that take seconds to check. .ci/release does the rest."""

import re

import pytest
from support import BUILD, TOP, require, run


def make(*arguments):
    return run("make", "-s", "-C", BUILD, *arguments, env={"MAKEFLAGS": None})


def files_under(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(folder)) for path in paths}


def test_an_installation_works_and_is_removed_whole(tmp_path):
    stage = tmp_path / "stage"
    make("install", f"DESTDIR={stage}")
    names = {path.split("/")[-1] for path in files_under(stage)}
    assert {"tracereader-stats.1", "libtrace_events.3", "libtrace.7", "_tracereader"} <= names
    assert "works" in make("installcheck", f"DESTDIR={stage}").stdout
    make("uninstall", f"DESTDIR={stage}")
    assert files_under(stage) == set()


def test_the_tarball_has_each_tracked_file_and_nothing_generated(tmp_path):
    require("git")
    if not (TOP / ".git").exists():
        pytest.skip("the sources are not a git checkout")
    make("distdir", f"distdir={tmp_path}/release")
    distributed = files_under(tmp_path / "release")
    git = ["git", "-C", TOP]
    assert set(run(*git, "ls-files").stdout.splitlines()) - distributed == set()

    ignored = run(*git, "check-ignore", "--stdin", input="\n".join(distributed)).stdout.split()
    of_autotools = r"configure|aclocal\.m4|config\.h\.in|Makefile\.in|build-aux/.*"
    assert [name for name in ignored if not re.fullmatch(of_autotools, name)] == []
