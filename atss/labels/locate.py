"""Finding the image that a label file speaks of, wherever the labelling tool left it."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from atss.errors import AtssError
from atss.labels.label import LabelledImage
from atss.scenes.raster import IMAGE_SUFFIXES, image_size, images_in

# Folders that hold labels only, so that the images are in a folder beside them.
LABEL_FOLDERS = ("annotations", "labels", "labeltxt", "dota", "voc")


class ImageFinder:
    def __init__(self, labels: Path, images: Path | list[Path] | None = None) -> None:
        """`images` is their folder or the files themselves; without it they are sought near `labels`."""
        self.given = images if isinstance(images, list) else None
        if isinstance(images, Path):
            if not images.exists():
                raise AtssError(f"{images}: no such file or folder")
            self.given = [images] if images.is_file() else None
            self.root, self.folders = images, [images]
            return
        home = labels if labels.is_dir() else labels.parent
        near = (home.absolute(), home.absolute().parent)
        self.root = next((folder.parent for folder in near if folder.name.lower() in LABEL_FOLDERS), home)
        split = home.name if labels.is_dir() else labels.stem.rpartition("_")[2]
        self.folders = [home, self.root / "images" / split, self.root / split, self.root / "images", self.root]

    @cached_property
    def paths(self) -> list[Path]:
        return images_in(self.root) if self.given is None else self.given

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.paths:
            found[path.stem.lower()].append(path)
        return found

    def find(self, name: str) -> Path | None:
        """By relative path, or else by file name, with or without its extension."""
        relative = PurePosixPath(name.replace("\\", "/"))
        if self.given is None:
            for folder in self.folders:
                if relative.suffix and (folder / relative).exists():
                    return folder / relative
        if relative.suffix.lower() in IMAGE_SUFFIXES:
            matches = self._by_stem.get(relative.stem.lower(), [])
        else:
            matches = self._by_stem.get(relative.name.lower(), [])
        for narrower in (
            lambda path: path.name == relative.name,
            lambda path: path.parent.name == relative.parent.name,
            lambda path: path.parent in self.folders[:2],
        ):
            matches = list(filter(narrower, matches)) or matches
        if len(matches) > 1:
            raise AtssError(f"'{name}' could be {matches[0]} or {matches[1]}: say which folder the images are in")
        return matches[0] if matches else None

    def image(self, name: str, width: int | None = None, height: int | None = None) -> LabelledImage:
        path = self.find(name)
        if path is None and self.given is None:
            raise AtssError(f"no image '{name}' under {self.root}: say which folder the images are in")
        if path is None:  # one that the caller did not ask about
            return LabelledImage(Path(name), int(width or 1), int(height or 1))
        return LabelledImage(path, *((int(width), int(height)) if width and height else image_size(path)))
