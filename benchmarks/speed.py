"""Whole-process aircraft a second beside the copy-paste peer: JPEG tiles of 512² with six aircraft each."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import parser

from atss.files import write_json


def seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tiles", type=int, default=6000)
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--gan", type=Path, help="a 32 px model, to time that source too")
    args = options.parse_args()
    airbus, work, count = args.shared / "data/airbus", args.work / "speed", 6 * args.tiles
    # These examples run to 85 m, and six of those do not always fit on a tile.
    cutout = {"type": "aircraft", "source": "cutout", "length": [30, 65]}
    rows = [
        ("cut-outs, mixed", cutout | {"blend": "mixed"}, "mixed"),
        ("cut-outs, poisson", cutout | {"blend": "poisson"}, "poisson"),
        ("airframes", {"type": "airliner"}, "mixed"),
    ]
    rows += [("gan, poisson", {"type": "aircraft", "model": args.gan, "blend": "poisson"}, "poisson")] * bool(args.gan)

    def ours(kind: dict, tiles: int, count: int) -> float:
        manifest = {
            "scenes": [{"path": airbus / "empty.json"}],
            "examples": airbus / "few10-a.masks.json",
            "box_margin": 1.09,
        }
        manifest |= {"aircraft": [kind | {"count": count}], "output": {"tiles": tiles, "image": "jpg"}}
        write_json(work / "job.json", manifest)
        shutil.rmtree(work / "out", ignore_errors=True)
        return seconds(
            "-m", "atss", "generate", "--manifest", work / "job.json", "-o", work / "out", "--workers", args.workers
        )

    peer = {}
    for name, kind, blend in rows:
        if blend not in peer:
            script = (
                args.shared / "yardstick/copy_paste.py",
                airbus / "few10-a.masks.json",
                airbus / "empty.json",
                work / "peer",
            )
            peer[blend] = seconds(*script, "--tiles", args.tiles, "--blend", blend, "--workers", args.workers)
        ours(kind, 10, 10)  # Numba compiles once after an install, and that is not what is timed
        taken = ours(kind, args.tiles, count)
        print(
            f"{name:18} {taken:6.1f} s {count / taken:6.0f}/s   peer {peer[blend]:6.1f} s   {peer[blend] / taken:.2f}x",
            flush=True,
        )
    ours_start, bare_start = seconds("-m", "atss", "--help"), seconds("-c", "import click, pydantic")
    print(f"atss --help {ours_start:.2f} s; importing click and pydantic {bare_start:.2f} s")


if __name__ == "__main__":
    main()
