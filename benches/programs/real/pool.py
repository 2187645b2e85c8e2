"""A pool of two processes. With `uneven`, its last task compresses for about as long as all the others take together."""

import hashlib
import multiprocessing
import random
import sys
import zlib

DATA = bytes(random.Random(1).choices(range(16), k=100_000))


def task(is_slow: bool) -> None:
    for _ in range(250):
        hashlib.sha512(DATA).digest()
    if is_slow:
        zlib.compress(DATA * 200, 9)


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        pool.map(task, [False] * 79 + [sys.argv[1] == "uneven"], chunksize=1)
