/* An OpenMP library for host.c. Its results are wrong if its calls reach different runtimes. */
#include <omp.h>

#ifndef EDITION
#define EDITION 1
#endif

static long runs;

long sum(void) {
    long total = 0;
#pragma omp parallel for reduction(+ : total) num_threads(4)
    for (int i = 1; i <= 100; i++) total += i;
    return total;
}

long shared_sum(void) {
    long total = 0;
#pragma omp parallel num_threads(4)
    {
#pragma omp for schedule(dynamic) reduction(+ : total)
        for (int i = 1; i <= 100; i++) total += i;
#pragma omp single
        total *= omp_get_num_threads();
#pragma omp critical
        total++;
    }
    return total;
}

long locked(void) {
    long count = 0;
    omp_lock_t first, second;
    omp_init_lock(&first);
    omp_init_lock(&second);
#pragma omp parallel num_threads(4)
    {
        omp_set_lock(&second);
        count++;
        omp_unset_lock(&second);
    }
    omp_destroy_lock(&second);
    omp_destroy_lock(&first);
    return count;
}

/* It has no workers, so that its runtime can be unloaded with it. */
long edition(void) {
#pragma omp parallel num_threads(1)
    runs++;
    return 100 * EDITION + runs;
}
