/* Threads that are easily given the wrong role. */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

static sem_t never;

static void chunk(int is_heavy) {
    usleep(is_heavy ? 300000 : 1000);
}

static void *helper(void *nothing) {
    sem_wait(&never);
    return nothing;
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[count - 1], "helper")) {
        pthread_t thread;
        sem_init(&never, 0, 0);
        pthread_create(&thread, NULL, helper, NULL);
    }
    /* Four of the six have next to nothing to do, and are workers all the same. */
#pragma omp parallel for schedule(static) num_threads(6)
    for (int i = 0; i < 6; i++) chunk(i < 2);
    return 0;
}
