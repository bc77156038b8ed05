"""The two ways to make a ledger answer, and its answers by function."""

import collections

import pytest
from answers import report

WRAPPED = {"LIBTRACE_SIZE": "64K"}
HEAP = {"LIBTRACE_MODE": "heap"}
either_way = pytest.mark.parametrize("settings", [WRAPPED, HEAP], ids=["wrapped", "heap"])


def bytes_by_function(metric, *source):
    sites = collections.Counter()
    for site in report(metric, *source)["sites"]:
        sites[site["stack"][0]["function"] if site["stack"] else None] += site["bytes"]
    return sites
