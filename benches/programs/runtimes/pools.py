"""Even tasks on two workers, of which one task in each round also calls the planted `repair`. The argument picks the pool."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

ROUNDS = 8
TASKS = range(8)


def simulate(steps: int) -> int:
    state = 1
    for step in range(steps):
        state = (state * 31 + step) % 1009
    return state


def repair() -> int:
    damaged = 0
    for cell in range(2_500_000):
        damaged += cell % 7
    return damaged


def task(number: int) -> int:
    return simulate(400_000) + (repair() if number == TASKS[-1] else 0)


def with_joblib() -> None:
    import joblib

    with joblib.Parallel(n_jobs=2, batch_size=1) as parallel:
        for _ in range(ROUNDS):
            parallel(joblib.delayed(task)(number) for number in TASKS)


def main(kind: str) -> None:
    if kind == "joblib":
        with_joblib()
    elif kind == "pool":
        with multiprocessing.Pool(2) as pool:
            for _ in range(ROUNDS):
                pool.map(task, TASKS, chunksize=1)
    else:
        with ProcessPoolExecutor(2) if kind == "executor" else ThreadPoolExecutor(2) as executor:
            for _ in range(ROUNDS):
                list(executor.map(task, TASKS))


if __name__ == "__main__":
    main(sys.argv[1])
