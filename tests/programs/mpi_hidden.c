/* Waits that the MPI calls alone would give to the wrong rank, to nobody, or to work. The argument names the case. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LARGE = 1 << 22 };

static char data[LARGE];
static int rank, size;

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* The ranks form a line, in which ranks 1 and 3 are late. Rank 0 has only rank 1 beside it. */
static void exchange_in(MPI_Comm line) {
    int sent = rank, received[2];
    MPI_Comm copy;
    MPI_Comm_dup(line, &copy);
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(rank % 2 * rank * 300000);
    MPI_Neighbor_allgather(&sent, 1, MPI_INT, received, 1, MPI_INT, copy);
}

static void neighbours(const char *topology) {
    MPI_Comm line;
    const int beside[] = {rank == 0 ? 1 : rank - 1, rank + 1}, weights[] = {1, 1};
    const int degree = rank == 0 || rank == size - 1 ? 1 : 2;
    if (!strcmp(topology, "grid")) MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){0}, 0, &line);
    else if (!strcmp(topology, "graph"))
        MPI_Graph_create(MPI_COMM_WORLD, 4, (int[]){1, 3, 5, 6}, (int[]){1, 0, 2, 1, 3, 2}, 0, &line);
    else
        MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, beside, weights, degree, beside, weights, MPI_INFO_NULL,
                                       0, &line);
    exchange_in(line);
}

static void away_from_mpi(void) { usleep(300000); }

/* Rank 1 posts its receive in time, but the message only moves once it calls MPI again. */
static void stall(void) {
    MPI_Request request;
    if (rank == 1) MPI_Irecv(data, LARGE, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        usleep(50000);
        MPI_Send(data, LARGE, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else {
        away_from_mpi();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

__attribute__((noinline)) static void piece_of_work(long steps) {
    for (volatile long step = 0; step < steps; step++) continue;
}

/* Rank 0 works in pieces of about 2 to 12 µs until a message comes, and prints the share of its time in them. */
static void work_between_polls(void) {
    if (rank == 1) {
        usleep(1500000);
        MPI_Send(data, 1, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Request request;
    MPI_Irecv(data, 1, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
    const double began = seconds(CLOCK_MONOTONIC);
    double worked = 0;
    long polls = 0;
    for (int flag = 0; !flag; polls++) {
        const double before = seconds(CLOCK_MONOTONIC);
        piece_of_work(2000 + 1000 * (polls % 7));
        worked += seconds(CLOCK_MONOTONIC) - before;
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    }
    printf("%f %ld\n", worked / (seconds(CLOCK_MONOTONIC) - began), polls);
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(arguments[1], "stall")) stall();
    else if (!strcmp(arguments[1], "polls")) work_between_polls();
    else neighbours(arguments[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
