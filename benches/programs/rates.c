/* Prints how many nanoseconds a construct takes, over half a second in which two threads repeat it. */
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { BATCH = 10000 };

static long shared_count;

int main(int count, char **arguments) {
    int uses_lock = count > 1 && !strcmp(arguments[1], "lock");
    double start = omp_get_wtime();
    long done = 0;
#pragma omp parallel num_threads(2) reduction(+ : done)
    {
        omp_lock_t own;
        omp_init_lock(&own);
        for (; omp_get_wtime() < start + 0.5; done += BATCH) {
            for (int i = 0; i < BATCH && uses_lock; i++) {
                omp_set_lock(&own);
                omp_unset_lock(&own);
            }
            for (int i = 0; i < BATCH && !uses_lock; i++) {
#pragma omp critical
                shared_count++;
            }
        }
    }
    return printf("%f\n", (omp_get_wtime() - start) * 1e9 / (double)done) < 0;
}
