/* Prints the nanoseconds of one MPI call on one rank: a mean over a receive, a send, a wait and a reduction. */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 250000, CALLS = 4 };

int main(int count, char **arguments) {
    int out = 1, in;
    MPI_Request request;
    MPI_Init(&count, &arguments);
    const double start = MPI_Wtime();
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    printf("%f\n", (MPI_Wtime() - start) * 1e9 / ROUNDS / CALLS);
    return MPI_Finalize();
}
