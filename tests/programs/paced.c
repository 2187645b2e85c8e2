// paced EVENTS BYTES: records so many events, waits whenever the recording's folder takes more bytes than that, and is then killed.
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <tracemill.h>
#include <unistd.h>

static long room_taken(void) {
    char pattern[4096];
    glob_t found;
    long bytes = 0;
    snprintf(pattern, sizeof pattern, "%s/*", getenv("TRACEMILL_RECORDING"));
    if (glob(pattern, 0, NULL, &found) != 0) return 0;
    for (size_t index = 0; index < found.gl_pathc; index++) {
        struct stat status;
        if (stat(found.gl_pathv[index], &status) == 0) bytes += 512 * status.st_blocks;
    }
    globfree(&found);
    return bytes;
}

int main(int count, char **arguments) {
    if (count != 3) return 1;
    long events = atol(arguments[1]), most_bytes = atol(arguments[2]);
    alarm(240);
    for (long event = 0; event < events; event++) {
        unsigned char payload[5] = {(unsigned char)(event % 7)};
        tracemill_event(0x101, payload, sizeof payload);
        while (event % 100000 == 0 && room_taken() > most_bytes) usleep(10000);
    }
    return raise(SIGKILL);
}
