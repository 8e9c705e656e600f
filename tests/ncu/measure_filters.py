#!/usr/bin/env python3
"""Print filters.tsv again, with the launches of filters.cu that the real ncu selects."""

import argparse
import csv
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TABLE = Path(__file__).with_name("filters.tsv")


def selected(binary: str, options: str) -> str:
    ncu = ["ncu", "--clock-control", "none", "--csv", "--metrics", "launch__grid_size"]
    command = ["timeout", "60", *ncu, *shlex.split(options), binary]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    grids = " ".join(row["Metric Value"] for row in rows)
    errors = " ".join(line for line in lines if line.startswith("==ERROR=="))
    nothing = any("No kernels were profiled" in line for line in lines)
    return grids or errors or ("none" if nothing else "no answer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    header, *rows = TABLE.read_text().splitlines()
    filters = [row.split("\t")[0] for row in rows]
    print(header)
    with ThreadPoolExecutor(args.jobs) as pool:
        answers = pool.map(lambda options: selected(args.binary, options), filters)
        for options, answer in zip(filters, answers, strict=True):
            print(options, answer, sep="\t", flush=True)


if __name__ == "__main__":
    main()
