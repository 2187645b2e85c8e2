"""Writes the seeded inputs of the scoreboard's real programs into the current folder."""

import random
import string
from pathlib import Path

BASES = "ACGT"


def mutated(sequence: str, rate: float) -> str:
    return "".join(random.choice(BASES) if random.random() < rate else base for base in sequence)


def write_text() -> None:
    words = ["".join(random.choices(string.ascii_lowercase, k=random.randint(2, 9))) for _ in range(20_000)]
    lines = [" ".join(random.choices(words, k=10)) + "\n" for _ in range(600_000)]
    Path("text").write_text("".join(lines))
    Path("short-text").write_text("".join(lines[:60_000]))


def write_reads() -> None:
    genome = "".join(random.choices(BASES, k=4_000_000))
    Path("genome.fa").write_text(f">genome\n{genome}\n")
    with Path("reads.fq").open("w") as reads:
        for number in range(60_000):
            start = random.randrange(len(genome) - 150)
            reads.write(f"@read{number}\n{mutated(genome[start : start + 150], 0.02)}\n+\n{'I' * 150}\n")


def write_alignment() -> None:
    taxa = ["".join(random.choices(BASES, k=6000))]
    while len(taxa) < 24:
        taxa.append(mutated(random.choice(taxa), 0.12))
    rows = "".join(f"taxon{number} {sequence}\n" for number, sequence in enumerate(taxa))
    Path("alignment.phy").write_text(f"24 6000\n{rows}")


def write_source(name: str, functions: int) -> None:
    body = "(int *a, int n) { int s = %d; for (int i = 0; i < n; i++) s = s * 31 + a[i] / (i + %d); return s; }\n"
    Path(name).write_text("".join(f"int f{number}" + body % (number, number + 1) for number in range(functions)))


def main() -> None:
    random.seed(1)
    write_text()
    write_reads()
    write_alignment()
    for number in range(24):
        write_source(f"small{number}.c", 60)
    write_source("large.c", 1200)


if __name__ == "__main__":
    main()
