"""One shard's task: compose its tiles, write them, and commit their labels with one rename."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from atss.labels.formats import coco
from atss.pipeline.compose.shards import Shard
from atss.pipeline.compose.tiles import Tile, compose
from atss.pipeline.output.tile_files import write_tile
from atss.pipeline.output.writers import Writer, describe_image
from atss.storage.files import to_json, write_whole
from atss.storage.ownership import Outbox

IMAGE, ANNOTATION = b"i", b"a"  # a committed line is one of these, the split, a tab and a COCO record


@dataclass(frozen=True)
class WriteShard:
    shard: Shard
    writer: Writer
    outbox: Outbox
    commit: str  # the path of its labels, within the dataset's folder
    categories: list[str]

    def __call__(self) -> None:
        lines: list[bytes] = []
        with self.outbox.staged() as folder:
            for tile in compose(self.shard):
                path = folder / self.writer.path_of(tile)
                write_tile(path, tile.view.scene.raster, tile.window, tile.pixels, tile.valid)
                lines += self._records(tile)
            write_whole(folder / self.commit, b"\n".join(lines))

    def _records(self, tile: Tile) -> Iterator[bytes]:
        scene = tile.view.scene
        image_id, window = self.writer.image_of(tile)
        split = f"{scene.split}\t".encode()
        if tile.window[:2] == window[:2]:  # of an image's tiles, only the first
            name = self.writer.file_name(image_id, scene)
            image = describe_image(scene, window, tile.view.layout, name)
            yield IMAGE + split + to_json(coco.image_record(image, name, image_id))
        for label in self.writer.labels(tile):
            category_id = self.categories.index(label.category) + 1
            yield ANNOTATION + split + to_json(coco.annotation_record(label, image_id, category_id))


def committed(commits: Iterable[Path], kind: bytes, split: str) -> Iterator[bytes]:
    prefix = kind + f"{split}\t".encode()
    for commit in commits:
        yield from (line[len(prefix) :] for line in commit.read_bytes().split(b"\n") if line.startswith(prefix))
