"""Many small NumPy operations, a dozen calls deep."""

from importlib import import_module
from typing import Any

np: Any = import_module("numpy")  # which mypy need not have


def score(row: Any) -> float:
    centred = row - row.mean()
    return float(np.sqrt(np.sum(centred * centred)) + np.sort(row)[-1])


def total(table: Any) -> float:
    if len(table) == 1:
        return score(table[0])
    return total(table[: len(table) // 2]) + total(table[len(table) // 2 :])


table = np.arange(2048 * 300, dtype=float).reshape(2048, 300) % 977
print(sum(total(table) for _ in range(60)))
