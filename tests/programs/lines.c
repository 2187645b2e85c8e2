/* Most of the time goes to one line of an inlined function, and the rest to a line of its caller. */
#include <unistd.h>

static volatile double sink;

static inline __attribute__((always_inline)) void inlined(void) {
    for (long i = 0; i < 120000000; i++) sink = sink + 1; /* hottest */
}

static __attribute__((noinline)) void solve(void) {
    inlined();
    for (long i = 0; i < 20000000; i++) sink = sink + 2; /* second */
    usleep(2000); /* call */
    sink = 0;
}

int main(void) {
    solve();
    return sink != 0;
}
