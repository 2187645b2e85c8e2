/* Rank 0 waits in MPI for rank 1, which waits in OpenMP for its second thread, which waits for a pthread. */
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

static void *slow(void *nothing) {
    usleep(300000);
    return nothing;
}

int main(int count, char **arguments) {
    int rank, level;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel num_threads(2) if (rank == 1)
    if (omp_get_thread_num() == 1) {
        pthread_t thread;
        pthread_create(&thread, NULL, slow, NULL);
        pthread_join(thread, NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
