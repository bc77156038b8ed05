"""The python workload and a NumPy job beside memray, on the interpreter that came with memray."""

from dataclasses import replace

import overhead
from harness import Bench
from overhead import BASELINE, Variant
from programs import INPUTS, Workload


def variants(bench: Bench) -> list[Variant]:
    """Only with --native does memray keep what libtrace does: native frames too."""
    start = [str(bench.peers / "memray/bin/memray"), "run", "--quiet", "-o", "memray.bin"]
    ways = {"memray": start, "memray-native": [*start, "--native"]}
    peers = [
        Variant(name, prefix, recording="memray.bin", is_peer=True, runs_scripts=True)
        for name, prefix in ways.items()
    ]
    return [Variant(BASELINE), *overhead.variants_of(bench.tracer), *peers]


def variant_names(bench: Bench) -> list[str]:
    return [variant.name for variant in variants(bench)]


def run(bench: Bench) -> None:
    python = bench.peers / "memray/bin/python"
    if not python.exists():
        print("\nmemray is not installed: ./bootstrap bench does that if it finds micromamba")
        return
    workloads = [
        replace(workload, command=[str(python), *workload.command[1:]])
        for workload in bench.workloads
        if workload.name == "python"
    ]
    if workloads:
        one_thread = {"OPENBLAS_NUM_THREADS": "1"}
        workloads.append(Workload("numpy", [str(python), f"{INPUTS}/arrays.py"], one_thread))
        overhead.compare(replace(bench, workloads=workloads, beside=None), variants(bench))
