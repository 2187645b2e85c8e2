/* A billion annotations outside a recording, or a billion tests of a flag that is never set. */
#include <string.h>

#include "tracemill.h"

TRACEMILL_COUNTER(turns, "bench", "Turns", NULL);
static volatile int flag;

__attribute__((noinline, aligned(64))) static void annotate(void) {
    for (long i = 0; i < 1000000000; i++) tracemill_counter_add(&turns, 1);
}

__attribute__((noinline, aligned(64))) static void branch(void) {
    for (long i = 0; i < 1000000000; i++)
        if (flag) abort();
}

int main(int count, char **arguments) {
    if (count > 1 && !strcmp(arguments[1], "annotation"))
        annotate();
    else
        branch();
    return 0;
}
