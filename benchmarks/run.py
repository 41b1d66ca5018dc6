"""Times the book against its baselines, and writes data/benchmarks.json."""

import json
import sys
import tempfile
from pathlib import Path

import baselines
import commands
import sizes
import torch
import training
from measure import empty_cache

from lossbook.core import files, hardware
from lossbook.core.errors import check_names

PARTS = {
    part.__name__: part
    for part in [
        commands.builds,
        commands.chapters,
        commands.commands,
        sizes.scaling,
        training.loss_steps,
        training.triplet,
        training.verification,
        sizes.embedding,
        training.adaptation,
        training.center,
        training.lengths,
    ]
}


def main(names: list[str]) -> None:
    check_names(names, PARTS, "part")
    path = files.data_path("benchmarks.json")
    for name in names or PARTS:
        rows = []
        with tempfile.TemporaryDirectory() as scratch, empty_cache():
            for row in PARTS[name](Path(scratch)):
                print(name, *row.values(), sep=" | ", flush=True)
                rows.append(row)
        report = json.loads(path.read_bytes())
        report[name] = {
            "title": PARTS[name].__doc__,
            "hardware": hardware.describe(baselines.DEVICE),
            "torch": torch.__version__,
            "rows": rows,
        }
        ordered = {part: report[part] for part in PARTS if part in report}
        files.write(path, json.dumps(ordered, indent=1, ensure_ascii=False).encode() + b"\n")


if __name__ == "__main__":
    main(sys.argv[1:])
