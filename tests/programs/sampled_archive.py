"""Writes an archive with calling contexts, as Score-P does with unwinding on, through OTF2's own library."""

import otf2
from otf2.enums import Base, InterruptGeneratorMode

MILLISECOND = 1_000_000

with otf2.writer.open("sampled", timer_resolution=1_000_000_000) as trace:
    define = trace.definitions
    group = define.location_group("Process", system_tree_parent=define.system_tree_node("node"))
    events = trace.event_writer("Master thread", group=group)
    timer = define.interrupt_generator("timer", InterruptGeneratorMode.TIME, Base.DECIMAL, -3, 10)

    def context(name, parent=None):
        return define.calling_context(define.region(name), None, parent)

    main = context("main")
    solve = context("solve", main)
    kernel = context("kernel", solve)
    write = context("write", context("checkpoint", main))

    events.calling_context_enter(0, main, 2)
    for tick, sampled in enumerate([kernel, kernel, solve, kernel], 1):
        events.calling_context_sample(tick * 10 * MILLISECOND, sampled, 1, timer)
    events.calling_context_enter(48 * MILLISECOND, write, 3)
    events.calling_context_leave(55 * MILLISECOND, write)
    events.calling_context_leave(55 * MILLISECOND, main)
