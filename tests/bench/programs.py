"""The workloads that benchmarks run."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

INPUTS = Path(__file__).resolve().parent / "workloads"


@dataclass
class Workload:
    name: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)


def all_workloads(build: Path) -> list[Workload]:
    churn = str(build / "tests/bench/churn")
    return [
        Workload("churn1", [churn, "1", "4000000", "24"]),
        Workload("churn2", [churn, "2", "4000000", "24"]),
        Workload("sqlite", ["sqlite3", ":memory:", f".read '{INPUTS}/sqlite.sql'"]),
        Workload("python", [sys.executable, f"{INPUTS}/python.py"], {"PYTHONMALLOC": "malloc"}),
        Workload("perl", ["perl", f"{INPUTS}/hashes.pl"]),
        Workload("jq", ["jq", "-n", "-f", f"{INPUTS}/filter.jq"]),
        Workload("clang", ["clang++", "-O1", "-c", f"{INPUTS}/compile.cpp", "-o", "compile.o"]),
    ]
