/* A plugin that does what its events say, so that a test can send any fact across the C interface. */
#include "tracemill_module.h"

enum { ENTER = 0x700, LEAVE, FACT, RANK };
enum { KIND, FLAGS, DETAIL, ID, PEER, FIELDS };

static void probe(const tracemill_event *event, tracemill_probe *found) {
    size_t offset = 0;
    uint64_t rank = 0;
    if (event->code == RANK && tracemill_read(event, &offset, 8, &rank))
        found->rank = (int64_t)rank;
}

struct process {
    tracemill_location primary, queue;
};

static tracemill_state state(const tracemill_host *host, const char *name, uint32_t state_class) {
    tracemill_state_spec spec = {.size = sizeof spec, .state_class = state_class, .name = name};
    return host->state(host, &spec);
}

static void report(const tracemill_host *host, const tracemill_event *event, const uint64_t *fields) {
    const uint32_t ranks[] = {0, 1};
    struct process *process = event->process_state;
    tracemill_at at = event->at;
    tracemill_fact fact = {.size = sizeof fact, .bytes = 64};
    fact.kind = (uint32_t)fields[KIND];
    fact.flags = (uint32_t)fields[FLAGS];
    fact.detail = (uint32_t)fields[DETAIL];
    fact.id = fields[ID];
    fact.peer = (uint32_t)fields[PEER];
    fact.communicator = host->communicator(host, "world", ranks, 2);
    switch (fact.kind) {
    case TRACEMILL_FORK:
        process->primary = at.location;
        fact.target = state(host, "region", TRACEMILL_WORK);
        break;
    case TRACEMILL_IDLE:
        fact.target = process->primary;
        break;
    case TRACEMILL_LOCK_NAME:
        fact.target = host->name(host, "the lock");
        break;
    case TRACEMILL_COMMAND:
        process->queue = host->location(host, host->location(host, event->process, TRACEMILL_DEVICE, ""), TRACEMILL_QUEUE, "");
        at.location = process->queue;
        fact.target = state(host, "kernel", TRACEMILL_WORK);
        fact.end = at.time + fact.id;
        break;
    case TRACEMILL_DEVICE_WAIT:
        fact.target = process->queue;
        break;
    case TRACEMILL_SAMPLE:
    case TRACEMILL_CALLED_FROM:
    case TRACEMILL_BLOCKED:
    case TRACEMILL_IN_KERNEL:
        fact.target = host->stack(host, 0, state(host, "caller", TRACEMILL_WORK));
        fact.blocked = fact.system = fact.id;
        fact.page_faults = 4;
        break;
    case TRACEMILL_AT_LINE:
        fact.target = host->name(host, "caller.c");
        break;
    case TRACEMILL_ALLOWED_CPUS:
        fact.target = host->name(host, "2-3");
        break;
    case TRACEMILL_PEAK_MEMORY:
        fact.bytes = fact.id;
        break;
    case TRACEMILL_USAGE:
        fact.cpu = fact.id;
        fact.system = 1;
        fact.preempted = 2;
        fact.blocked = 3;
        fact.page_faults = 4;
        break;
    default:
        break;
    }
    host->fact(host, at, &fact);
}

static void on_event(void *self, const tracemill_host *host, const tracemill_event *event) {
    uint64_t fields[FIELDS] = {0};
    size_t offset = 0;
    (void)self;
    for (int field = 0; field < FIELDS; field++)
        tracemill_read(event, &offset, 8, &fields[field]);
    if (event->code == ENTER)
        host->push(host, event->at, state(host, "waiting", TRACEMILL_WAIT), NULL, 0);
    else if (event->code == LEAVE)
        host->pop(host, event->at);
    else if (event->code == FACT)
        report(host, event, fields);
}

TRACEMILL_EXPORT const tracemill_module *tracemill_module_entry(void) {
    static const tracemill_claim claim = {ENTER, RANK, TRACEMILL_FXT, 0};
    static const tracemill_module module = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof module,
        .name = "facts",
        .claims = &claim,
        .claim_count = 1,
        .process_state_size = sizeof(struct process),
        .probe = probe,
        .event = on_event,
    };
    return &module;
}
