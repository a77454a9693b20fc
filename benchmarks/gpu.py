"""Training, GE and the refiner, as ATSS runs them, beside plain eager float32.

It needs only torch and `atss.models`, and no data. The aims are three times plain, and 20,000 fitted
32-pixel targets a second on an H100.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import numpy as np
import torch

from atss.models.checkpoint import place
from atss.models.device import choose_device
from atss.models.gan import embedding
from atss.models.gan import trainer as gan_training
from atss.models.gan.embedding import SETTINGS, Embedder
from atss.models.gan.networks import LATENT, Architecture
from atss.models.refiner import trainer as refiner_training

Work = tuple[Callable[[], object], int, list[torch.nn.Module]]  # one call, the pictures in it, and its networks


def pictures(count: int, side: int, channels: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(count, side, side, channels), dtype=np.uint8)


def training(device: torch.device, _: int, is_plain: bool) -> Work:
    model, preset = Embedder(Architecture(2)), gan_training.PRESETS["default"]
    trainer = gan_training.GanTrainer(model, pictures(256, 32, 4), np.arange(256) % 2, preset, device)
    trainer.duel.is_on &= not is_plain
    return lambda: trainer.gan_step(1, 0), gan_training.BATCH, [trainer.live, model.discriminator]


def fitting(device: torch.device, batch: int, _: bool) -> Work:
    model = Embedder(Architecture(2)).eval().requires_grad_(False)
    place(model, device)
    z, ground = torch.randn(batch, LATENT, device=device), torch.rand(batch, 3, 32, 32, device=device)
    classes = torch.zeros(batch, dtype=torch.int64, device=device)
    return lambda: model.draw(model.fit(z, classes, ground, SETTINGS["fast"]), classes), batch, [model.generator]


def refining(device: torch.device, _: int, is_plain: bool) -> Work:
    trainer = refiner_training.RefinerTrainer(list(pictures(64, 96, 5)), list(pictures(64, 96, 3)), 4, device, 0)
    trainer.duel.is_on &= not is_plain
    return lambda: trainer.adversarial_step(1, 0), refiner_training.BATCH, [trainer.live, trainer.critic]


@contextmanager
def float32() -> Iterator[None]:
    with ExitStack() as stack:
        for module in (embedding, gan_training, refiner_training):
            stack.enter_context(patch.object(module, "mixed_precision", nullcontext))
        yield


def rate(work: Work, way: str, device: torch.device, seconds: float) -> float:
    call, count, networks = work
    for network in networks:
        if way == "plain":
            network.to(memory_format=torch.contiguous_format)
    with float32() if way == "plain" else nullcontext():
        for duration in (0, 0, 0, 0, 0, seconds):  # the first calls choose kernels and record a graph
            started, calls = time.perf_counter(), 0
            while not calls or time.perf_counter() - started < duration:
                call()
                calls += 1
            torch.get_device_module(device).synchronize()
    return calls * count / (time.perf_counter() - started)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--device", default="cuda")
    options.add_argument("--batch", type=int, default=128, help="for GE; `generate` uses 128")
    options.add_argument("--seconds", type=float, default=5)
    args = options.parse_args()
    device = choose_device(args.device)
    for name, make in (("GAN training", training), ("fast GE", fitting), ("refiner training", refining)):
        rates = {
            way: rate(make(device, args.batch, way == "plain"), way, device, args.seconds) for way in ("plain", "atss")
        }
        first = rates["plain"]
        print(
            f"{name:17}", *(f"{way} {value:7,.0f}/s {value / first:.1f}x  " for way, value in rates.items()), flush=True
        )


if __name__ == "__main__":
    main()
