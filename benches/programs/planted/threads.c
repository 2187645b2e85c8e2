/* Planted causes among POSIX threads. The main thread only starts and joins them. */
#include "planted.h"

#include <pthread.h>
#include <stdint.h>

enum { ITEMS = 40 };

static int size;
static pthread_barrier_t barrier;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_items = PTHREAD_COND_INITIALIZER;
static int produced;

static void produce(void) {
    for (int item = 0; item < ITEMS; item++) {
        planted(20000);
        pthread_mutex_lock(&mutex);
        produced++;
        pthread_cond_broadcast(&has_items);
        pthread_mutex_unlock(&mutex);
    }
}

static void consume(void) {
    for (int item = 0; item < ITEMS; item++) {
        pthread_mutex_lock(&mutex);
        while (produced <= item)
            pthread_cond_wait(&has_items, &mutex);
        pthread_mutex_unlock(&mutex);
        common(5000);
    }
}

static void *work(void *argument) {
    int member = (int)(intptr_t)argument;
    if (is("pipeline")) {
        if (member == 0)
            produce();
        else
            consume();
    } else if (is("lock")) {
        for (int round = 0; round < 200; round++) {
            common(500);
            pthread_mutex_lock(&mutex);
            planted(2000);
            pthread_mutex_unlock(&mutex);
        }
    } else if (is("join")) {
        if (member == size - 1)
            planted(300000);
        common(400000);
    } else {
        for (int round = 0; round < rounds(); round++) {
            round_of(member, size, round, units_in_round());
            pthread_barrier_wait(&barrier);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_WORKERS];
    choose(argc, argv);
    size = team_size();
    pthread_barrier_init(&barrier, NULL, (unsigned)size);
    for (int member = 0; member < size; member++)
        pthread_create(&threads[member], NULL, work, (void *)(intptr_t)member);
    for (int member = 0; member < size; member++)
        pthread_join(threads[member], NULL);
    return 0;
}
