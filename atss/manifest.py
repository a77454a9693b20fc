"""The manifest: what to draw, on which ground, and how to write it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from atss.aircraft.design import Design, MeshType, Metres
from atss.aircraft.own_types import completed
from atss.aircraft.paint import Paint
from atss.errors import AtssError, about
from atss.options import Fit, Format, SourceName, Split
from atss.section import Section
from atss.storage.documents import read_document
from atss.storage.stores import StrPath, is_url, path_or_url

MOST_AIRCRAFT = 20_000_000
MOST_TILES = 10_000_000
TILE_SIDES = (32, 8192)

Blend = Literal["alpha", "poisson", "paste", "mixed"]
Gsd = Annotated[float, Field(ge=0.01, le=100)]
Portion = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


def _beside_manifest(path: Any, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path())
    if is_url(path) or is_url(folder):
        raise ValueError("must be a local path. Only scenes, their labels and zones, and the output may be URLs.")
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"expected a path, not {path!r:.60}")
    return Path(os.path.normpath(folder.absolute() / Path(str(path).replace("\\", "/")).expanduser()))


def _anywhere(path: Any, info: ValidationInfo) -> Path:
    try:
        return path_or_url(path) if is_url(path) else _beside_manifest(path, info)
    except AtssError as error:
        raise ValueError(str(error)) from error


def _path_alone(given: Any) -> Any:
    return {"path": given} if isinstance(given, str | os.PathLike) else given


def _word_or_path(given: Any) -> Any:
    word = given.lower() if isinstance(given, str) else None
    return {"path": None, "rest": word} if word in ("none", "auto") else _path_alone(given)


def _as_mapping(given: Any) -> Any:
    names = [given] if isinstance(given, str) else given
    return {str(name): str(name) for name in names} if isinstance(names, list | tuple) else given


def _range(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (given, given)


def _own_type(given: Any, info: ValidationInfo) -> Design | MeshType:
    if isinstance(given, Mapping) and "mesh" in given:
        return MeshType.model_validate({**given, "mesh": _beside_manifest(given["mesh"], info)})
    return given if isinstance(given, MeshType) else Design.model_validate(given)


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("must be [least, most]")
    return span


Number = TypeVar("Number")
Range = Annotated[
    tuple[Number, Number], AfterValidator(_ordered), BeforeValidator(_range, json_schema_input_type=float | list[float])
]
OwnType = Annotated[Design | MeshType, BeforeValidator(_own_type)]
File = Annotated[Path, BeforeValidator(_beside_manifest)]
FileOrUrl = Annotated[Path, PlainValidator(_anywhere, json_schema_input_type=str), PlainSerializer(str)]


class Layer(Section):
    path: FileOrUrl | None
    layer: str | None = None
    """Which layer, in a file that has several."""
    crs: str | None = None
    """For a file that states none."""

    @model_serializer(mode="wrap")
    def _as_written(self, plain: SerializerFunctionWrapHandler) -> Any:
        return plain(self) if self.path else "none"


class Labels(Layer):
    rest: Literal["none", "auto"] = "none"
    """`auto` finds the aircraft that the file leaves out."""

    @model_serializer(mode="wrap")
    def _as_written(self, plain: SerializerFunctionWrapHandler) -> Any:
        return plain(self) if self.path else self.rest


class Examples(Section):
    path: File
    """Labels in any format, a folder of pictures, or a chip store."""
    images: File | None = None
    """The folder of the labels' images, if they are not beside them."""
    layer: str | None = None
    gsd: Gsd | None = None


class SunAngles(Section):
    azimuth: Annotated[float, Field(ge=0, le=360)]
    elevation: Annotated[float, Field(ge=5, le=90)]
    ambient: Annotated[float, Field(ge=0, le=1)] | None = None
    """The sky's share of the light, which is all that a shadow gets; 1 is overcast."""


class Scenes(Section):
    path: FileOrUrl
    """An image, a delivery, a STAC item, a glob, a folder or a COCO file; local, or a URL such as s3://bucket/scenes."""
    labels: Annotated[Labels, BeforeValidator(_word_or_path, json_schema_input_type=str | Labels)] | None = None
    """The real aircraft in these scenes: a path, `auto` to find them, or `none`. A COCO `path` brings its own."""
    check_empty: bool = True
    """Whether `labels: none` is refused where the starter detector plainly sees aircraft."""
    zones: Annotated[Layer, BeforeValidator(_path_alone, json_schema_input_type=str | Layer)] | None = None
    """Polygons where aircraft may park, and lines along which they taxi."""
    gsd: Gsd | None = None
    """Metres per pixel; required without a georeference."""
    default_gsd: Gsd | None = None
    """Metres per pixel of those scenes that do not say their own."""
    crs: str | None = None
    """For a world file that comes with none."""
    bands: list[str] | None = None
    """A name for each band, such as [blue, green, red, nir]. `alpha` marks a mask."""
    nodata: float | Literal["none"] | None = None
    """The value that fills the collar, or `none`. Without it, and without a tag, a collar is looked for."""
    sun: SunAngles | None = None
    time: AwareDatetime | None = None
    """Of acquisition, with its time zone; with a georeference it gives the sun."""
    split: Split | None = None
    group: Name | None = None
    """Scenes of one group, such as an airport, always share a split."""


