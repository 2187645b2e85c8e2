/* One thread alone calls a slow function before a barrier. */
#include <omp.h>
#include <unistd.h>

static void solve(void) { usleep(20000); }

static void refine_mesh(void) { usleep(100000); }

int main(void) {
#pragma omp parallel num_threads(4)
    for (int step = 0; step < 3; step++) {
        solve();
        if (omp_get_thread_num() == 2)
            refine_mesh();
#pragma omp barrier
    }
    return 0;
}
