"""One shard's task: compose its tiles, write them, and commit their labels with one rename."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from atss.labels.formats import coco
from atss.pipeline.compose.shards import Shard
from atss.pipeline.compose.tiles import Tile, compose
from atss.pipeline.output.label_files import by_image, geojson_features, write_image_labels
from atss.pipeline.output.tile_files import write_tile
from atss.pipeline.output.writers import Writer, describe_image
from atss.storage.files import to_json, write_whole
from atss.storage.ownership import Outbox

# A committed line is one of these, the split, a tab, and a COCO record or a GeoJSON feature.
IMAGE, ANNOTATION, FEATURE = b"i", b"a", b"f"


@dataclass(frozen=True)
class WriteShard:
    shard: Shard
    writer: Writer
    outbox: Outbox
    commit: str  # the path of its labels, within the dataset's folder
    categories: list[str]
    formats: Sequence[str]

    def __call__(self) -> None:
        lines: list[bytes] = []
        with self.outbox.staged() as folder:
            for tile in compose(self.shard):
                path = folder / self.writer.path_of(tile)
                write_tile(path, tile.view.scene.raster, tile.window, tile.pixels, tile.valid)
                split = f"{tile.view.scene.split}\t".encode()
                lines += (kind + split + record for kind, record in self._label(tile, folder))
            write_whole(folder / self.commit, b"\n".join(lines))

    def _label(self, tile: Tile, folder: Path) -> list[tuple[bytes, bytes]]:
        """The tile's records, each after its kind. If the tile is a whole image, its label files are written too."""
        scene = tile.view.scene
        image_id, window = self.writer.image_of(tile)
        name = self.writer.file_name(image_id, scene)
        image = to_json(coco.image_record(describe_image(scene, window, tile.view.layout, name), name, image_id))
        annotations = [
            to_json(coco.annotation_record(label, image_id, self.categories.index(label.category) + 1))
            for label in self.writer.labels(tile)
        ]
        records = [(IMAGE, image)] if tile.window[:2] == window[:2] else []  # of an image's tiles, only the first
        records += ((ANNOTATION, annotation) for annotation in annotations)
        if set(self.formats) - {"coco"}:
            stored = list(
                coco.read_stream([image], annotations, self.categories)
            )  # so that all formats agree with COCO
            for other in by_image(self.formats) if self.writer.tiles_are_images else ():
                write_image_labels(folder, str(scene.split), stored, self.categories, other)
            if "geojson" in self.formats:
                records += ((FEATURE, feature) for feature in geojson_features(stored))
        return records


def committed(commits: Iterable[Path], kind: bytes, split: str) -> Iterator[bytes]:
    prefix = kind + f"{split}\t".encode()
    for commit in commits:
        yield from (line[len(prefix) :] for line in commit.read_bytes().split(b"\n") if line.startswith(prefix))
