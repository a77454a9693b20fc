"""The COCO file of a dataset's split, read so that its labels need not fit in memory."""

from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ijson

from atss.errors import AtssError
from atss.labels.dataset import split_file
from atss.labels.formats import coco
from atss.labels.label import Label, LabelledImage

Record = dict[str, Any]
HEAD = {"categories", "images"}  # ATSS writes these before the annotations


class SplitFile:
    def __init__(self, dataset: Path, split: str) -> None:
        self.path, self._folder = split_file(dataset, split), dataset / "images" / split
        self._counts: Counter[int] | None = None
        head = {}
        with self._opened() as file:
            for key, value in ijson.kvitems(file, "", use_float=True):
                head[key] = value
                if head.keys() >= HEAD:
                    break
        with self.understood():
            self.categories: list[Record] = head["categories"]
            self.image_records: list[Record] = head["images"]
            self._names = {entry["id"]: entry["name"] for entry in self.categories}
        self.classes: list[str] = [entry["name"] for entry in self.categories]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self.path.open("rb") as file:
                file.seek(len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0)
                yield file
        except OSError as error:
            raise AtssError(f"{self.path}: {error.strerror}") from error
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise AtssError(f"{self.path}: not valid JSON in UTF-8: {str(error).splitlines()[0]}") from error

    @contextmanager
    def understood(self) -> Iterator[None]:
        """For code that takes the records to have ATSS's keys."""
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise AtssError(f"{self.path}: not COCO as ATSS writes it ({type(error).__name__}: {error})") from error

    def annotations(self) -> Iterator[Record]:
        with self._opened() as file:
            yield from ijson.items(file, "annotations.item", use_float=True)

    def image(self, record: Record, annotations: Iterable[Record] = ()) -> LabelledImage:
        """At the place where the dataset should have it."""
        with self.understood():
            image = coco.own_image(record)
            image.labels += map(self._label, annotations)
        image.path = self._folder / image.path.name
        return image

    def _label(self, record: Record) -> Label:
        return coco.own_label(record, self._names[record["category_id"]])

    def bare_images(self) -> Iterator[LabelledImage]:
        return map(self.image, self.image_records)

    def count_labels(self) -> Counter[int]:
        """For each image. The first call also checks that every label can be read."""
        if self._counts is None:
            counts: Counter[int] = Counter()
            with self.understood():
                for entry in self.annotations():
                    self._label(entry)
                    counts[entry["image_id"]] += 1
                if unknown := counts.keys() - {record["id"] for record in self.image_records}:
                    raise ValueError(f"image_id {unknown.pop()} is not defined")
            self._counts = counts
        return self._counts

    def images(self) -> Iterator[LabelledImage]:
        """With their labels. It reads ahead only as far as the annotations are out of order."""
        counts, coming = self.count_labels(), self.annotations()
        early: dict[int, list[Record]] = defaultdict(list)
        for record in self.image_records:
            while len(early[record["id"]]) < counts[record["id"]] and (entry := next(coming, None)):
                early[entry["image_id"]].append(entry)
            yield self.image(record, early.pop(record["id"]))


def read_splits(dataset: Path, run: Record) -> tuple[dict[str, SplitFile], list[str]]:
    """With their classes, which must agree."""
    splits = {split: SplitFile(dataset, split) for split in run["counts"]["images"]}
    first, *others = splits.values()
    for other in others:
        if other.classes != first.classes:
            raise AtssError(f"{other.path}: its classes are not those of {first.path.name}")
    return splits, first.classes
