"""Rank 1 also calls the planted `repair` before each all-reduce."""

from mpi4py import MPI
from pools import repair, simulate


def main() -> None:
    for _ in range(8):
        total = simulate(1_500_000)
        if MPI.COMM_WORLD.rank == 1:
            total += repair()
        MPI.COMM_WORLD.allreduce(total)


main()
