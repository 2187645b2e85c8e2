/* Six steps, in the fourth of which one worker is 300 ms late. The workers are threads that main joins, or with -DHYBRID ranks
 * that have idle threads of their own. */
#include <unistd.h>

static __attribute__((noinline)) void delay(void) {
    usleep(300000);
    __asm__ volatile("");
}

#ifdef HYBRID
#include <mpi.h>

int main(int count, char **arguments) {
    int rank, provided;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 6; step++) {
#pragma omp parallel num_threads(4)
        usleep(10000);
        if (rank == 1 && step == 3) delay();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
#else
#include <pthread.h>

static pthread_barrier_t barrier;

static void *work(void *is_late) {
    for (int step = 0; step < 6; step++) {
        usleep(10000);
        if (is_late && step == 3) delay();
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, i == 2 ? threads : NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    return 0;
}
#endif
