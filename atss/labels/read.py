"""Labels from any supported tool. Every file and record ends as kept, as set aside in the ledger, or as an error."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from atss.errors import AtssError
from atss.labels.classes import ClassesGiven, check_known, choice_of, renamed
from atss.labels.dataset import split_file
from atss.labels.label import LabelledImage
from atss.labels.ledger import Ledger
from atss.labels.matching.label_set import Images, LabelSet
from atss.labels.matching.settling import Settler
from atss.storage.kinds import RUN


class Reading:
    """Any number of label sets, read with one choice of classes into one ledger."""

    def __init__(self, classes: ClassesGiven = None, device: str = "auto") -> None:
        """`device` is for SAM, if there are points."""
        self.choice = choice_of(classes)
        self.device = device
        self.ledger = Ledger()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if not error:
            self.check_classes()
            self.ledger.tell()

    def check_classes(self, others: Iterable[str] = ()) -> None:
        check_known(self.choice, sorted({*self.ledger.met, *self.ledger.declared, *others}))

    @property
    def order(self) -> list[str]:
        """The classes whose order the user has given, by their new names."""
        names = self.choice.values() if self.choice else (renamed(name, None) for name in self.ledger.declared)
        return [name for name in dict.fromkeys(names) if name]

    def read(
        self,
        path: Path,
        images: Images = None,
        *,
        layer: str | None = None,
        crs: str | None = None,
        split: str | None = "train",
        is_partial: bool = False,
    ) -> list[LabelledImage]:
        """Every labelled image, or, where `images` are rasters, each of those that may be used.

        Where the labels have splits and `images` are not rasters, `split` picks one.
        """
        if not path.exists():
            raise AtssError(f"{path}: no such file or folder")
        own_files = (split_file(path, name) for name in (split or "train", "train"))
        path = next((file for file in own_files if file.is_file()), path)
        if isinstance(images, Path) and path.parent.name == "annotations" and (path.parents[1] / RUN).is_file():
            images = None  # a dataset's images are its own, wherever those of other labels are
        return LabelSet(Settler(self.choice, self.device, self.ledger), path, images, layer, crs, is_partial).images(
            split
        )


def read_labels(
    path: Path, images: Images = None, *, layer: str | None = None, crs: str | None = None, split: str | None = "train"
) -> list[LabelledImage]:
    """One set of labels, with what was set aside told in the log."""
    with Reading() as reading:
        return reading.read(path, images, layer=layer, crs=crs, split=split)
