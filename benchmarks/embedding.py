"""GE's settings against the paper's 5,000 steps: how much of the loss drop they reach, and how much sooner."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import parser, remembered

from atss.models.device import choose_device, to_pictures, to_tensor
from atss.models.gan.drawing import load_gan
from atss.models.gan.embedding import SETTINGS
from atss.models.gan.networks import LATENT
from atss.pictures import contact_sheet, cut_out, resize, save_picture
from atss.pipeline.plan.build import RENDER_BATCH
from atss.scenes.raster import images_in, open_raster
from atss.scenes.window import Window

PATCHES, PATCH_SIDE = 32, 104


def main() -> None:
    options = parser(__doc__)
    options.add_argument("model", type=Path)
    options.add_argument("--device", default="auto")
    args = options.parse_args()
    device = choose_device(args.device)
    model = load_gan(args.model, device)
    size = model.architecture.size
    scenes = images_in(args.shared / "data/airbus/empty")[:: 160 // PATCHES]
    patches = [resize(open_raster(path).read_rgb(Window.square(256, 256, PATCH_SIDE)), size, size) for path in scenes]
    patches.sort(key=np.mean)
    ground = to_tensor(np.stack(patches), device)
    z = torch.randn(PATCHES, LATENT, generator=torch.Generator().manual_seed(0)).to(device)
    classes = torch.zeros(PATCHES, dtype=torch.long, device=device)

    def loss(fitted: torch.Tensor) -> float:
        return model.loss(fitted, classes, ground, model.styles(ground)).mean().item()

    def seconds_each(name: str, count: int) -> float:
        batch = [tensor[torch.arange(count) % PATCHES] for tensor in (z, classes, ground)]
        model.fit(*batch, replace(SETTINGS[name], steps=min(SETTINGS[name].steps, 2)))  # warm up
        started = time.perf_counter()
        to_pictures(model.draw(model.fit(*batch, SETTINGS[name]), batch[1]))
        return (time.perf_counter() - started) / count

    work = args.work / "embedding" / args.model.name
    paper = remembered(work / "paper.json", lambda: model.fit(z, classes, ground, SETTINGS["paper"]).tolist())
    paper_seconds = remembered(work / "seconds.json", lambda: (seconds_each("paper", 1) + seconds_each("paper", 1)) / 2)
    fits = {"paper": torch.tensor(paper, device=device)} | {
        n: model.fit(z, classes, ground, SETTINGS[n]) for n in ("fine", "fast")
    }
    start, rows = loss(z), [patches]
    print(f"unfitted loss {start:.4f}")
    for name, fitted in fits.items():
        seconds = paper_seconds if name == "paper" else seconds_each(name, RENDER_BATCH)
        share = (start - loss(fitted)) / (start - loss(fits["paper"]))
        drawn = to_pictures(model.draw(fitted, classes))
        dark, bright = (part[..., :3][part[..., 3] > 127].mean() for part in (drawn[:8], drawn[-8:]))
        print(
            f"{name:6} loss {loss(fitted):.4f}  {share:6.1%} of the drop  {1000 * seconds:9.2f} ms each  "
            f"{paper_seconds / seconds:8.0f}x  brightness on dark and bright ground {dark:.0f}, {bright:.0f}"
        )
        rows += [drawn[..., :3], list(map(cut_out, drawn))]
    save_picture(work / "sheet.png", contact_sheet([picture for row in rows for picture in row[::2]], 96, PATCHES // 2))


if __name__ == "__main__":
    main()
