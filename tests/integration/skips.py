"""In CI (CI=true), a test that is skipped fails, unless its reason is listed here.

A tool or library that is missing is never listed: ./bootstrap installs those.
"""

import os
import platform
import re
from pathlib import Path

from support import IN_CI, INTEROP_TOOLS

IS_ROOT = os.geteuid() == 0
CAP_SYS_ADMIN = 21
CAPABILITIES = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
IS_ADMINISTRATOR = bool(CAPABILITIES >> CAP_SYS_ADMIN & 1)
SEES_EVERY_PROCESS = os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"
IS_X86_64 = platform.machine() == "x86_64"

# A pattern for the reason that the test gives, and whether it is acceptable on this machine.
ALLOWED = {
    # CI need not run as root, and root in a container may not mount or make namespaces.
    "^only root ": not IS_ROOT,
    "the system does not allow it": not IS_ADMINISTRATOR,
    "namespace|cannot mount": not IS_ADMINISTRATOR,
    "^this container cannot tell": not SEES_EVERY_PROCESS,
    "this user may not have that many threads": not IS_ROOT,
    # These compare an x86-64 machine with an emulated one, or need its clock.
    "aarch64 is the native machine|only for x86-64": not IS_X86_64,
    "aarch64 has no TSC": True,
    # Debian 13's does, and mirage-profile's layout has no place for one.
    "this Babeltrace aborts on packets that have no time": True,
    # `make distcheck` tests a tarball.
    "the sources are not a git checkout": True,
}


def judge(report, is_interop):
    """Turns the report of a skip into that of a failure, unless the skip is allowed."""
    if not report.skipped:
        return
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
    reason = reason.removeprefix("Skipped: ")
    if is_interop:
        # ./bootstrap interop runs these later, with their tools.
        allowed = not INTEROP_TOOLS
    else:
        allowed = not IN_CI or any(re.search(r, reason) for r, holds in ALLOWED.items() if holds)
    if not allowed:
        report.outcome = "failed"
        report.longrepr = f"skipped for a reason that skips.py does not allow: {reason}"
        vars(report).pop("wasxfail", None)
