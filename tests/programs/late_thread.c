/* One of two threads loads something before the work that both do. It exits with the status that it is given. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t barrier;

static void load(void) { usleep(300000); }

static void step(void) { usleep(400000); }

static void *work(void *is_late) {
    if (is_late)
        load();
    step();
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t other;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&other, NULL, work, &barrier);
    work(NULL);
    pthread_join(other, NULL);
    puts("done");
    return argc > 1 ? atoi(argv[1]) : 0;
}
