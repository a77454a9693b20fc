"""Synthetic aircraft-detection datasets on your own overhead imagery."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from atss.errors import AtssError as AtssError

if TYPE_CHECKING:
    from atss.commands.bootstrap import bootstrap as bootstrap
    from atss.commands.demo import demo as demo
    from atss.commands.detect import detect as detect
    from atss.commands.domain_gap import domain_gap_report as domain_gap_report
    from atss.commands.evaluate import evaluate as evaluate
    from atss.commands.export import export as export
    from atss.commands.generate import generate as generate
    from atss.commands.init import init as init
    from atss.commands.schema import schema as schema
    from atss.commands.sheets.embed import embed as embed
    from atss.commands.sheets.preview import preview as preview
    from atss.commands.sheets.sample import sample as sample
    from atss.commands.sheets.types import types as types
    from atss.commands.train.detector import train_detector as train_detector
    from atss.commands.train.gan import train as train
    from atss.commands.train.refiner import train_refiner as train_refiner
    from atss.commands.train.starter import train_starter as train_starter
    from atss.commands.train.starter_detector import train_starter_detector as train_starter_detector
    from atss.commands.validate import validate as validate
    from atss.manifest import Manifest as Manifest
    from atss.manifest import load_manifest as load_manifest
    from atss.pipeline.output.record import Summary as Summary
    from atss.tile_dataset import TileDataset as TileDataset

__version__ = "0.4.1"

_HOMES = {
    "Manifest": "manifest",
    "Summary": "pipeline.output.record",
    "TileDataset": "tile_dataset",
    "bootstrap": "commands.bootstrap",
    "detect": "commands.detect",
    "demo": "commands.demo",
    "domain_gap_report": "commands.domain_gap",
    "embed": "commands.sheets.embed",
    "evaluate": "commands.evaluate",
    "export": "commands.export",
    "generate": "commands.generate",
    "init": "commands.init",
    "load_manifest": "manifest",
    "preview": "commands.sheets.preview",
    "sample": "commands.sheets.sample",
    "schema": "commands.schema",
    "train": "commands.train.gan",
    "train_detector": "commands.train.detector",
    "train_starter_detector": "commands.train.starter_detector",
    "train_refiner": "commands.train.refiner",
    "train_starter": "commands.train.starter",
    "types": "commands.sheets.types",
    "validate": "commands.validate",
}
__all__ = ["AtssError", *_HOMES]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `atss --help` answers at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'atss' has no attribute '{name}'")
    return getattr(import_module(f"atss.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
