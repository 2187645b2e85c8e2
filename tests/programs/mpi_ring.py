"""Passes bytes and objects round a ring, and writes the messages that it has counted as mpi_calls.c does."""

from mpi4py import MPI

world = MPI.COMM_WORLD
following = (world.rank + 1) % world.size
sizes = []

for size in [1, 100, 100_000]:
    incoming = bytearray(size)
    world.Sendrecv(bytes([world.rank]) * size, following, recvbuf=incoming)
    assert incoming[-1] == (world.rank - 1) % world.size
    sizes.append(size)
    world.Barrier()

letter = {"from": world.rank}
request = world.isend(letter, following)
assert world.recv() == {"from": (world.rank - 1) % world.size}
request.wait()
sizes.append(len(MPI.pickle.dumps(letter)))

assert world.bcast("news" if world.rank == 0 else None) == "news"
assert world.allgather(world.rank) == list(range(world.size))

with open(f"counts.{world.rank}", "w") as counts:
    print("message", world.rank, following, len(sizes), sum(sizes), file=counts)
