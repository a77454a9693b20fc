"""A small centre-point detector on an ImageNet ResNet-18, quick enough to train many times on a CPU."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from atss.errors import AtssError
from atss.models.checkpoint import place
from atss.models.device import imagenet_input, mixed_precision
from atss.progress import progress

BACKBONE = "resnet18.a1_in1k"
CROP, STRIDE, BATCH, WIDTH = 160, 8, 16, 96
TYPICAL_BOX = 48  # pixels; imagery is scaled so that its aircraft are about this size


class Example(NamedTuple):
    rgb: np.ndarray
    boxes: np.ndarray  # left, top, right, bottom
    classes: np.ndarray


def _cells(height: int, width: int, device: torch.device) -> Tensor:
    rows, columns = torch.meshgrid(
        torch.arange(height, device=device), torch.arange(width, device=device), indexing="ij"
    )
    return (torch.stack([columns, rows]) + 0.5) * STRIDE


class Detector(nn.Module):
    def __init__(self, classes: int) -> None:
        import timm

        super().__init__()
        try:
            body: Any = timm.create_model(BACKBONE, pretrained=True, features_only=True, out_indices=(2, 3))
        except (OSError, RuntimeError) as error:
            raise AtssError(f"the weights of {BACKBONE} are not cached and could not be downloaded") from error
        self.body = body
        self.merge = nn.ModuleList(nn.Conv2d(channels, WIDTH, 1) for channels in body.feature_info.channels())
        layers = [
            part for _ in range(2) for part in (nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.BatchNorm2d(WIDTH), nn.ReLU())
        ]
        self.neck, self.head = nn.Sequential(*layers), nn.Conv2d(WIDTH, 4 + classes, 1)
        self.head.bias = nn.Parameter(torch.tensor([0.0] * 4 + [-4.0] * classes))

    def forward(self, pictures: np.ndarray) -> tuple[Tensor, Tensor]:
        """For each cell, a logit for each class and a box."""
        device = self.head.weight.device
        with mixed_precision(device):
            fine, coarse = (
                merge(maps) for merge, maps in zip(self.merge, self.body(imagenet_input(pictures, device)), strict=True)
            )
            output = self.head(self.neck(fine + F.interpolate(coarse, fine.shape[2:]))).float()
        cells, reach = (
            _cells(output.shape[2], output.shape[3], device),
            TYPICAL_BOX / 2 * output[:, :4].clamp(max=4).exp(),
        )
        return output[:, 4:], torch.cat([cells - reach[:, :2], cells + reach[:, 2:]], 1)

    @torch.no_grad()
    def detect(self, rgb: np.ndarray, most: int = 300) -> np.ndarray:
        """Rows of left, top, right, bottom, score and class."""
        logits, boxes = (output[0] for output in self(rgb[None]))
        peaks = logits.masked_fill(logits < F.max_pool2d(logits.amax(0, keepdim=True), 3, 1, 1), -math.inf).flatten()
        scores, places = peaks.sigmoid().topk(min(most, len(peaks)))
        cells = logits[0].numel()
        found = torch.cat([boxes.flatten(1).T[places % cells], scores[:, None], (places // cells)[:, None]], 1)
        return found[scores > 0].cpu().numpy()


def _random_view(example: Example, rng: np.random.Generator) -> Example:
    """Zoomed, flipped and recoloured, and usually with an aircraft in it."""
    size, zoom = np.array(example.rgb.shape[1::-1]), math.exp(rng.uniform(-0.4, 0.4))
    half, middle = CROP / zoom / 2, rng.uniform(0, size)
    if len(example.boxes) and rng.random() < 0.8:
        middle = rng.choice(example.boxes).reshape(2, 2).mean(0) + rng.uniform(-0.7, 0.7, 2) * half
    middle = middle.clip(np.minimum(half, size / 2), np.maximum(size - half, size / 2))
    linear = zoom * rng.permutation(np.diag(rng.choice((-1.0, 1.0), 2)))
    shift = CROP / 2 - linear @ middle
    view = cv2.warpAffine(example.rgb, np.c_[linear, shift + linear.sum(1) / 2 - 0.5], (CROP, CROP)).astype(np.float32)
    contrast, gains = rng.uniform(0.6, 1.4), rng.uniform(0.7, 1.25) * rng.uniform(0.92, 1.08, 3)
    view = (view * contrast + view.mean() * (1 - contrast)) * gains.astype(np.float32)
    whole = np.sort(example.boxes.reshape(-1, 2, 2) @ linear.T + shift, axis=1)
    shown = whole.clip(0, CROP)
    kept = np.ptp(shown, axis=1).prod(1) > 0.35 * np.ptp(whole, axis=1).prod(1)
    return Example(view.clip(0, 255), shown[kept].reshape(-1, 4), example.classes[kept])


def _wanted(view: Example, classes: int) -> tuple[Tensor, Tensor]:
    """A bump for each box that reaches 1 in its middle cell, and the box that each cell answers for."""
    side = CROP // STRIDE
    heat, boxes = torch.zeros(classes, side, side), torch.tensor(view.boxes, dtype=torch.float32)
    if not len(boxes):
        return heat, torch.zeros(4, side, side)
    middles = ((boxes[:, :2] + boxes[:, 2:]) / 2 // STRIDE + 0.5) * STRIDE
    sigmas = ((boxes[:, 2:] - boxes[:, :2]) / 8).clamp(min=STRIDE / 2)
    offsets = (_cells(side, side, heat.device) - middles[..., None, None]) / sigmas[..., None, None]
    bumps = (-offsets.square().sum(1) / 2).exp()
    for bump, index in zip(bumps, view.classes, strict=True):
        heat[index] = torch.maximum(heat[index], bump)
    return heat, boxes[bumps.argmax(0)].permute(2, 0, 1)


def _loss(logits: Tensor, boxes: Tensor, heat: Tensor, wanted: Tensor) -> Tensor:
    """CenterNet's focal loss, and intersection over union near each middle."""
    peaks, chance = heat == 1, logits.sigmoid()
    focal = torch.where(
        peaks, (1 - chance) ** 2 * F.softplus(-logits), (1 - heat) ** 4 * chance**2 * F.softplus(logits)
    )
    shared = (boxes[:, 2:].minimum(wanted[:, 2:]) - boxes[:, :2].maximum(wanted[:, :2])).relu().prod(1)
    areas = sum((one[:, 2:] - one[:, :2]).prod(1) for one in (boxes, wanted))
    weights = F.threshold(heat.amax(1), 0.1, 0)
    return focal.sum() / peaks.sum().clamp(min=1) + 5 * (
        weights * (1 - shared / (areas - shared))
    ).sum() / weights.sum().clamp(min=1)


def train_detector(
    pools: Sequence[Sequence[Example]],
    shares: Sequence[float],
    classes: int,
    steps: int,
    seed: int,
    device: torch.device,
) -> Detector:
    torch.manual_seed(seed)
    rng, model = np.random.default_rng(seed), Detector(classes)
    optimiser = torch.optim.AdamW(place(model, device).parameters(), weight_decay=0.02, fused=True)
    with progress("Training a detector", steps) as advance:
        for step in range(steps):
            done = (step + 0.5) / steps
            optimiser.param_groups[0]["lr"] = 2e-3 * min(
                done / 0.1, math.cos(math.pi / 2 * max(done - 0.1, 0) / 0.9) ** 2
            )
            drawn = (pools[index] for index in rng.choice(len(pools), BATCH, p=shares))
            views = [_random_view(pool[int(rng.integers(len(pool)))], rng) for pool in drawn]
            heat, wanted = (
                torch.stack(parts).to(device) for parts in zip(*(_wanted(view, classes) for view in views), strict=True)
            )
            optimiser.zero_grad()
            logits, boxes = model(np.stack([view.rgb for view in views]))
            _loss(logits, boxes, heat, wanted).backward()
            optimiser.step()
            advance(1)
    return model.eval()
