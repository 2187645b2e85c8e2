"""Sorts on one thread, and multiplies on OpenBLAS's two. Prints the efficiency that follows from its own timers."""

import time

import numpy as np

generator = np.random.default_rng(1)
matrix = generator.random((1200, 1200))
values = generator.random(1_000_000)
serial = parallel = 0.0
for _ in range(20):
    began = time.perf_counter()
    np.sort(values)
    sorted_at = time.perf_counter()
    np.matmul(matrix, matrix)
    serial += sorted_at - began
    parallel += time.perf_counter() - sorted_at
print((serial / 2 + parallel) / (serial + parallel))
