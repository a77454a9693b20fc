"""Which image an entry speaks of: the one that it names, or else the one at its file's own relative path."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from atss.errors import AtssError
from atss.labels.matching.discovery import LABEL_FOLDER, shared_depth
from atss.scenes.raster import IMAGE_SUFFIXES

IMAGE_FOLDER = re.compile(r"(jpeg|png|all)?[ _-]?(images?|imgs?|scenes|imagery)(-\w+)?", re.IGNORECASE)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's
Rank = tuple[int, ...]
CERTAIN: Rank = (2,)


class Match(NamedTuple):
    image: Path
    rank: Rank  # when two entries find one image, the higher has it


def plain(text: str) -> str:
    """Systems differ in case, and in how they spell an accent."""
    return unicodedata.normalize("NFC", text).lower()


def stem_of(name: str) -> str:
    path = PurePosixPath(plain(name).replace("\\", "/"))
    return path.stem if path.suffix in IMAGE_SUFFIXES else path.name


def _telling(folders: Iterable[str]) -> list[str]:
    """Without `images`, `labels` and their like, in which an image's path and its label's are meant to differ."""
    generic = (LABEL_FOLDER, IMAGE_FOLDER, re.compile(r"\.\.?|/"))
    return [plain(name) for name in folders if not any(pattern.fullmatch(name) for pattern in generic)]


def _shared_ending(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (one, other) in enumerate(pairs) if one != other), len(pairs))


class ImageIndex:
    def __init__(self, images: Callable[[], Iterable[Path]], homes: Sequence[Path] = ()) -> None:
        """The `images` are listed only if a name does not lead straight to a file in one of `homes`."""
        self._images = images
        self._homes = homes

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for image in dict.fromkeys(self._images()):
            found[plain(image.stem)].append(image)
        return found

    def at(self, key: str) -> Match | None:
        paths = (home / key.replace("\\", "/") for home in self._homes if PurePosixPath(key).suffix)
        return next((Match(path, CERTAIN) for path in paths if path.exists()), None)

    def named(self, name: str) -> list[Path]:
        stem = stem_of(name)
        return self._by_stem.get(stem) or self._by_stem.get(UPLOAD_PREFIX.sub("", stem), [])

    def find(self, name: str, label_file: Path, folders_bind: bool) -> Match | None:
        """`name` is a path with or without its extension. If `folders_bind`, an image in other folders is not it."""
        given = PurePosixPath(name.replace("\\", "/"))
        folders, ranked = _telling(given.parent.parts), []
        for image in self.named(name):
            # Only where the two paths part, since /data/airport/images says nothing against labels/batch1.
            apart = shared_depth([image.absolute(), label_file.absolute()])
            own = _telling(image.absolute().parent.parts)
            agreed = _shared_ending(folders, own)
            disagree = agreed < min(len(folders), len(_telling(image.absolute().parent.parts[apart:])))
            if not (disagree and folders_bind):
                beside = _shared_ending(_telling(label_file.absolute().parent.parts), own)
                spelling = (plain(image.name) == plain(given.name), given.name in (image.name, image.stem))
                usual = bool(IMAGE_FOLDER.fullmatch(image.parent.name)) or image.parent == label_file.parent
                ranked.append(
                    Match(image, (not disagree, agreed, plain(image.stem) == stem_of(name), *spelling, beside, usual))
                )
        ranked.sort(key=lambda match: match.rank, reverse=True)
        if len(ranked) > 1 and ranked[0].rank == ranked[1].rank:
            raise AtssError(
                f"{label_file}: '{name}' could be {ranked[0].image} or {ranked[1].image}. "
                "Say which folder the images are in."
            )
        # How a name is spelt chooses between images, and not between two sets of labels for one.
        return Match(ranked[0].image, ranked[0].rank[:3]) if ranked else None
