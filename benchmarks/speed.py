"""Speed and memory, beside the copy-paste peer. Run it on a quiet machine.

`table` is JPEG tiles of 512² with five aircraft each, as medians. `commands` is every command and its Python function,
on imagery that nothing was tuned to. `report` is a large domain-gap report. `scale` is a huge scene and many
scenes, and `million` is as many aircraft. `growth` is four awkward inputs, each made ten times as large.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from common import parser, remembered
from speed_commands import commands
from speed_growth import growth
from speed_report import report
from speed_scale import million, scale
from timing import Cost, empty_cache, generating, pasting

PER_TILE = 5


def table(args: argparse.Namespace, work: Path) -> Iterator[str]:
    airbus, count = args.shared / "data/airbus", PER_TILE * args.tiles
    inputs = (airbus / "few10-a.masks.json", airbus / "empty.json")
    cutout = {"type": "aircraft", "source": "cutout"}
    rows = {
        "cut-outs, mixed": (cutout | {"blend": "mixed"}, "mixed"),
        "cut-outs, poisson": (cutout | {"blend": "poisson"}, "poisson"),
        "airframes": ({"type": "airliner"}, "mixed"),
        "gan, poisson": ({"type": "airliner", "source": "gan", "blend": "poisson"}, "poisson"),
    }

    def ours(kind: dict, tiles: int, count: int, image: str = "jpg") -> Cost:
        manifest = {"scenes": [{"path": inputs[1]}], "examples": inputs[0], "box_margin": 1.09}
        manifest |= {"aircraft": [kind | {"count": count}], "output": {"tiles": tiles, "image": image}}
        return generating(manifest, work, args.workers)

    def peer(blend: str) -> Cost:
        options = ("--tiles", args.tiles, "--per-tile", PER_TILE, "--blend", blend, "--workers", args.workers)
        return pasting(args.shared, *inputs, work, *options)

    for kind, _ in rows.values():
        ours(kind, 10, 10)  # Numba compiles once after an install, and that is not what is timed
    costs = defaultdict(list)
    for _ in range(args.repeats):  # in turn, so that a busy spell slows all alike
        for blend in ("mixed", "poisson"):
            costs[blend].append(peer(blend))
        for name, (kind, _) in rows.items():
            costs[name].append(ours(kind, args.tiles, count))
    for name, (kind, blend) in rows.items():
        with empty_cache():
            cold = ours(kind, args.tiles, count).seconds
        warm, theirs = (median(one.seconds for one in costs[key]) for key in (name, blend))
        yield f"{name:18}{warm:6.1f} s, cold {cold:.1f} s, peer {theirs:.1f} s: {theirs / warm:.2f}x"
    yield f"{'airframes, PNG':18}{ours(rows['airframes'][0], args.tiles, count, 'png').seconds:6.1f} s"


def main() -> None:
    parts = {
        "table": table,
        "commands": commands,
        "report": report,
        "scale": scale,
        "million": million,
        "growth": growth,
    }
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(parts))
    options.add_argument("--tiles", type=int, default=6000)
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--repeats", type=int, default=3)
    args = options.parse_args()

    def measure(name: str) -> list[str]:
        lines = []
        for line in parts[name](args, args.work / "speed" / name):
            print(line, flush=True)
            lines.append(line)
        return lines

    for name in args.parts:
        result = args.work / "speed" / f"{name}-{args.tiles}-{args.workers}-{args.repeats}.json"
        if result.is_file():
            print(*remembered(result, list), sep="\n")
        remembered(result, lambda name=name: measure(name))


if __name__ == "__main__":
    main()
