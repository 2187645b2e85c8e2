"""profile_seeds.py CORPUS FOLDER: cuts the corpus's profiles and Paraver traces down to a size that a fuzzer can work with."""

import gzip
import json
import lzma
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

NSIGHT_TABLES = ["CUPTI_ACTIVITY_KIND_" + kind for kind in ["KERNEL", "MEMCPY", "RUNTIME", "SYNCHRONIZATION"]]
NSIGHT_COLUMNS = [
    *["start", "end", "globalPid", "globalTid", "deviceId", "streamId", "correlationId"],
    *["shortName", "nameId", "bytes", "eventType", "text"],
]
ROCPD_TABLES = {
    "metadata": "tag value",
    "string": "id string",
    "info_process": "id pid environment",
    "info_agent": "id type type_index",
    "info_kernel_symbol": "id display_name",
    "event": "id category_id stack_id extdata",
    "region": "pid tid start end name_id event_id",
    "kernel_dispatch": "pid agent_id stream_id kernel_id start end event_id",
    "memory_copy": "pid dst_agent_id stream_id name_id size start end event_id",
}


def few_events(file: Path, per_kind: int) -> str:
    """The last events of each category, and of the collectives, with only their short arguments."""
    trace = json.loads(gzip.decompress(file.read_bytes()))
    kinds: dict[str, list[object]] = {}
    for event in trace["traceEvents"]:
        if event.get("ph") == "X":
            arguments = event.get("args", {})
            wanted = ("correlation", "stream", "wait_on", "Group Name", "Collective")
            event["args"] = {key: value for key, value in arguments.items() if any(word in key for word in wanted)}
            event["name"] = event["name"][:32]
            is_collective = event["name"].startswith(("nccl", "gloo:all", "c10d::all"))
            kinds.setdefault(f"{event.get('cat')} {is_collective}", []).append(event)
    events = [event for own in kinds.values() for event in own[-per_kind:]]
    rank = trace.get("distributedInfo", {}).get("rank", 0)
    return json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}, separators=(",", ":"))


def few_rows(packed: Path, out: Path) -> None:
    whole = out.with_suffix(".whole")
    whole.write_bytes(lzma.decompress(packed.read_bytes()))
    database = sqlite3.connect(out)
    database.execute("PRAGMA page_size = 512")
    database.execute("ATTACH ? AS whole", [str(whole)])
    for table in [*NSIGHT_TABLES, "NVTX_EVENTS"]:
        columns = [row[1] for row in database.execute(f"PRAGMA whole.table_info({table})") if row[1] in NSIGHT_COLUMNS]
        if columns:
            database.execute(f"CREATE TABLE {table} AS SELECT {','.join(columns)} FROM whole.{table} LIMIT 8")
    names = f"SELECT nameId FROM main.{NSIGHT_TABLES[2]} UNION SELECT shortName FROM main.{NSIGHT_TABLES[0]}"
    database.execute(f"CREATE TABLE StringIds AS SELECT * FROM whole.StringIds WHERE id IN ({names})")
    database.close()


def few_rows_of_rocpd(packed: Path, out: Path) -> None:
    whole = out.with_suffix(".whole")
    whole.write_bytes(gzip.decompress(packed.read_bytes()))
    database = sqlite3.connect(out)
    database.execute("PRAGMA page_size = 512")
    database.execute("ATTACH ? AS whole", [str(whole)])
    for table, columns in ROCPD_TABLES.items():
        pattern = f"rocpd_{table}_0%"
        (name,) = database.execute("SELECT name FROM whole.sqlite_master WHERE name LIKE ?", [pattern]).fetchone()
        selected = columns.replace(" ", ",")
        database.execute(f"CREATE TABLE rocpd_{table} AS SELECT {selected} FROM whole.{name} LIMIT 13")
    database.close()


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def take_varint(data: bytes, position: int) -> tuple[int, int]:
    end = next(index for index in range(position, len(data)) if data[index] < 128) + 1
    return sum((byte & 127) << (7 * index) for index, byte in enumerate(data[position:end])), end


def fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The number of each field of a protocol buffer, its value if that is a varint, and else its content."""
    position = 0
    while position < len(message):
        key, position = take_varint(message, position)
        value, position = take_varint(message, position) if key & 7 in (0, 2) else (8, position)
        length = 0 if key & 7 == 0 else value
        yield key >> 3, value, message[position : position + length]
        position += length


def delimited(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def few_lines(plane: bytes) -> bytes:
    """A plane with the first events of its first lines, and the starts of the names that they use."""
    kept, used = b"", set()
    for line in [content for number, _, content in fields(plane) if number == 3][:4]:
        events = [content for number, _, content in fields(line) if number == 4][:4]
        used |= {value for event in events for number, value, _ in fields(event) if number == 1}
        name = b"".join(delimited(2, content) for number, _, content in fields(line) if number == 2)
        kept += delimited(3, name + b"".join(delimited(4, event) for event in events))
    names = b""
    for number, _, content in fields(plane):
        if number == 2:
            kept = delimited(2, content) + kept
        elif number in (4, 5):
            entry = {field: (value, inner) for field, value, inner in fields(content)}
            key = entry.get(1, (0, b""))[0]
            name = b"".join(inner[:24] for field, _, inner in fields(entry[2][1]) if field == 2)
            if key in used if number == 4 else key < 30:
                names += delimited(number, b"\x08" + varint(key) + delimited(2, delimited(2, name)))
    return delimited(1, kept + names) if used else b""


def few_records(case: Path) -> str:
    lines = gzip.decompress((case / "trace.prv.gz").read_bytes()).decode().splitlines(keepends=True)
    middle = len(lines) // 2
    openmp = [line for line in lines if ":60000001:" in line or ":60000018:" in line]
    labels = [line[:40].rstrip() + "\n" for line in (case / "trace.pcf").read_text().splitlines()[85:170]]
    return "".join([*lines[:12], *lines[middle : middle + 25], *openmp, "\n--8<-- trace.pcf\n", *labels])


def main(corpus: Path, folder: Path) -> None:
    folder.mkdir()
    for case in ["event-sync", "stream-wait", "rocm", "old-categories"]:
        (folder / f"{case}.json").write_text(few_events(corpus / f"chrome/public-hta-{case}/trace.json.gz", 5))
    for case, per_kind in [("gloo-late-rank", 5), ("public-nanogpt-8-ranks", 1)]:
        ranks = [few_events(corpus / f"chrome/{case}/rank{rank}.json.gz", per_kind) for rank in [0, 1]]
        (folder / f"{case}.json").write_text("\n--8<-- second.json\n".join(ranks))
    for packed in corpus.glob("nsight/*/report.sqlite.xz"):
        few_rows(packed, folder / f"{packed.parent.name}.sqlite")
    for packed in corpus.glob("rocpd/made-two-ranks/*.db.gz"):
        few_rows_of_rocpd(packed, folder / packed.stem)
    for packed in corpus.glob("xplane/*/*.pb.gz"):
        planes = [few_lines(plane) for number, _, plane in fields(gzip.decompress(packed.read_bytes())) if number == 1]
        planes = [plane for plane in planes if plane]
        (folder / f"{packed.parent.name}.pb").write_bytes(b"".join([*planes[:-1][:2], planes[-1]]))
    for packed in corpus.glob("paraver/*/trace.prv.gz"):
        (folder / f"{packed.parent.name}.prv").write_text(few_records(packed.parent))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
