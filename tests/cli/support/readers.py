"""Prints, as JSON, what Python's readers find in a file: readers.py otf2 ANCHOR, or readers.py sql QUERY..."""

import json
import sys
from collections import defaultdict, deque


def read_otf2(anchor: str) -> dict:
    import otf2
    from otf2 import events

    states, messages = [], []
    samples = collectives = 0
    stacks, sent, latest = defaultdict(list), defaultdict(deque), defaultdict(int)
    received = defaultdict(list)
    with otf2.reader.open(anchor) as trace:
        for location, event in trace.events:
            assert event.time >= latest[location], "time goes back"
            latest[location] = event.time
            if isinstance(event, events.Enter):
                stacks[location].append(event)
            elif isinstance(event, events.Leave):
                entered = stacks[location].pop()
                assert entered.region is event.region, "regions do not nest"
                states.append([event.region.name, entered.time, event.time])
            elif isinstance(event, (events.MpiSend, events.MpiIsend)):
                peer = event.communicator.location(event.receiver).group
                sent[location.group, peer, event.communicator, event.msg_tag].append(event.time)
            elif isinstance(event, (events.MpiRecv, events.MpiIrecv)):
                peer = event.communicator.location(event.sender).group
                received[peer, location.group, event.communicator, event.msg_tag].append(event.time)
            samples += len(event.values) if isinstance(event, events.Metric) else 0
            collectives += isinstance(event, events.MpiCollectiveEnd)
    for channel, times in received.items():
        messages += [[sent[channel].popleft(), time] for time in times]
    assert not any(stacks.values()) and not any(sent.values()), "something is left open"
    return {"states": states, "messages": messages, "samples": samples, "collectives": collectives}


def run_sql(queries: list[str]) -> list:
    import duckdb

    return [duckdb.sql(query).fetchall() for query in queries]


if __name__ == "__main__":
    json.dump(read_otf2(sys.argv[2]) if sys.argv[1] == "otf2" else run_sql(sys.argv[2:]), sys.stdout)
