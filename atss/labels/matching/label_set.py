"""One path's worth of label files, parsed and matched to their images."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from atss.errors import AtssError
from atss.labels.formats import LabelFormat, data_yaml, entries_of, format_of
from atss.labels.formats.entry import LabelFile, MapEntry
from atss.labels.label import LabelledImage
from atss.labels.matching import by_position, discovery
from atss.labels.matching.by_name import ImageIndex
from atss.labels.matching.pairing import Said, pair_up, refuse_strays
from atss.labels.matching.settling import Settler
from atss.scenes.raster import Raster, images_in, open_raster

UNKNOWN_FORMAT = "a file in no format that ATSS reads"
Images = Path | Sequence[Raster] | None


class LabelSet:
    def __init__(
        self, settler: Settler, path: Path, images: Images, layer: str | None, crs: str | None, is_partial: bool
    ) -> None:
        self.settler = settler
        self.is_partial = is_partial  # whether it may leave images out
        self.ledger = settler.ledger
        self.path = path
        self.given = images
        self.rasters = {raster.path: raster for raster in images} if isinstance(images, Sequence) else None
        self.config = path if path.suffix.lower() in (".yaml", ".yml") else None
        self.listed = list(data_yaml.splits_in(path)) if self.config else []
        self.files = [LabelFile(file, layer, crs, self.config) for file in self._paths()]

    def _paths(self) -> list[Path]:
        if not self.config:
            return discovery.candidates_in(self.path) if self.path.is_dir() else [self.path]
        found: list[Path] = []
        for listed in self.listed:
            found += filter(lambda path: path.is_file(), map(data_yaml.label_path, listed.images))
            if listed.label_folder and listed.label_folder.is_dir():  # with any that no image leads to
                found += discovery.candidates_in(listed.label_folder)
        return list(dict.fromkeys(found))

    @cached_property
    def pool(self) -> list[Path]:
        """The images that labels may be matched to."""
        if self.rasters is not None:
            return list(self.rasters)
        if isinstance(self.given, Path):
            if not self.given.exists():
                raise AtssError(f"{self.given}: no such file or folder")
            return images_in(self.given) if self.given.is_dir() else [self.given]
        if self.config:
            return list(dict.fromkeys(image for listed in self.listed for image in listed.images if image.is_file()))
        return discovery.images_near(self.path)

    @cached_property
    def index(self) -> ImageIndex:
        if self.rasters is not None or self.config:
            return ImageIndex(lambda: self.pool)
        homes = [self.given] if isinstance(self.given, Path) else discovery.image_folders(self.path)
        return ImageIndex(lambda: self.pool, homes)

    def _own_name(self, file: LabelFile) -> str:
        if self.config:  # its folders must be its image's, as Ultralytics would have them
            return file.path.with_suffix("").as_posix()
        return file.path.relative_to(self.path).with_suffix("").as_posix() if file.path != self.path else file.path.stem

    def _format_of(self, file: LabelFile) -> LabelFormat | None:
        """None for a file that is not labels. One that was named, or is named after an image, must be."""
        if file.path == self.path or self.index.named(file.path.stem):
            kind = format_of(file)
            if not kind and (file.path == self.path or not discovery.is_metadata(file)):
                raise AtssError(f"{file.path}: not in any format of labels that ATSS reads")
            return kind
        is_usual = bool(discovery.OTHER_NAMES.fullmatch(file.path.name))
        if kind := discovery.format_despite_its_name(file) if is_usual else format_of(file):
            return kind
        if is_usual and file.path.name not in data_yaml.NAME_FILES:
            self.ledger.set_aside("a file that holds no labels", str(file.path), is_fault=False)
        elif not (is_usual or discovery.is_metadata(file)):
            self.ledger.set_aside(UNKNOWN_FORMAT, str(file.path))
        return None

    def _account_for_strangers(self, paired: set[Path]) -> None:
        for path in discovery.strangers_in(self.path) if self.path.is_dir() else ():
            parts = path.name.split(".")
            named = (image for count in range(len(parts)) for image in self.index.named(".".join(parts[: count + 1])))
            if image := next((one for one in named if one not in paired), None):
                raise AtssError(f"{path}: has no extension of a label file, and {image} has no other labels")
            self.ledger.set_aside(UNKNOWN_FORMAT, str(path))

    def _parse(self) -> tuple[list[Said], list[tuple[LabelFile, MapEntry]]]:
        named, mapped, unknown = [], [], []
        for file in self.files:
            if kind := self._format_of(file):
                self.ledger.files[kind.name] += 1
                for entry in entries_of(file, kind):
                    if isinstance(entry, MapEntry):
                        mapped.append((file, entry))
                    else:
                        named.append(Said(file, entry, self._own_name(file)))
                self.ledger.declared.update(dict.fromkeys(file.classes))
            else:
                unknown.append(file.path)
            file.forget()
        if not (named or mapped):
            but = f": {unknown[0].name} is in no format that ATSS reads" if unknown else ""
            raise AtssError(f"{self.path}: holds no labels{but}")
        return named, mapped

    def _place(self, mapped: list[tuple[LabelFile, MapEntry]], paired: dict[Path, list[Said]]) -> list[Path]:
        """Add the shapes on the map to `paired`, and return the images that any layer speaks for."""
        rasters = self.rasters
        if rasters is None:  # a folder holds other pictures too, and only those on the map can be meant
            nearby = [open_raster(image) for image in self.pool]
            rasters = {one.path: one for one in [raster for raster in nearby if raster.ground.crs] or nearby}
        if not rasters:
            raise AtssError(f"{self.path}: no images lie beside it: say which folder they are in")
        own = {file.path: [one for one in self.index.named(file.path.stem) if one in rasters] for file, _ in mapped}
        # Among files that are named after their images, one that is not may speak only for those that have none.
        claimed = {path for some in own.values() for path in some} if len(mapped) > 1 else set()
        unclaimed = [path for path in rasters if path not in claimed]
        placed = False
        for file, layer in mapped:
            meant = (claimed and own[file.path]) or unclaimed
            for path, entry in by_position.place(layer, [rasters[one] for one in meant], self.ledger).items():
                paired.setdefault(path, []).append(Said(file, entry, ""))
                placed = True
        layers = [layer.features for _, layer in mapped]
        if not placed and (filled := [features for features in layers if len(features.shapes)]):
            raise filled[0].missed("labels")
        for features in layers if not placed else ():
            if features.lost or features.blank:
                raise AtssError(f"{features.path}: none of its features has a valid shape")
        return list(rasters)

    def _account_for(self, left_over: list[Said], paired: set[Path]) -> None:
        if not paired and (first := next((said for said in left_over if said.name), None)):
            if self.rasters is not None:
                raise AtssError(
                    f"{self.path}: labels none of the scenes, such as {self.pool[0].name}: it speaks of '{first.name}'"
                )
            raise AtssError(
                f"{first.file.path}: no image '{first.name}' lies near it: say which folder the images are in"
            )
        if unlabelled := [path for path in self.rasters or () if path not in paired]:
            if any(file.lists_every_image for file in self.files) and not self.is_partial:
                raise AtssError(
                    f"{self.path}: does not list {unlabelled[0]}. If it has no aircraft, give it `labels: none`. "
                    "To have them found, add `rest: auto`."
                )
            if left_over:
                beside = [image for folder in {path.parent for path in self.pool} for image in images_in(folder)]
                listed = [image for one in self.listed for image in one.images]
                refuse_strays(
                    left_over, unlabelled, ImageIndex(lambda: [*beside, *listed, *discovery.images_near(self.path)])
                )
        for said in left_over:
            for where, why in said.entry.faults:
                self.ledger.set_aside("unreadable", f"{said.file.path}: {where}: {why}")
            if said.entry.labels:
                where = str(said.file.path) + ("" if said.entry.named_after_image else f": '{said.name}'")
                self.ledger.set_aside("for none of the images", where, len(said.entry.labels))

    def _splits(self, images: list[Path]) -> list[str | None]:
        if not self.config:
            return discovery.splits_by_folder(images)
        first: dict[object, str] = {}
        for listed in self.listed:
            for image in listed.images:
                first.setdefault(image.resolve(), listed.split)
        return [first.get(image.resolve()) for image in images]

    def images(self, split: str | None) -> list[LabelledImage]:
        named, mapped = self._parse()
        paired, left_over = pair_up(named, self.index)
        covered = self._place(mapped, paired) if mapped else []
        self._account_for(left_over, {*covered, *paired})
        self._account_for_strangers({*covered, *paired})
        for said in (said for claims in paired.values() for said in claims):
            self.ledger.met.update(label.category for _, label in said.entry.labels)
        paths = self.pool if self.rasters is not None or self.config else list(dict.fromkeys([*covered, *paired]))
        found = [
            LabelledImage(path, 0, 0, scene=(self.rasters or {}).get(path), split=own)
            for path, own in zip(paths, self._splits(paths), strict=True)
        ]
        if self.rasters is None and split and any(image.split == split for image in found):
            found = [image for image in found if image.split in (split, None)]
        usable = [image for image in found if self.settler.settle(image, paired.get(image.path, []))]
        faults = [f"{said.file.path}: {where}: {why}" for said in left_over for where, why in said.entry.faults]
        if (faults := self.settler.faults + faults) and not any(image.labels for image in usable):
            raise AtssError(f"no label could be read: {faults[0]}")
        return usable
