/* Planted causes behind a barrier that is made by hand, at which no thread ever calls anything. */
#include "planted.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

static int size;
static atomic_int arrived, generation;

static void meet(void) {
    const int own = atomic_load(&generation);
    if (atomic_fetch_add(&arrived, 1) == size - 1) {
        atomic_store(&arrived, 0);
        atomic_store(&generation, own + 1);
    }
    while (atomic_load(&generation) == own)
        continue;
}

static void *work(void *argument) {
    const int member = (int)(intptr_t)argument;
    for (int round = 0; round < rounds(); round++) {
        if (is("serial")) {
            if (member == 0)
                planted(units_in_round() / 2);
            meet();
        }
        round_of(member, size, round, units_in_round());
        meet();
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_WORKERS];
    choose(argc, argv);
    size = team_size();
    for (int member = 1; member < size; member++)
        pthread_create(&threads[member], NULL, work, (void *)(intptr_t)member);
    work(NULL);
    for (int member = 1; member < size; member++)
        pthread_join(threads[member], NULL);
    return 0;
}
