/* Reads logs like example.log. Change it to read yours.
 *
 *     MICROSECONDS THREAD enter FUNCTION, or leave
 *     MICROSECONDS THREAD lock NUMBER when it asks, locked NUMBER when it has it, or unlock NUMBER
 */
#include "tracemill_module.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char TITLE[] = "starter log";
static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

struct reader {
    /* Of the last line. */
    char verb[16], subject[256];
    tracemill_state waiting;
};

static int starts_with(const uint8_t *head, size_t length, const char *text) {
    return length >= strlen(text) && memcmp(head, text, strlen(text)) == 0;
}

static int recognize(const uint8_t *head, size_t length) {
    size_t skipped = starts_with(head, length, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return starts_with(head + skipped, length - skipped, TITLE);
}

static void *open_log(const tracemill_input *input) {
    struct reader *self = calloc(1, sizeof *self);
    if (!self)
        input->fail(input, "out of memory");
    input->line(input, NULL);
    return self;
}

static int next(void *reader, const tracemill_input *input, tracemill_item *item) {
    struct reader *self = reader;
    const char *line;
    while ((line = input->line(input, NULL))) {
        uint64_t microseconds;
        int fields;
        self->subject[0] = 0;
        fields = sscanf(line, "%" SCNu64 " %" SCNu64 " %15s %255[^\n]", &microseconds, &item->thread, self->verb,
                        self->subject);
        if (fields >= 3) {
            item->time = microseconds * 1000;
            return 1;
        }
        if (fields != EOF)
            input->anomaly(input, "bad_line", "A line is not `time thread verb`, and was skipped.");
    }
    return 0;
}

static void start(void *reader, const tracemill_host *host) {
    const tracemill_state_spec waiting = {.size = sizeof waiting, .name = "Lock wait", .state_class = TRACEMILL_WAIT};
    ((struct reader *)reader)->waiting = host->state(host, &waiting);
}

static void report_lock(const struct reader *self, const tracemill_host *host, tracemill_at at, uint32_t kind) {
    const tracemill_fact fact = {
        .size = sizeof fact, .kind = kind, .id = strtoull(self->subject, NULL, 10), .detail = TRACEMILL_KIND_MUTEX};
    host->fact(host, at, &fact);
}

static void play(void *reader, const tracemill_host *host, const tracemill_event *event) {
    const struct reader *self = reader;
    if (strcmp(self->verb, "enter") == 0) {
        const tracemill_state_spec function = {.size = sizeof function, .name = self->subject};
        host->push(host, event->at, host->state(host, &function), NULL, 0);
    } else if (strcmp(self->verb, "leave") == 0) {
        host->pop(host, event->at);
    } else if (strcmp(self->verb, "lock") == 0) {
        host->push(host, event->at, self->waiting, NULL, 0);
        report_lock(self, host, event->at, TRACEMILL_LOCK_WAIT);
    } else if (strcmp(self->verb, "locked") == 0) {
        report_lock(self, host, event->at, TRACEMILL_LOCK_ACQUIRE);
        host->leave(host, event->at, self->waiting);
    } else if (strcmp(self->verb, "unlock") == 0) {
        report_lock(self, host, event->at, TRACEMILL_LOCK_RELEASE);
    } else {
        host->anomaly(host, "unknown_verb", "A line has a verb that this reader does not know, and was skipped.");
    }
}

const tracemill_reader *tracemill_reader_entry(void) {
    static const tracemill_reader reader = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof reader,
        .name = "starter",
        .summary = "Logs of my program",
        .recognize = recognize,
        .open = open_log,
        .next = next,
        .start = start,
        .play = play,
        .close = free,
    };
    return &reader;
}
