"""Which scenes an image shows, and what went into making it. A tile of an ATSS dataset stands for its scene."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from atss.errors import AtssError
from atss.labels.dataset import EXPORT_FORMAT, FORMAT, read_run
from atss.labels.label import LabelledImage
from atss.labels.read import read_labels
from atss.options import Split
from atss.scenes.traces import Trace, from_records, matches, seen_by, trace_of
from atss.storage.files import fingerprint, safe_name, stamp
from atss.storage.kinds import RUN
from atss.storage.stores import StrPath


class _Dataset:
    def __init__(self, record: dict[str, Any]) -> None:
        self.record = record
        self.scenes = defaultdict(list)  # by split, and by what a tile's name keeps of theirs
        for scene in record["scenes"]:
            self.scenes[scene["split"], safe_name(PurePosixPath(scene["name"]).stem)].append(scene)


@lru_cache(maxsize=16)
def _read_dataset(folder: Path, _version: object) -> _Dataset | None:
    if b'"atss-' not in (folder / RUN).read_bytes()[:100]:  # another tool's
        return None
    return _Dataset(read_run(folder, (FORMAT, EXPORT_FORMAT)))


def _dataset_of(image: LabelledImage) -> _Dataset | None:
    split = image.path.absolute().parent
    if split.name not in get_args(Split) or split.parent.name != "images" or not (split.parents[1] / RUN).is_file():
        return None
    return _read_dataset(split.parents[1], stamp(split.parents[1] / RUN))


def record_of(image: LabelledImage) -> dict[str, Any] | None:
    """The run.json of the dataset that the image is a tile of."""
    dataset = _dataset_of(image)
    return dataset.record if dataset else None


def cut_from(image: LabelledImage) -> list[Trace]:
    """The scene of a tile, and whatever that was cut from. Any other image has none."""
    name, scenes = image.details.get("scene"), []
    if dataset := _dataset_of(image):
        scenes = dataset.scenes.get((image.path.absolute().parent.name, image.path.stem.partition("_")[2]), [])
        scenes = [scene for scene in scenes if name in (None, scene["name"])]
    if traces := [trace for scene in scenes for trace in from_records(scene.get("traces", ()))]:
        return traces
    # Format 1 kept only its name, as does a tile that has been taken out of its dataset.
    names = [str(name)] if name else [scene["name"] for scene in scenes]
    return [Trace(PurePosixPath(name).name, None) for name in names]


def shown_in(image: LabelledImage) -> list[Trace]:
    """The image itself, and then its scenes."""
    scenes = cut_from(image)
    if any(scene.content for scene in scenes) or not image.path.is_file():  # they say it all; or it is a Zarr tile
        return [Trace(image.path.name, fingerprint(image.path))] * image.path.is_file() + scenes
    return [trace_of(image.open()), *scenes]


def scene_key(image: LabelledImage) -> str:
    """Equal for a scene, its copies and its tiles."""
    scenes = cut_from(image)
    return scenes[-1].content or str(image.details.get("scene", scenes[-1].name)) if scenes else fingerprint(image.path)


def made_from(images: Sequence[LabelledImage]) -> list[Trace]:
    """For training tiles of ATSS's datasets, all that those have seen: scenes, examples, and their models' data."""
    datasets = {_dataset_of(image) for image in images if image.path.absolute().parent.name == "train"}
    return [trace for dataset in datasets if dataset for trace in seen_by(dataset.record)]


def seen_in(images: Sequence[LabelledImage]) -> list[Trace]:
    """What anything that learns from these images has seen."""
    return list(dict.fromkeys([trace for image in images for trace in shown_in(image)] + made_from(images)))


def without(images: Sequence[LabelledImage], held_out: Sequence[Trace]) -> list[LabelledImage]:
    """The images that show none of the scenes `held_out`."""
    if not held_out:
        return list(images)
    traces = [(index, trace) for index, image in enumerate(images) for trace in shown_in(image)]
    dropped = {traces[match.first][0] for match in matches([trace for _, trace in traces], held_out)}
    return [image for index, image in enumerate(images) if index not in dropped]


def refuse_seen(held_out: Sequence[Trace], seen: Sequence[Trace], by: str, remedy: str) -> None:
    for match in matches(held_out, seen):
        first, second = held_out[match.first].name, seen[match.second].name
        raise AtssError(
            f"the held-out {first} {match.relation} {second}, which was used in training, by {by}. {remedy}"
        )


def scenes_labelled_in(path: StrPath | None, images: StrPath | None = None) -> list[Trace]:
    """For `--leave-out`: what the images of some labels show."""
    labelled = read_labels(Path(path), Path(images) if images else None, split="val") if path else []
    return [trace for image in labelled for trace in shown_in(image)]
