/* Change the codes and the parameters to yours. `tracemill dump TRACE` shows them. */
#include "tracemill_module.h"

#include <stdlib.h>

enum { STEP_BEGINS = 0x101, STEP_ENDS = 0x102 };

struct module {
    tracemill_state step;
    tracemill_counter number;
};

static void *create(const tracemill_host *host) {
    const tracemill_state_spec step = {.size = sizeof step, .name = "Step", .state_class = TRACEMILL_WORK};
    struct module *self = malloc(sizeof *self);
    if (!self) {
        host->fail(host, "out of memory");
        return NULL;
    }
    self->step = host->state(host, &step);
    self->number = host->counter(host, "Step number", "");
    return self;
}

static void handle(void *module, const tracemill_host *host, const tracemill_event *event) {
    const struct module *self = module;
    size_t offset = 0;
    uint64_t thread, step;

    if (event->code == STEP_ENDS) {
        host->leave(host, event->at, self->step);
        return;
    }
    host->push(host, event->at, self->step, NULL, 0);
    if (tracemill_read(event, &offset, sizeof(int32_t), &thread) && tracemill_read(event, &offset, sizeof(int32_t), &step))
        host->set(host, event->at, self->number, (int32_t)step);
    else
        host->anomaly(host, "short_event", "A step has no number. Check that the module fits the recorder.");
}

const tracemill_module *tracemill_module_entry(void) {
    static const tracemill_claim claims[] = {{.first = STEP_BEGINS, .last = STEP_ENDS, .containers = TRACEMILL_BOTH}};
    static const tracemill_module module = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof module,
        .name = "starter",
        .summary = "Steps of my program",
        .claims = claims,
        .claim_count = sizeof claims / sizeof *claims,
        .create = create,
        .event = handle,
        .destroy = free,
    };
    return &module;
}