class Kind(Section):
    type: Name
    """A catalogue type or family, a class of the model, or a class of the examples."""
    category: Name | None = Field(None, alias="class")
    """The category written; the type if left out."""
    source: SourceName | None = None
    model: File | None = None
    """A folder made by `atss train`; the starter model if left out."""
    fit: Fit = "fast"
    """How hard GE works to suit a `gan` aircraft to its ground."""
    blend: Blend = "alpha"
    length: (
        Annotated[tuple[Metres, Metres], BeforeValidator(_range, json_schema_input_type=float | list[float])] | None
    ) = None
    """Metres, or a range [shortest, longest]."""
    exposure: Annotated[float, Field(ge=0.2, le=3)] = 1
    """Brightness, against what is matched to the scene."""
    blur: Annotated[float, Field(ge=0, le=8)] | None = None
    """Gaussian sigma in pixels, in place of the one measured on the scene."""
    paint: Paint | None = None
    """A scheme, colours such as '#556b2f #8b7355', or a list of these from which each aircraft draws one."""
    folded: Portion = 0
    """The share with their wings or blades folded, of the types that can fold them."""
    covered: Portion = 0
    """The share with a tarpaulin over the cockpit or more."""
    sheltered: Portion = 0
    """The share that stand partly under a roof."""
    shaded: Portion = 0
    """The share that stand partly in the shadow of a wall."""

    @property
    def source_name(self) -> str:
        return self.source or ("gan" if self.model else "airframe")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model and self.source_name != "gan":
            raise ValueError("only `source: gan` takes a `model`")
        if self.length and self.length[0] > self.length[1]:
            raise ValueError("`length` must be [shortest, longest]")
        return self


class Aircraft(Kind):
    count: Annotated[int, Field(ge=0, le=MOST_AIRCRAFT)]


class Placement(Kind):
    scene: str | None = None
    """Its file name; needed with `x` and `y` unless there is only one scene."""
    x: float | None = None
    y: float | None = None
    lon: Annotated[float, Field(ge=-180, le=180)] | None = None
    lat: Annotated[float, Field(ge=-90, le=90)] | None = None
    heading: Annotated[float, Field(ge=-360, le=360)] | None = None
    """Degrees clockwise from true north, or from the image's top; drawn from the seed if left out."""
    replace: bool = False
    """Erase the labelled real aircraft at this position, and stand in its place."""

    @model_validator(mode="after")
    def _has_one_position(self) -> Self:
        given = [value is not None for value in (self.x, self.y, self.lon, self.lat)]
        if given not in ([True, True, False, False], [False, False, True, True]):
            raise ValueError("give either `x` and `y`, or `lon` and `lat`")
        return self


class Placements(Section):
    table: Layer | None = None
    rows: list[Placement] = Field(default_factory=list)

    @model_serializer(mode="wrap")
    def _as_written(self, plain: SerializerFunctionWrapHandler) -> Any:
        return plain(self)["table" if self.table else "rows"]


def _table_or_rows(given: Any) -> Any:
    return {"rows": given} if isinstance(given, list) else {"table": _path_alone(given)}


class Parking(Section):
    ground: Literal["pavement", "any"] = "pavement"
    """What is preferred in scenes that have no zones."""
    arrangement: Literal["mixed", "single", "rows"] = "mixed"
    clearance: Annotated[float, Field(ge=0, le=200)] = 2
    """Metres kept free between aircraft."""
    equipment: Annotated[float, Field(ge=0, le=1)] = 0.6
    """The share of parked airliners drawn with jet bridges and vehicles."""
    across_tiles: bool = True
    """Whether an aircraft may stand where one tile ends and the next begins."""


class Conditions(Section):
    """Each is a number, or a range from which each training tile draws its own."""

    haze: Range[Annotated[float, Field(ge=0, le=0.6)]] = (0, 0)
    """The share of the contrast that is lost."""
    cloud: Range[Annotated[float, Field(ge=0, le=0.6)]] = (0, 0)
    """The share that is lost where a thin cloud is thickest."""
    noise: Range[Annotated[float, Field(ge=0, le=20)]] = (0, 0)
    """Sigma, in levels of 255."""
    coarser: Range[Annotated[float, Field(ge=1, le=8)]] = (1, 1)
    """The sensor's pixel over the scene's. Tiles keep their size."""
    share: Portion = 1
    """Of the training tiles."""


