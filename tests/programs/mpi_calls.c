/* Makes every kind of MPI call on 4 ranks. Each rank writes what it has counted itself to counts.RANK:
 * "message FROM TO COUNT BYTES" and "call NAME COUNT BYTES". */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKS = 4, LARGE = 100000, MANY = 20 };

static int rank, next, previous;
static int out[LARGE], in[LARGE];
static long sent[RANKS][2];
static struct {
    const char *name;
    long count, bytes;
} calls[200];

static void require(int holds, int line) {
    if (!holds) {
        fprintf(stderr, "rank %d: line %d\n", rank, line);
        exit(1);
    }
}
#define REQUIRE(holds) require(holds, __LINE__)

static void tally(const char *name, long ints) {
    int row = 0;
    while (calls[row].name && strcmp(calls[row].name, name)) row++;
    calls[row].name = name;
    calls[row].count++;
    calls[row].bytes += 4 * ints;
}

static int to(int peer, long ints) {
    sent[peer][0]++;
    sent[peer][1] += 4 * ints;
    return peer;
}

/* Calls a function that has this many numbers of its own. */
#define CALL(name, ints, ...) (tally("MPI_" #name, ints), REQUIRE(MPI_##name(__VA_ARGS__) == MPI_SUCCESS))
#define WORLD MPI_COMM_WORLD

