/* The program of docs/guides/plugin.md. It marks the start and the end of each step with event codes of its own. */
#include "tracemill.h"
#include <unistd.h>

int main(void) {
    for (int32_t step = 0; step < 3; step++) {
        int32_t fields[2] = {0, step};
        tracemill_event(0x101, fields, sizeof fields);
        usleep(10000);
        tracemill_event(0x102, NULL, 0);
    }
    return 0;
}
