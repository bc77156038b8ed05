"""How bootstrap gets its packages, against stand-ins for the system's tools."""

import shutil

import pytest
from support import TOP, run

STOPPED = 42


@pytest.fixture
def bootstrap(tmp_path):
    """Runs it with only the given tools, as shell code. It stops where the build would start."""

    def run_with(*arguments, **tools):
        tools |= {"mkdir": f"exit {STOPPED}", "autoreconf": f"exit {STOPPED}"}
        for name, code in tools.items():
            script = tmp_path / name.replace("_", "-")
            script.write_text(f"#!/bin/sh\n{code}\n")
            script.chmod(0o755)
        for name in ("awk", "comm", "dirname", "env", "realpath", "sed", "sort", "tr"):
            (tmp_path / name).symlink_to(shutil.which(name))
        env = {"PATH": tmp_path, "BUILD_DIR": tmp_path / "build"}
        return run(TOP / "bootstrap", *arguments, env=env, status=STOPPED)

    return run_with


def test_only_missing_packages_are_installed(bootstrap):
    known = "installed make, \\ninstalled other, gcc (= 12), cc\\nconfig-files libdw-dev, \\n"
    result = bootstrap("demo", dpkg_query=f"printf '{known}'", apt_get='echo "$@"', sudo='"$@"')
    update, install = (set(line.split()) for line in result.stdout.splitlines())
    assert "update" in update
    assert {"install", "--no-remove", "libdw-dev", "autoconf"} <= install
    assert not {"make", "gcc", "valgrind"} & install


def test_other_systems_get_the_names(bootstrap):
    assert {"libdw-dev", "valgrind"} <= set(bootstrap("check").stderr.split())


def test_an_unknown_command_is_refused():
    assert "unknown command 'dmeo'" in run(TOP / "bootstrap", "dmeo", status=2).stderr


def test_help_after_a_command_installs_nothing():
    result = run(TOP / "bootstrap", "check", "--help")
    assert result.stdout.startswith("usage: ./bootstrap") and not result.stderr
