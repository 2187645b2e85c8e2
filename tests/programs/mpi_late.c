/* The last rank is 300 ms late for the call that the argument names, or ends the job in that way. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGE = 1 << 20 };

static char data[LARGE];

int main(int count, char **arguments) {
    int rank, size, flag = 0;
    MPI_Request request;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *mode = arguments[1];
    const int last = size - 1;
    for (int round = 0; round < 10; round++) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == last) usleep(300000);

#define IS(name) !strcmp(mode, name)
    if (IS("abort") && rank == last) {
        /* In MPICH it returns, before the launcher ends the job. */
        MPI_Abort(MPI_COMM_WORLD, 7);
        pause();
    }
    if (IS("exit") && rank == last) exit(1);
    if (IS("abort") || IS("exit") || IS("hang")) {
        puts("stuck");
        fflush(stdout);
        MPI_Recv(data, 1, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (IS("split")) {
        MPI_Comm copy;
        MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &copy);
    } else if (IS("file")) {
        MPI_File file;
        MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
        MPI_File_close(&file);
    } else if (IS("ibarrier")) {
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (IS("isend")) {
        if (rank == 0) {
            MPI_Isend(data, LARGE, MPI_CHAR, last, 0, MPI_COMM_WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        if (rank == last) MPI_Recv(data, LARGE, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank == last) {
        MPI_Send(data, 1, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    } else if (rank == 0) {
        if (IS("probe")) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        while (IS("iprobe") && !flag) MPI_Iprobe(last, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Irecv(data, 1, MPI_CHAR, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        while (IS("test") && !flag) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
