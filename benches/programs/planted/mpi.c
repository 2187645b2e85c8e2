/* Planted causes among MPI ranks, and in a hybrid of ranks and threads. */
#include "planted.h"

#include <mpi.h>
#include <omp.h>

static int rank, size;

/* Each rank passes its result on to the next, and the first has more to do. */
static void chain(void) {
    double value = 0;
    if (rank == 0)
        planted(20000);
    else
        MPI_Recv(&value, 1, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    common(10000);
    if (rank + 1 < size)
        MPI_Send(&value, 1, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
}

static void exchange_halo(void) {
    double in = 0, out = 0;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* Only the last rank's second thread is slow, and it mostly runs while all others wait. */
static void hybrid(void) {
#pragma omp parallel num_threads(2)
    {
        if (rank == size - 1 && omp_get_thread_num() == 1)
            planted(30000);
        common(2000);
    }
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    choose(argc, argv);
    for (int round = 0; round < rounds(); round++) {
        double sum = 0;
        if (is("chain")) {
            chain();
        } else if (is("halo")) {
            if (rank == 0)
                planted(units_in_round() / 2);
            common(units_in_round());
            exchange_halo();
        } else {
            if (is("hybrid"))
                hybrid();
            else
                round_of(rank, size, round, units_in_round());
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
    }
    MPI_Finalize();
    return 0;
}
