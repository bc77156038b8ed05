"""A NumPy job whose peak is held by a few lines."""

import numpy as np


def load(rows):
    return np.ones((rows, 500))


def normalise(table):
    centred = table - table.mean(axis=0)
    return centred, np.sort(centred, axis=0)


def main():
    table = load(8000)
    pieces = [np.arange(50_000 + i) for i in range(40)]
    return table, normalise(table[:5000]), np.concatenate(pieces[:20]), pieces


kept = main()
