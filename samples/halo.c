/* The program behind halo.bin: mpicc halo.c && tracemill record -o halo.bin -- mpirun -n 4 ./a.out
 *
 * Ranks in a ring swap the edges of their slabs and sum a residual. Rank 2's slab is three times as slow. */
#include <mpi.h>
#include <unistd.h>

enum { STEPS = 10, EDGE = 512 };

int main(int count, char **arguments) {
    static double edges[2][EDGE], halos[2][EDGE];
    int rank, size;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int neighbours[] = {(rank + size - 1) % size, (rank + 1) % size};
    for (int step = 0; step < STEPS; step++) {
        MPI_Request requests[4];
        double residual = step;
        usleep(rank == 2 ? 30000 : 10000);
        for (int side = 0; side < 2; side++) {
            MPI_Irecv(halos[side], EDGE, MPI_DOUBLE, neighbours[side], 1 - side, MPI_COMM_WORLD, requests + side);
            MPI_Isend(edges[side], EDGE, MPI_DOUBLE, neighbours[side], side, MPI_COMM_WORLD, requests + 2 + side);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
