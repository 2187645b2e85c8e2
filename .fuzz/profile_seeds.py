"""profile_seeds.py CORPUS FOLDER: cuts the corpus's profiles down to a size that a fuzzer can work with."""

import gzip
import json
import lzma
import sqlite3
import sys
from pathlib import Path

NSIGHT_TABLES = ["CUPTI_ACTIVITY_KIND_" + kind for kind in ["KERNEL", "MEMCPY", "RUNTIME", "SYNCHRONIZATION"]]
NSIGHT_COLUMNS = [
    *["start", "end", "globalPid", "globalTid", "deviceId", "streamId", "correlationId"],
    *["shortName", "nameId", "bytes", "eventType", "text"],
]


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


def main(corpus: Path, folder: Path) -> None:
    folder.mkdir()
    for case in ["event-sync", "stream-wait", "rocm", "old-categories"]:
        (folder / f"{case}.json").write_text(few_events(corpus / f"chrome/public-hta-{case}/trace.json.gz", 5))
    for case, per_kind in [("gloo-late-rank", 5), ("public-nanogpt-8-ranks", 1)]:
        ranks = [few_events(corpus / f"chrome/{case}/rank{rank}.json.gz", per_kind) for rank in [0, 1]]
        (folder / f"{case}.json").write_text("\n--8<-- second.json\n".join(ranks))
    for packed in corpus.glob("nsight/*/report.sqlite.xz"):
        few_rows(packed, folder / f"{packed.parent.name}.sqlite")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