class Output(Section):
    tile: Annotated[int, Field(ge=TILE_SIDES[0], le=TILE_SIDES[1])] = 512
    tiles: Annotated[int, Field(ge=1, le=MOST_TILES)] | None = None
    """Training tiles to write; the ground is revisited with fresh layouts to reach this many."""
    overlap: Annotated[int, Field(ge=0)] = 0
    """Pixels shared by neighbouring tiles."""
    empty: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of training tiles kept free of synthetic aircraft."""
    image: Literal["png", "jpg", "tif", "zarr", "cog"] = "png"
    """`tif` and `zarr` keep native bands and depth; `cog` writes whole scenes in place of tiles."""
    formats: list[Format] = ["coco"]
    """COCO is always written."""
    min_visible: Annotated[float, Field(ge=0, le=1)] = 0.1
    """An aircraft of which a tile shows a smaller share is a region to ignore there."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.overlap > 0.75 * self.tile:
            raise ValueError("`overlap` may be at most three quarters of `tile`")
        if self.image == "cog" and (self.tiles or self.overlap or self.empty):
            raise ValueError(
                "`image: cog` writes each scene once and whole, so `tiles`, `overlap` and `empty` do not apply"
            )
        if sum(name.startswith("yolo") for name in set(self.formats)) > 1:
            raise ValueError("a folder holds one kind of YOLO labels: ask for one, and make others with `atss export`")
        if self.image not in ("png", "jpg") and set(self.formats) - {"coco", "geojson"}:
            raise ValueError("YOLO, DOTA and VOC need `image: png` or `jpg`; `atss export` converts other images")
        return self


class Manifest(Section):
    version: Literal[1] = 1
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    scenes: Annotated[list[Scenes], Field(min_length=1)]
    examples: Annotated[Examples, BeforeValidator(_path_alone, json_schema_input_type=str | Examples)] | None = None
    """Real aircraft to cut out and to calibrate on."""
    classes: (
        Annotated[dict[Name, Name], BeforeValidator(_as_mapping, json_schema_input_type=list[str] | dict[str, str])]
        | None
    ) = None
    """The real classes to keep, in order: a list, or each with its new name. By default, all that are aircraft."""
    types: Annotated[dict[Name, OwnType], BeforeValidator(completed)] = Field(default_factory=dict)
    """Aircraft types and meshes of your own, and changes to those of the catalogue."""
    aircraft: list[Aircraft] = Field(default_factory=list)
    """How many of each kind to place."""
    placements: (
        Annotated[Placements, BeforeValidator(_table_or_rows, json_schema_input_type=str | Layer | list[Placement])]
        | None
    ) = None
    """Exact positions: a list, or a CSV, GeoJSON or GeoPackage file."""
    parking: Parking = Field(default_factory=Parking)
    shadows: bool = True
    conditions: Conditions | None = None
    """Haze, cloud, noise and coarser resolution over whole training tiles."""
    box_margin: Annotated[float, Field(ge=1, le=1.5)] | None = None
    """A box's side over its mask's; measured on the examples if left out, and otherwise 1."""
    refiner: File | None = None
    detector: File | None = None
    """What `labels: auto` uses: a folder made by `atss train detector`; the starter if left out."""
    splits: dict[Literal["val", "test"], Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    """Shares of the scenes, or of their groups, to hold out. They stay real."""
    output: Output = Field(default_factory=Output)

    _file: Path | None = PrivateAttr(None)

    @property
    def files(self) -> list[Path]:
        """The file that it was read from, if any."""
        return [self._file] if self._file else []

    @property
    def origin(self) -> str:
        """What to call it in an error."""
        return str(self._file or "manifest")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(entry.count for entry in self.aircraft) > MOST_AIRCRAFT:
            raise ValueError(f"aircraft: one run places at most {MOST_AIRCRAFT:,}; split the job and vary `seed`")
        if sum(self.splits.values()) >= 1:
            raise ValueError("splits: the shares leave nothing to train on")
        if self.conditions and self.output.image == "cog":
            raise ValueError("conditions: they vary from tile to tile, and `image: cog` writes whole scenes")
        return self


ManifestSource = StrPath | Mapping[str, Any] | Manifest


def load_manifest(source: ManifestSource) -> Manifest:
    """From a YAML or JSON file, whose paths are relative to it, or from a dictionary."""
    if isinstance(source, Manifest):
        return source
    if isinstance(source, Mapping):
        with about("manifest"):
            return Manifest.parse(source)
    path = Path(source)
    document = read_document(path)
    with about(path):
        manifest = Manifest.parse(document, folder=path.parent)
    manifest._file = path
    return manifest
