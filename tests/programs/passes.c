/* A plugin that checks the order of its events, and labels a thread long after it began. */
#include "tracemill_module.h"

#include <stdlib.h>

enum { STEP = 0x7000, WAIT_BEGINS, WAIT_ENDS, LABEL };

struct module {
    uint64_t latest;
};

static void *create(const tracemill_host *host) {
    (void)host;
    return calloc(1, sizeof(struct module));
}

static void handle(void *module, const tracemill_host *host, const tracemill_event *event) {
    const tracemill_state_spec poll = {.size = sizeof poll, .name = "Poll", .state_class = TRACEMILL_WAIT};
    struct module *self = module;

    if (event->at.time < self->latest)
        host->fail(host, "an event came out of order");
    self->latest = event->at.time;
    if (event->code == STEP)
        host->instant(host, event->at, host->name(host, "Step"), NULL, 0);
    else if (event->code == WAIT_BEGINS)
        host->push(host, event->at, host->state(host, &poll), NULL, 0);
    else if (event->code == WAIT_ENDS)
        host->pop(host, event->at);
    else
        host->label(host, event->at.location, "late label");
}

const tracemill_module *tracemill_module_entry(void) {
    static const tracemill_claim claims[] = {{.first = STEP, .last = LABEL, .containers = TRACEMILL_BOTH}};
    static const tracemill_module module = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof module,
        .name = "passes",
        .claims = claims,
        .claim_count = 1,
        .create = create,
        .event = handle,
        .destroy = free,
#ifdef DIVISIBLE
        .is_divisible = 1,
#endif
    };
    return &module;
}
