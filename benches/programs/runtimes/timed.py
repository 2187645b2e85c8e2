"""Prints how long so many threads take for the same work in Python, 30 frames deep."""

import sys
import threading
import time

from pools import simulate


def descend(levels: int) -> int:
    return descend(levels - 1) if levels else simulate(6_000_000 // len(threads))


threads: list[threading.Thread] = [threading.Thread(target=descend, args=(30,)) for _ in range(int(sys.argv[1]))]
start = time.perf_counter()
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(time.perf_counter() - start)
