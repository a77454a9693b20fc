"""Speed and memory, beside the copy-paste peer. Run it on a quiet machine.

`table` is JPEG tiles of 512² with six aircraft each. `commands` is every command and its Python function, on
imagery that nothing was tuned to. `report` is a large domain-gap report. `scale` is a huge scene, many scenes
and many aircraft. `growth` is four awkward inputs, each made ten times as large.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from common import parser, remembered
from speed_commands import commands
from speed_growth import growth
from speed_report import report
from speed_scale import scale
from timing import cost, generating, pasting

import atss


def table(args: argparse.Namespace, work: Path) -> Iterator[str]:
    airbus, count = args.shared / "data/airbus", 6 * args.tiles
    inputs = (airbus / "few10-a.masks.json", airbus / "empty.json")
    model = atss.train(inputs[0], work / "model", size=32, steps=200)
    cutout = {"type": "aircraft", "source": "cutout"}
    rows = [
        ("cut-outs, mixed", cutout | {"blend": "mixed"}, "mixed"),
        ("cut-outs, poisson", cutout | {"blend": "poisson"}, "poisson"),
        ("airframes", {"type": "airliner"}, "mixed"),
        ("gan, poisson", {"type": "aircraft", "model": model, "blend": "poisson"}, "poisson"),
    ]

    def ours(kind: dict, tiles: int, count: int, workers: int) -> float:
        manifest = {"scenes": [{"path": inputs[1]}], "examples": inputs[0], "box_margin": 1.09}
        manifest |= {"aircraft": [kind | {"count": count}], "output": {"tiles": tiles, "image": "jpg"}}
        return generating(manifest, work, workers).seconds

    def line(name: str, seconds: float) -> str:
        return f"{name:20}{seconds:6.1f} s {count / seconds:6.0f}/s"

    floor = cost(Path(__file__).with_name("floor.py"), airbus / "empty", work / "floor", args.tiles, args.workers)
    yield line("floor", floor.seconds)
    peer, taken = {}, {}
    for name, kind, blend in rows:
        if blend not in peer:
            options = ("--tiles", args.tiles, "--blend", blend, "--workers", args.workers)
            peer[blend] = pasting(args.shared, *inputs, work, *options).seconds
            yield line(f"peer, {blend}", peer[blend])
        ours(kind, 10, 10, args.workers)  # Numba compiles once after an install, and that is not what is timed
        taken[name] = ours(kind, args.tiles, count, args.workers)
        yield f"{line(name, taken[name])}  {peer[blend] / taken[name]:.2f}x the peer"
    name, kind, _ = rows[0]
    alone = ours(kind, args.tiles, count, 1)
    yield f"{line('one worker', alone)}  {args.workers} give {alone / taken[name]:.2f}x ({name})"


def main() -> None:
    parts = {"table": table, "commands": commands, "report": report, "scale": scale, "growth": growth}
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(parts))
    options.add_argument("--tiles", type=int, default=6000)
    options.add_argument("--workers", type=int, default=2)
    args = options.parse_args()

    def measure(name: str) -> list[str]:
        lines = []
        for line in parts[name](args, args.work / "speed" / name):
            print(line, flush=True)
            lines.append(line)
        return lines

    for name in args.parts:
        result = args.work / "speed" / f"{name}-{args.tiles}-{args.workers}.json"
        if result.is_file():
            print(*remembered(result, list), sep="\n")
        remembered(result, lambda name=name: measure(name))


if __name__ == "__main__":
    main()
