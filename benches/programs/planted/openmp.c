/* Planted causes in parallel regions and tasks. */
#include "planted.h"

#include <omp.h>

static void regions(void) {
    if (is("set-up"))
        planted(400000);
    for (int round = 0; round < rounds(); round++) {
        if (is("serial"))
            planted(units_in_round() / 2);
#pragma omp parallel
        round_of(omp_get_thread_num(), omp_get_num_threads(), round, units_in_round());
    }
}

static void critical_sections(void) {
#pragma omp parallel
    for (int round = 0; round < 200; round++) {
        common(500);
#pragma omp critical
        planted(2000);
    }
}

static void tasks(void) {
#pragma omp parallel
#pragma omp single
    for (int round = 0; round < 20; round++) {
        for (int task = 0; task < omp_get_num_threads(); task++) {
#pragma omp task
            {
                if (task == 0)
                    planted(20000);
                common(20000);
            }
        }
#pragma omp taskwait
    }
}

int main(int argc, char **argv) {
    choose(argc, argv);
    if (is("lock"))
        critical_sections();
    else if (is("tasks"))
        tasks();
    else
        regions();
    return 0;
}
