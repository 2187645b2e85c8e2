/* Rank 1 waits 300 ms for rank 0, in the way that the argument names. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *way;
static int rank, data[4], other[4], is_done;

static int is(const char *name) { return !strcmp(way, name); }

__attribute__((noinline)) void slow_setup(void) {
    usleep(300000);
    __asm__ volatile("");
}

#if MPI_VERSION >= 4
/* The send is started early, and its last partition is late. An ordinary message with the same tag overtakes it. */
static void partitioned(void) {
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, 2, 2, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(data, 2, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) {
        MPI_Send(other, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Pready(0, request);
        slow_setup();
        MPI_Pready_range(1, 1, request);
    } else {
        MPI_Recv(other, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        while (is("parrived") && !is_done) MPI_Parrived(request, 1, &is_done);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void exchange(void) {
    MPI_Request request;
    if (rank == 0) slow_setup();
    MPI_Isendrecv(data, 4, MPI_INT, 1 - rank, 5, other, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
#endif

static void observe(void) {
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) {
        slow_setup();
        MPI_Send(data, 4, MPI_INT, 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Irecv(data, 4, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    while (is("get_status") && !is_done) MPI_Request_get_status(request, &is_done, &status);
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    int index;
    while (is("get_status_all") && !is_done) MPI_Request_get_status_all(1, &request, &is_done, &status);
    while (is("get_status_any") && !is_done) MPI_Request_get_status_any(1, &request, &index, &is_done, &status);
    while (is("get_status_some") && !is_done) MPI_Request_get_status_some(1, &request, &is_done, &index, &status);
#endif
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Here the rank waits for nobody: it completes so many messages to itself, one by one. */
static void wait_any(int count) {
    MPI_Request *requests = calloc((size_t)count, sizeof(MPI_Request));
    for (int i = 0; i < count; i++) MPI_Irecv(other, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < count; i++) MPI_Send(data, 0, MPI_INT, rank, 0, MPI_COMM_WORLD);
    for (int i = 0, index; i < count; i++) MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
    free(requests);
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    way = arguments[1];
    if (is("waitany")) wait_any(atoi(arguments[2]));
    if (strstr(way, "get_status")) observe();
#if MPI_VERSION >= 4
    if (is("partitioned") || is("parrived")) partitioned();
    if (is("isendrecv")) exchange();
#endif
    return MPI_Finalize();
}