static void send_modes(void) {
    static char buffer[8 * LARGE];
    MPI_Request requests[8];
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (int tag = 0; tag < 8; tag++) CALL(Irecv, tag + 1, in + 100 * tag, 100, MPI_INT, previous, tag, WORLD, requests + tag);
    CALL(Barrier, 0, WORLD);
    MPI_Request sends[4];
    CALL(Send, 1, out, 1, MPI_INT, to(next, 1), 0, WORLD);
    CALL(Ssend, 2, out, 2, MPI_INT, to(next, 2), 1, WORLD);
    CALL(Rsend, 3, out, 3, MPI_INT, to(next, 3), 2, WORLD);
    CALL(Bsend, 4, out, 4, MPI_INT, to(next, 4), 3, WORLD);
    CALL(Isend, 5, out, 5, MPI_INT, to(next, 5), 4, WORLD, sends);
    CALL(Issend, 6, out, 6, MPI_INT, to(next, 6), 5, WORLD, sends + 1);
    CALL(Irsend, 7, out, 7, MPI_INT, to(next, 7), 6, WORLD, sends + 2);
    CALL(Ibsend, 8, out, 8, MPI_INT, to(next, 8), 7, WORLD, sends + 3);
    CALL(Waitall, 0, 8, requests, MPI_STATUSES_IGNORE);
    MPI_Status statuses[4];
    CALL(Waitall, 0, 4, sends, statuses);

    CALL(Sendrecv, LARGE, out, LARGE, MPI_INT, to(next, LARGE), 1, in, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
    REQUIRE(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 1);
    CALL(Barrier, 0, WORLD);
    CALL(Sendrecv_replace, 9, in, 9, MPI_INT, to(previous, 9), 2, next, 2, WORLD, MPI_STATUS_IGNORE);
    CALL(Send, 0, out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    CALL(Recv, 0, in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    CALL(Sendrecv, 3, out, 3, MPI_INT, to(rank, 3) - rank, 0, in, 3, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void wildcards(void) {
    if (rank > 0) CALL(Send, rank, out, rank, MPI_INT, to(0, rank), 10 + rank, WORLD);
    for (int i = 1; i < RANKS && rank == 0; i++) CALL(Recv, i, in, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(Barrier, 0, WORLD);
}

/* Small sends may all get one handle, and there are more requests than the recorder has room for on its stack. */
static void completions(void) {
    for (int form = 0; form < 8; form++) {
        MPI_Request requests[2 * MANY + 1];
        int flag, index, done, indices[2 * MANY + 1], left = 2 * MANY;
        for (int i = 0; i < MANY; i++) {
            CALL(Irecv, 1, in + i, 1, MPI_INT, i % 2 ? MPI_ANY_SOURCE : previous, 20 + form, WORLD, requests + i);
            CALL(Isend, 1, out, 1, MPI_INT, to(next, 1), 20 + form, WORLD, requests + MANY + i);
        }
        requests[left] = MPI_REQUEST_NULL;
        const int all = left + 1;
        for (; left > 0; left -= done) {
            done = 1;
            if (form == 0) CALL(Wait, 0, requests + left - 1, MPI_STATUS_IGNORE);
            if (form == 1) CALL(Waitany, 0, all, requests, &index, MPI_STATUS_IGNORE);
            if (form == 2) CALL(Waitsome, 0, all, requests, &done, indices, MPI_STATUSES_IGNORE);
            if (form == 3) CALL(Waitall, 0, all, requests, MPI_STATUSES_IGNORE), done = left;
            if (form == 4) CALL(Test, 0, requests + left - 1, &done, MPI_STATUS_IGNORE);
            if (form == 5) CALL(Testany, 0, all, requests, &index, &done, MPI_STATUS_IGNORE);
            if (form == 6) CALL(Testsome, 0, all, requests, &done, indices, MPI_STATUSES_IGNORE);
            if (form == 7) CALL(Testall, 0, all, requests, &flag, MPI_STATUSES_IGNORE), done = flag * left;
        }
    }
}

static void persistent_and_cancelled(void) {
    MPI_Request requests[2];
    MPI_Status status;
    int flag;
    CALL(Recv_init, 0, in, 50, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, requests);
    CALL(Bsend_init, 0, out, 11, MPI_INT, next, 30, WORLD, requests + 1);
    for (int round = 0; round < 3; round++) {
        to(next, 11);
        CALL(Startall, 22, 2, requests);
        CALL(Waitall, 0, 2, requests, MPI_STATUSES_IGNORE);
    }
    CALL(Wait, 0, requests, &status);
    CALL(Request_free, 0, requests);
    CALL(Request_free, 0, requests + 1);

    CALL(Irecv, 0, in, 1, MPI_INT, previous, 31, WORLD, requests);
    CALL(Cancel, 0, requests);
    CALL(Wait, 0, requests, &status);
    MPI_Test_cancelled(&status, &flag);
    REQUIRE(flag);
    CALL(Barrier, 0, WORLD);
    CALL(Isend, 2, out, 2, MPI_INT, to(next, 2), 31, WORLD, requests);
    CALL(Request_free, 0, requests);
    CALL(Recv, 2, in, 2, MPI_INT, previous, 31, WORLD, &status);
}

static void probes(void) {
    MPI_Request requests[5];
    MPI_Message first, second;
    MPI_Status status;
    int flag = 0;
    for (int i = 0; i < 4; i++) CALL(Isend, i + 1, out, i + 1, MPI_INT, to(next, i + 1), 40, WORLD, requests + i);
    CALL(Probe, 0, MPI_ANY_SOURCE, 40, WORLD, &status);
    CALL(Recv, 1, in, 9, MPI_INT, status.MPI_SOURCE, 40, WORLD, &status);
    while (!flag) CALL(Iprobe, 0, previous, 40, WORLD, &flag, MPI_STATUS_IGNORE);
    CALL(Recv, 2, in, 9, MPI_INT, previous, 40, WORLD, &status);
    CALL(Mprobe, 0, MPI_ANY_SOURCE, 40, WORLD, &first, MPI_STATUS_IGNORE);
    for (flag = 0; !flag;) CALL(Improbe, 0, previous, 40, WORLD, &flag, &second, &status);
    CALL(Imrecv, 4, in + 9, 9, MPI_INT, &second, requests + 4);
    CALL(Mrecv, 3, in, 9, MPI_INT, &first, MPI_STATUS_IGNORE);
    CALL(Waitall, 0, 5, requests, MPI_STATUSES_IGNORE);
}

/* An error that the program has asked to be told of must not end it. */
static void errors(void) {
    MPI_Comm lenient;
    CALL(Comm_dup, 0, WORLD, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    tally("MPI_Send", 0);
    REQUIRE(MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 0, lenient) != MPI_SUCCESS);
    CALL(Comm_free, 0, &lenient);
}

/* Each is made as a blocking call, and then as a non-blocking one. */
#define BOTH(name, immediate, ints, ...)             \
    CALL(name, ints, __VA_ARGS__);                   \
    CALL(immediate, ints, __VA_ARGS__, &request);    \
    CALL(Wait, 0, &request, MPI_STATUS_IGNORE)

/* Arguments that a call ignores hold values that would end the job if anybody looked at them. */
static void collectives(void) {
    const int counts[] = {1, 2, 3, 4}, starts[] = {0, 10, 20, 30}, own = rank + 1, owns[] = {own, own, own, own};
    const int byte_starts[] = {0, 40, 80, 120}, root = rank == 1;
    const MPI_Datatype none = MPI_DATATYPE_NULL, at_root = root ? MPI_INT : none, elsewhere = root ? none : MPI_INT;
    const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    void *const unless_root = root ? MPI_IN_PLACE : out;
    MPI_Request request;
    BOTH(Barrier, Ibarrier, 0, WORLD);
    BOTH(Bcast, Ibcast, 5, in, 5, MPI_INT, 1, WORLD);
    BOTH(Reduce, Ireduce, 6, unless_root, in, 6, MPI_INT, MPI_SUM, 1, WORLD);
    BOTH(Allreduce, Iallreduce, 7, MPI_IN_PLACE, in, 7, MPI_INT, MPI_MAX, WORLD);
    BOTH(Scan, Iscan, 2, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Exscan, Iexscan, 2, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter, Ireduce_scatter, 10, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, 8, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Gather, Igather, 3, unless_root, 3, elsewhere, in, 3, at_root, 1, WORLD);
    BOTH(Gatherv, Igatherv, own, unless_root, own, elsewhere, in, root ? counts : NULL, starts, at_root, 1, WORLD);
    BOTH(Scatter, Iscatter, 3, in, 3, at_root, unless_root, 3, elsewhere, 1, WORLD);
    BOTH(Scatterv, Iscatterv, own, in, root ? counts : NULL, starts, at_root, unless_root, own, elsewhere, 1, WORLD);
    BOTH(Allgather, Iallgather, 2, MPI_IN_PLACE, 7, none, in, 2, MPI_INT, WORLD);
    BOTH(Allgatherv, Iallgatherv, own, MPI_IN_PLACE, 7, none, in, counts, starts, MPI_INT, WORLD);
    BOTH(Alltoall, Ialltoall, 12, MPI_IN_PLACE, 7, none, in, 3, MPI_INT, WORLD);
    BOTH(Alltoallv, Ialltoallv, 10, out, counts, starts, MPI_INT, in, owns, starts, MPI_INT, WORLD);
    BOTH(Alltoallw, Ialltoallw, 10, out, counts, byte_starts, types, in, owns, byte_starts, types, WORLD);

    MPI_Comm ring, graph;
    const int length = RANKS, wraps = 1, twos[] = {2, 2};
    const MPI_Aint addresses[] = {0, 40};
    CALL(Cart_create, 0, WORLD, 1, &length, &wraps, 0, &ring);
    BOTH(Neighbor_allgather, Ineighbor_allgather, 2, out, 2, MPI_INT, in, 2, MPI_INT, ring);
    BOTH(Neighbor_allgatherv, Ineighbor_allgatherv, 2, out, 2, MPI_INT, in, twos, starts, MPI_INT, ring);
    BOTH(Neighbor_alltoallv, Ineighbor_alltoallv, 4, out, twos, starts, MPI_INT, in, twos, starts, MPI_INT, ring);
    BOTH(Neighbor_alltoallw, Ineighbor_alltoallw, 4, out, twos, addresses, types, in, twos, addresses, types, ring);
    CALL(Dist_graph_create_adjacent, 0, WORLD, 1, &previous, counts, 1, &next, counts, MPI_INFO_NULL, 0, &graph);
    BOTH(Neighbor_alltoall, Ineighbor_alltoall, 3, out, 3, MPI_INT, in, 3, MPI_INT, graph);

#if MPI_VERSION >= 4
    CALL(Allreduce_init, 0, out, in, 5, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        CALL(Start, 5, &request);
        CALL(Wait, 0, &request, MPI_STATUS_IGNORE);
    }
    CALL(Request_free, 0, &request);
    const MPI_Count large_counts[] = {1, 2, 3, 4};
    const MPI_Aint large_starts[] = {0, 10, 20, 30};
    tally("MPI_Allgatherv", own);
    MPI_Allgatherv_c(MPI_IN_PLACE, 7, none, in, large_counts, large_starts, MPI_INT, WORLD);
#endif
}

/* Sends to the member after this one, which is `peer` in the world. */
static void shift(MPI_Comm communicator, int peer) {
    int own, size;
    MPI_Comm_rank(communicator, &own);
    MPI_Comm_size(communicator, &size);
    to(peer, 13);
    CALL(Sendrecv, 13, out, 13, MPI_INT, (own + 1) % size, 0, in, 13, MPI_INT, MPI_ANY_SOURCE, 0, communicator, MPI_STATUS_IGNORE);
    CALL(Barrier, 0, communicator);
}

static void communicators(void) {
    MPI_Comm reversed, copy, half, inter, merged, some;
    MPI_Group everyone, chosen;
    MPI_Request request;
    for (int round = 0; round < 2; round++) {
        CALL(Comm_split, 0, WORLD, 0, -rank, &reversed);
        CALL(Comm_idup, 0, reversed, &copy, &request);
        CALL(Wait, 0, &request, MPI_STATUS_IGNORE);
        CALL(Comm_free, 0, &reversed);
        shift(copy, previous);
        CALL(Comm_free, 0, &copy);
    }
    CALL(Comm_split, 0, WORLD, rank % 2, 0, &half);
    shift(half, rank ^ 2);
    CALL(Intercomm_create, 0, half, 0, WORLD, 1 - rank % 2, 50, &inter);
    to(rank ^ 1, 14);
    CALL(Sendrecv, 14, out, 14, MPI_INT, rank / 2, 0, in, 14, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE);
    CALL(Bcast, rank % 2, in, 1, MPI_INT, rank % 2 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, inter);
    CALL(Intercomm_merge, 0, inter, rank % 2, &merged);
    shift(merged, (int[]){2, 3, 1, 0}[rank]);

    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 3, (int[]){3, 0, 1}, &chosen);
    if (rank != 2) {
        CALL(Comm_create_group, 0, WORLD, chosen, 7, &some);
        shift(some, (int[]){1, 3, -1, 0}[rank]);
    }
    CALL(Comm_create, 0, WORLD, chosen, &some);
    if (some != MPI_COMM_NULL) shift(some, (int[]){1, 3, -1, 0}[rank]);
}

static void files_and_windows(void) {
    MPI_File file;
    MPI_Request request;
    CALL(File_open, 0, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CALL(File_set_view, 0, file, 400 * rank, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    CALL(File_write_all, 30, file, out, 30, MPI_INT, MPI_STATUS_IGNORE);
    CALL(File_write_at, 20, file, 30, out, 20, MPI_INT, MPI_STATUS_IGNORE);
    CALL(File_sync, 0, file);
    CALL(File_read_at_all, 10, file, 0, in, 10, MPI_INT, MPI_STATUS_IGNORE);
    CALL(File_iread_at, 5, file, 0, in, 5, MPI_INT, &request);
    CALL(Wait, 0, &request, MPI_STATUS_IGNORE);
    CALL(File_close, 0, &file);

    MPI_Win window;
    int *memory;
    CALL(Win_allocate, 0, 400, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    CALL(Win_fence, 0, 0, window);
    CALL(Put, 6, out, 6, MPI_INT, next, 0, 6, MPI_INT, window);
    CALL(Accumulate, 2, out, 2, MPI_INT, next, 10, 2, MPI_INT, MPI_SUM, window);
    CALL(Win_fence, 0, 0, window);
    CALL(Win_lock, 0, MPI_LOCK_SHARED, next, 0, window);
    CALL(Get, 7, in, 7, MPI_INT, next, 0, 7, MPI_INT, window);
    CALL(Get_accumulate, 3, NULL, 0, MPI_INT, in + 10, 3, MPI_INT, next, 20, 3, MPI_INT, MPI_NO_OP, window);
    CALL(Fetch_and_op, 1, out, in + 20, MPI_INT, next, 30, MPI_SUM, window);
    CALL(Win_unlock, 0, next, window);
    CALL(Win_free, 0, &window);
}

static void *exchange_in_thread(void *tag) {
    for (int round = 0; round < MANY; round++) {
        MPI_Request requests[2];
        int number;
        MPI_Irecv(&number, 1, MPI_INT, previous, *(int *)tag, WORLD, requests);
        MPI_Isend(out, 1, MPI_INT, next, *(int *)tag, WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static void threads(void) {
    pthread_t ids[2];
    int tags[] = {60, 61};
    for (int i = 0; i < 2; i++) pthread_create(ids + i, NULL, exchange_in_thread, tags + i);
    for (int i = 0; i < 2; i++) pthread_join(ids[i], NULL);
    for (int i = 0; i < 2 * MANY; i++) {
        to(next, 1);
        tally("MPI_Irecv", 1);
        tally("MPI_Isend", 1);
        tally("MPI_Waitall", 0);
    }
}

int main(int count, char **arguments) {
    int level;
    CALL(Init_thread, 0, &count, &arguments, MPI_THREAD_MULTIPLE, &level);
    REQUIRE(level == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % RANKS;
    previous = (rank + RANKS - 1) % RANKS;
    void (*const parts[])(void) = {send_modes, wildcards,   completions,   persistent_and_cancelled, probes,
                                   errors,     collectives, communicators, files_and_windows,        threads};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) parts[i]();
    tally("MPI_Finalize", 0);
    MPI_Finalize();

    char name[16];
    snprintf(name, sizeof name, "counts.%d", rank);
    FILE *counts = fopen(name, "w");
    if (!counts) return 1;
    for (int peer = 0; peer < RANKS; peer++)
        if (sent[peer][0]) fprintf(counts, "message %d %d %ld %ld\n", rank, peer, sent[peer][0], sent[peer][1]);
    for (int row = 0; calls[row].name; row++) fprintf(counts, "call %s %ld %ld\n", calls[row].name, calls[row].count, calls[row].bytes);
    return fclose(counts);
}
