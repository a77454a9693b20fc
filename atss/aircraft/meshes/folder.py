"""The files that a mesh may read: those in its own folder, and no others."""

from pathlib import Path
from urllib.parse import unquote

from trimesh.resolvers import FilePathResolver

from atss.errors import AtssError

MOST_BYTES = 200 * 2**20  # of a mesh and the files that it names


class MeshFolder(FilePathResolver):
    """trimesh swallows most errors about the files that a mesh names, so this keeps them to be raised afterwards."""

    def __init__(self, mesh: Path) -> None:
        super().__init__(str(mesh))
        self.folder = mesh.parent.resolve()
        self.files: list[Path] = []
        self.missing: list[str] = []
        self.refusal: AtssError | None = None
        self._bytes = 0

    def read(self, path: Path) -> bytes:
        self._bytes += 0 if path in self.files else path.stat().st_size
        if self._bytes > MOST_BYTES:
            self.refusal = AtssError(f"with its textures it is over the limit of {MOST_BYTES >> 20} MB")
            raise self.refusal
        self.files.append(path)
        return path.read_bytes()

    def get(self, name: str) -> bytes:
        written = name.strip().strip('"').replace("\\", "/")
        # glTF escapes its names, and exporters often leave the path that a texture had on the author's disk.
        spellings = (written, unquote(written), unquote(written).rpartition("/")[2])
        paths = [(self.folder / spelling).resolve() for spelling in spellings]
        for path in paths:
            if path.is_relative_to(self.folder) and path.is_file():
                return self.read(path)
        if not all(path.is_relative_to(self.folder) for path in paths) or ":" in written:
            self.refusal = AtssError(f"it names {name!r:.200}, which is outside its folder. Copy that file beside it.")
            raise self.refusal
        self.missing.append(name)
        raise FileNotFoundError(f"{name!r:.200} is missing")
