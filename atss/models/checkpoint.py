"""Models and training state as safetensors and JSON. Nothing is pickled."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn.utils import parametrize

from atss import __version__
from atss.errors import AtssError
from atss.models.card import CARD, FORMAT_VERSION, WEIGHTS, read_card
from atss.storage.files import digest, stamp, to_json, write_json, write_whole

Parts = Mapping[str, nn.Module | torch.optim.Optimizer]


def _pack(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()}, metadata)


def _unpack(path: Path) -> dict[str, Tensor]:
    """Not `load_file`, whose tensors keep the file mapped: Windows could then not replace it."""
    return safetensors.torch.load(path.read_bytes())


def save_model(folder: Path, kind: str, model: nn.Module, card: dict[str, Any]) -> None:
    weights = _pack(model.state_dict())
    write_whole(folder / WEIGHTS, weights)
    head = {"format": kind, "format_version": FORMAT_VERSION, "atss": __version__, "weights_digest": digest(weights)}
    write_json(folder / CARD, head | card)


def load_once[Model: nn.Module](
    folder: Path, kind: str, device: torch.device, build: Callable[[dict[str, Any]], Model]
) -> Model:
    """A model for use only, loaded once in each process and again if its file changes."""
    return _load_frozen(folder, kind, device, build, stamp(folder / WEIGHTS))


def load_model[Model: nn.Module](folder: Path, kind: str, build: Callable[[dict[str, Any]], Model]) -> Model:
    model = build(read_card(folder, kind))
    model.load_state_dict(_unpack(folder / WEIGHTS))
    return model.eval()


@lru_cache(maxsize=4)
def _load_frozen(folder: Path, kind: str, device: torch.device, build: Callable[..., Any], _version: object) -> Any:
    model = load_model(folder, kind, build)
    for layer in list(model.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")  # folds spectral normalisation into the weights
    return place(model, device).requires_grad_(False)


def place(model: nn.Module, device: torch.device) -> nn.Module:
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def save_state(path: Path, parts: Parts, record: dict[str, Any]) -> None:
    """One file, so that a kill at any moment leaves the old state or the new."""
    tensors: dict[str, Tensor] = {}
    for name, part in parts.items():
        state = part.state_dict()
        if isinstance(part, torch.optim.Optimizer):
            state = {f"{index}/{key}": value for index, entry in state["state"].items() for key, value in entry.items()}
        tensors |= {f"{name}/{key}": value for key, value in state.items()}
    write_whole(path, _pack(tensors, {"record": to_json(record).decode()}))


def read_record(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            return orjson.loads(file.metadata()["record"])
    except (SafetensorError, KeyError, TypeError) as error:
        raise AtssError(f"{path}: not a whole checkpoint ({error}). Add --overwrite to start again.") from error


def load_state(path: Path, parts: Parts) -> None:
    tensors = _unpack(path)
    for name, part in parts.items():
        own = {key.partition("/")[2]: value for key, value in tensors.items() if key.partition("/")[0] == name}
        if isinstance(part, nn.Module):
            part.load_state_dict(own)
            continue
        parameters = [parameter for group in part.param_groups for parameter in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in own.items():
            index, _, entry = key.partition("/")
            # Fused optimisers need their state laid out in memory as the parameter is.
            like = parameters[int(index)]
            state.setdefault(int(index), {})[entry] = value if entry == "step" else torch.empty_like(like).copy_(value)
        part.load_state_dict({"state": state, "param_groups": part.state_dict()["param_groups"]})
