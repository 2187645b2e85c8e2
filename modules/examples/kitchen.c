/* kitchen.tpl as a C plugin. */
#include "tracemill_module.h"

#include <stdlib.h>

struct kitchen {
    tracemill_state open, cooking, washing;
    tracemill_counter pending;
};

static tracemill_state work(const tracemill_host *host, const char *name) {
    const tracemill_state_spec spec = {.size = sizeof spec, .name = name, .state_class = TRACEMILL_WORK};
    return host->state(host, &spec);
}

static void *create(const tracemill_host *host) {
    struct kitchen *self = malloc(sizeof *self);
    if (!self) {
        host->fail(host, "out of memory");
        return NULL;
    }
    self->open = work(host, "kitchen is open");
    self->cooking = work(host, "cooking");
    self->washing = work(host, "Doing function kitchen_wash");
    self->pending = host->counter(host, "pending orders", "");
    return self;
}

static void serve(const tracemill_host *host, const tracemill_event *event) {
    size_t offset = 0;
    uint64_t id, table;
    if (tracemill_read(event, &offset, sizeof(int), &id) && tracemill_read(event, &offset, sizeof(int), &table)) {
        const tracemill_value args[] = {
            {.name = host->name(host, "id"), .type = TRACEMILL_INT, .as.i = (int)id},
            {.name = host->name(host, "table"), .type = TRACEMILL_INT, .as.i = (int)table},
        };
        host->instant(host, event->at, host->name(host, "served"), args, 2);
    } else {
        host->anomaly(host, "short_event", "An order was served with no id or no table, and is not shown.");
    }
}

static void handle(void *module, const tracemill_host *host, const tracemill_event *event) {
    const struct kitchen *self = module;
    const tracemill_at kitchen = {event->process, event->at.time};
    switch (event->code & 0xffff) {
    case 1: host->set(host, kitchen, self->pending, 0); break;
    case 2: host->push(host, event->at, self->open, NULL, 0); break;
    case 3: host->add(host, kitchen, self->pending, 1); break;
    case 4: host->push(host, event->at, self->cooking, NULL, 0); break;
    case 6: serve(host, event); break;
    case 7: host->add(host, kitchen, self->pending, -1); break;
    case 8: host->push(host, event->at, self->washing, NULL, 0); break;
    default: host->pop(host, event->at);
    }
}

const tracemill_module *tracemill_module_entry(void) {
    static const tracemill_claim claim = {.first = 0x420001, .last = 0x42000a, .containers = TRACEMILL_FXT};
    static const tracemill_module module = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof module,
        .name = "kitchen",
        .summary = "orders going through a kitchen",
        .claims = &claim,
        .claim_count = 1,
        .create = create,
        .event = handle,
        .destroy = free,
    };
    return &module;
}
