"""How bootstrap gets its packages, against stand-ins for the system's tools."""

import re
import shutil
from pathlib import Path

import pytest
from support import BUILD, IN_CI, TOP, require, run

STOPPED = 42
SERVERS = {"nginx", "prometheus", "redis-server", "lttng-tools"}
REAL_TOOLS = [
    "awk",
    "comm",
    "cp",
    "dirname",
    "env",
    "grep",
    "mkdir",
    "realpath",
    "rm",
    "sed",
    "sort",
    "tr",
]

# What the libraries and tools bring that has a unit or an init script. None runs a server.
WITHOUT_A_SERVER = {
    "dpkg",  # on every Debian
    "procps",  # applies sysctl.conf
    "x11-common",  # makes two folders in /tmp
}


@pytest.fixture
def bootstrap(tmp_path):
    """Runs it with only the given tools, as shell code. It stops where the build would start."""
    folder = tmp_path / "bin"
    folder.mkdir()
    shutil.copy(TOP / "bootstrap", tmp_path)

    def run_with(*arguments, **tools):
        for name, code in (tools | {"autoreconf": f"exit {STOPPED}"}).items():
            script = folder / name.replace("_", "-")
            script.write_text(f"#!/bin/sh\n{code}\n")
            script.chmod(0o755)
        for name in REAL_TOOLS:
            (folder / name).symlink_to(shutil.which(name))
        env = {"PATH": folder, "BUILD_DIR": tmp_path / "build"}
        return run(tmp_path / "bootstrap", *arguments, env=env, status=STOPPED)

    return run_with


@pytest.fixture
def on_bare_debian(bootstrap, tmp_path):
    """Gives what a command installs. Each download is a package whose script must never run."""
    require("dpkg-deb")
    package = tmp_path / "package"
    (package / "DEBIAN").mkdir(parents=True, mode=0o755)
    (package / "DEBIAN/control").write_text(
        "Package: server\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
        "Depends: libc6 (>= 2.34), nginx-common, libjs-jquery, libnginx-mod-http-echo\n"
    )
    (package / "DEBIAN/postinst").write_text(f"#!/bin/sh\n: >{tmp_path}/started\n")
    (package / "DEBIAN/postinst").chmod(0o755)
    (package / "server").touch()
    run("dpkg-deb", "--build", package, tmp_path / "server.deb")

    def installed_by(command):
        result = bootstrap(
            command,
            dpkg_query="",
            dpkg_deb='PATH=/usr/bin:/bin exec dpkg-deb "$@"',
            apt_cache='shift; printf "Package: %s\\n" "$@"',
            apt_get=f'[ "$1" != download ] || cp {tmp_path}/server.deb .; echo "$@"',
            sudo='"$@"',
        )
        return {
            name
            for names in re.findall(r" install .*--no-remove (.*)", result.stdout)
            for name in names.split()
        }

    return installed_by


def test_only_missing_packages_are_installed(bootstrap):
    known = "installed make, \\ninstalled other, gcc (= 12), cc\\nconfig-files libdw-dev, \\n"
    result = bootstrap("demo", dpkg_query=f"printf '{known}'", apt_get='echo "$@"', sudo='"$@"')
    update, install = (set(line.split()) for line in result.stdout.splitlines())
    assert "update" in update
    assert {"install", "--no-remove", "libdw-dev", "autoconf"} <= install
    assert not {"make", "gcc", "valgrind"} & install


@pytest.mark.parametrize("command", ["check", "bench", "lint"])
def test_servers_are_unpacked_and_not_installed(on_bare_debian, tmp_path, command):
    installed = on_bare_debian(command)
    assert "valgrind" in installed
    assert not [name for name in installed if name.startswith((*SERVERS, "libjs-j", "libnginx"))]
    assert not (tmp_path / "started").exists()
    unpacks = command != "lint"
    assert (tmp_path / "build/servers/server").exists() == ("libc6" in installed) == unpacks


def test_nothing_that_check_installs_brings_a_service(on_bare_debian):
    """apt says what the packages would bring to an empty machine, and dpkg what is in those."""
    require("apt-get", "dpkg-query")
    if not any(Path("/var/lib/apt/lists").glob("*Packages*")):
        pytest.skip("apt has no lists of packages")
    empty = ["-o", "Dir::State::status=/dev/null", "-o", "Dir::Cache::pkgcache="]
    wanted = on_bare_debian("check")
    plan = run("apt-get", "--simulate", *empty, "--no-install-recommends", "install", *wanted)
    brought = set(re.findall(r"^Inst (\S+)", plan.stdout, re.M))
    units = run("dpkg-query", "--search", "/etc/init.d/*", "*/systemd/system/*").stdout
    with_units = set(re.findall(r"^([^:\s]+)(?::\w+)?: .*[^/]$", units, re.M))
    assert "chromium" in brought and with_units
    assert (with_units | SERVERS) & brought <= WITHOUT_A_SERVER


def test_the_tests_run_the_unpacked_servers():
    if not (BUILD / "servers").exists() and not IN_CI:
        pytest.skip("./bootstrap check has not run for this build")
    for name, flag in ("nginx", "-v"), ("redis-server", "-v"), ("promtool", "--version"):
        assert BUILD / "servers" in Path(shutil.which(name)).parents
        run(name, flag)


def test_other_systems_get_the_names(bootstrap):
    assert {"libdw-dev", "valgrind", "nginx"} <= set(bootstrap("check").stderr.split())


def test_an_unknown_command_is_refused():
    assert "unknown command 'dmeo'" in run(TOP / "bootstrap", "dmeo", status=2).stderr


def test_help_after_a_command_installs_nothing():
    result = run(TOP / "bootstrap", "check", "--help")
    assert result.stdout.startswith("usage: ./bootstrap") and not result.stderr
