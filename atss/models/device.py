"""Where models run, and at what precision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from atss.errors import AtssError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def choose_device(name: str) -> torch.device:
    """`auto` never takes Apple's `mps`, on which ATSS has not been measured."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise AtssError(f"unknown device '{name}': use auto, cpu, cuda, cuda:N or mps") from error
    there = {"cuda": torch.cuda.device_count, "mps": torch.mps.device_count}.get(device.type, int)
    if device.type != "cpu" and (device.index or 0) >= there():
        raise AtssError(f"the device '{name}' is not available here: use auto or cpu")
    return device


def in_batches_that_fit(work: Callable[[slice], np.ndarray], start: int, stop: int) -> np.ndarray:
    """`work` on these rows at once, or on halves of them for as long as the device runs out of memory."""
    try:
        return work(slice(start, stop))
    except torch.OutOfMemoryError as error:
        if stop - start == 1:
            raise AtssError("the GPU has no memory for even one picture: free it, or use --device cpu") from error
    middle = (start + stop) // 2  # outside the handler, whose traceback holds the tensors
    return np.concatenate([in_batches_that_fit(work, start, middle), in_batches_that_fit(work, middle, stop)])


def has_bfloat16(device: torch.device) -> bool:
    """In hardware; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round differently on more threads, and a dataset must not depend on the number of workers."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def to_tensor(pictures: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """8-bit (picture, row, column, channel) as the models take it: channels second, from -1 to 1."""
    return torch.as_tensor(pictures, device=device).permute(0, 3, 1, 2).to(torch.float32, copy=True).div_(127.5).sub_(1)


def to_pictures(tensor: torch.Tensor) -> np.ndarray:
    levels = (tensor.detach().float() + 1).mul_(127.5).round_().clamp_(0, 255)
    return levels.byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


def imagenet_input(
    pictures: np.ndarray,
    device: torch.device,
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
) -> torch.Tensor:
    centre, scale = (torch.tensor(values, device=device)[:, None, None] for values in (mean, std))
    return ((to_tensor(pictures, device) + 1) / 2 - centre) / scale
