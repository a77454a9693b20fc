"""Giving each image the one entry that speaks of it, and accounting for the entries that are left over."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from atss.errors import AtssError
from atss.labels.formats.entry import Entry, LabelFile
from atss.labels.matching.by_name import ImageIndex, Match, stem_of
from atss.labels.matching.discovery import image_folders


class Said(NamedTuple):
    """An entry, with the file that it is in."""

    file: LabelFile
    entry: Entry
    own_name: str  # the file's path below the folder that was given, without its extension

    @property
    def name(self) -> str:
        return self.own_name if self.entry.named_after_image else self.entry.key or ""


def _by_own_name(said: Said, index: ImageIndex) -> Match | None:
    name, key = said.own_name, said.entry.key
    if key and stem_of(key) == stem_of(name):  # it tells a.jpg from a.png
        name += PurePosixPath(key).suffix
    return index.find(name, said.file.path, folders_bind=True)


def _by_key(said: Said, index: ImageIndex) -> Match | None:
    if not (key := said.entry.key):
        return None
    if not said.entry.named_after_image and (found := index.at(key)):
        return found
    if not index.named(key):
        return None
    # Folders in a key are often another machine's. They bind only where they lead to a file.
    relative = key.replace("\\", "/")
    leads_somewhere = "/" in relative and any((home / relative).is_file() for home in image_folders(said.file.path))
    return index.find(key, said.file.path, folders_bind=leads_somewhere)


def _choose(everything: Sequence[Said], index: ImageIndex) -> list[Match | None]:
    by_name = [_by_own_name(said, index) if said.entry.named_after_image else None for said in everything]
    taken = {match.image for match in by_name if match}
    chosen: list[Match | None] = []
    for said, own in zip(everything, by_name, strict=True):
        key = said.entry.key
        if own and (not key or stem_of(key) == stem_of(said.own_name)):
            chosen.append(own)
        elif said.entry.named_after_image and key and stem_of(key) == stem_of(said.own_name):
            chosen.append(None)  # its folders have ruled the image out
        else:
            # Tools leave a stale key behind when files are copied or renamed, so it yields to a file of that name.
            named = _by_key(said, index)
            chosen.append(own if not named or (own and named.image in taken) else named)
    return chosen


def pair_up(everything: Sequence[Said], index: ImageIndex) -> tuple[dict[Path, list[Said]], list[Said]]:
    """For each image its entries, of which there may be several with an equal claim, and the entries with no image."""
    matches = _choose(everything, index)
    best: dict[Path, tuple[int, ...]] = {}
    for image, rank in filter(None, matches):
        best[image] = max(rank, best.get(image, ()))
    paired: dict[Path, list[Said]] = {}
    left_over = []
    for said, match in zip(everything, matches, strict=True):
        if match and match.rank == best[match.image]:
            paired.setdefault(match.image, []).append(said)
        else:
            left_over.append(said)
    return paired, left_over


def refuse_strays(left_over: Sequence[Said], unlabelled: Sequence[Path], elsewhere: ImageIndex) -> None:
    """Labels for an image that is nowhere, beside a scene with no labels, are most likely that scene's."""
    without = set(unlabelled)
    for said in left_over:
        has_records = said.entry.labels or said.entry.faults
        if has_records and said.name and all(one in without for one in elsewhere.named(said.name)):
            what = "it matches" if said.entry.named_after_image else f"'{said.name}' matches"
            raise AtssError(
                f"{said.file.path}: {what} no image, while {unlabelled[0]} has no labels. If they belong together, "
                "make their names and folders agree. If not, remove those labels, or give that image an empty "
                "label file."
            )
