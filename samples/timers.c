/* An application and a library, each with a context of timers: the program behind timers.bin.
 *
 *     tracemill header > tracemill.h
 *     cc timers.c -o timers
 *     tracemill record -o timers.bin -- ./timers
 */
#include <time.h>

#include "tracemill.h"

TRACEMILL_TIMER(session, "player", "Session", "From start to end", NULL);
TRACEMILL_TIMER(load, "player", "Load", "Reads one file", "Session");
TRACEMILL_TIMER(parse, "player", "Parse", "Parses its header", "Load");
TRACEMILL_COUNTER(files, "player", "Files", "Files loaded");

/* The library puts its own timer under one of the application's. */
TRACEMILL_TIMER(active, "codec", "Codec active", "The codec is open", NULL);
TRACEMILL_TIMER(decode, "codec", "Decode", "Decodes one frame", "Session");
TRACEMILL_TIMER(filter, "codec", "Filter", "Smooths the frame", "Decode");
TRACEMILL_COUNTER(frames, "codec", "Frames", "Frames decoded");

static void work(long milliseconds) {
    const struct timespec length = {0, milliseconds * 1000000};
    nanosleep(&length, NULL);
}

static void lap(tracemill_meter *counter, tracemill_meter *outer, tracemill_meter *inner, long inner_length) {
    tracemill_counter_add(counter, 1);
    tracemill_timer_start(outer);
    work(75 - inner_length);
    tracemill_timer_start(inner);
    work(inner_length);
    tracemill_timer_stop(inner);
    tracemill_timer_stop(outer);
}

int main(void) {
    tracemill_title("Playing two files");
    tracemill_timer_start(&session);
    for (int i = 0; i < 2; i++) lap(&files, &load, &parse, 25);
    tracemill_timer_start(&active);
    for (int i = 0; i < 4; i++) lap(&frames, &decode, &filter, 50);
    tracemill_timer_stop(&active);
    tracemill_timer_stop(&session);
    tracemill_link("player", "codec");
    return 0;
}
