import json

import geopandas
import pytest
import shapely
from helpers import UTM, annotations, ground, job, run, write_raster

import atss
from atss.pipeline.job.placement_table import read_placements

SCENE = "scenes: [{path: a.png, gsd: 0.5, labels: none}]\n"
BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected keys and values"),
        ("seed: 1", "scenes: this key is required"),
        ("scenes: [", "line 2"),
        (SCENE + "seed: 1\nseed: 2", "line 3: the key 'seed' is given twice"),
        (SCENE + "ouput: {}", "unknown key 'ouput'. Did you mean 'output'?"),
        (SCENE + "aircraft: [{type: A320, cont: 3}]", "aircraft[0]: unknown key 'cont'. Did you mean 'count'?"),
        (
            SCENE + "aircraft: [{type: A320, count: -3}]",
            "aircraft[0].count: Input should be greater than or equal to 0",
        ),
        (SCENE + "aircraft: [{type: A32, count: 3}]", "aircraft[0]: no type or family is called 'A32'"),
        (SCENE + "aircraft: [{type: A320, count: 3, source: cutout}]", "needs `examples`"),
        (SCENE + "aircraft: [{type: A320, count: 1000000000}]", "less than or equal to 20000000"),
        (SCENE + "output: {tile: 100000}", "output.tile: Input should be less than or equal to 8192"),
        (SCENE + "output: {image: tif, formats: [yolo]}", "need `image: png` or `jpg`"),
        (SCENE + "output: {formats: [geojson]}", "GeoJSON needs a georeference"),
        (SCENE + "placements: [{type: A320, x: 900, y: 5}]", "placements[0]: x 900, y 5 is outside a.png"),
        (SCENE + "placements: [{type: A320, x: 5}]", "placements[0]: give either"),
        (SCENE + "splits: {val: 0.2}", "too few to hold out"),
        (SCENE + "version: 2", "version"),
        ("scenes: [{path: a.png, labels: none}]", "give `gsd`"),
        ("scenes: [{path: a.png, gsd: 0.5}]", "scenes[0].labels: this key is required"),
        ("scenes: [{path: b.png, gsd: 0.5, labels: none}]", "scenes[0].path: no image at"),
        ("scenes: [{path: job.yaml, gsd: 0.5}]", "`train` must name a folder"),
        ("scenes: [{path: a.png, gsd: 10, labels: none}]\naircraft: [{type: A320, count: 1}]", "a.png is too coarse"),
        pytest.param(BOMB, "once its aliases are expanded", id="aliases"),
        pytest.param("a: &a [*a]", "once its aliases are expanded", id="loop"),
        pytest.param("[" * 30 + "]" * 30, "nested more than 20 deep", id="nesting"),
        pytest.param("#" * 5_000_000, "larger than 4 MB", id="size"),
    ],
)
def test_a_bad_manifest_gets_one_message_with_its_file_and_key(tmp_path, text, message):
    write_raster(tmp_path / "a.png")
    (tmp_path / "job.yaml").write_text(text)
    result = run("generate", "--manifest", tmp_path / "job.yaml", "-o", tmp_path / "out")
    assert result.exit_code == 1 and result.stderr.count("\n") == 1
    assert "job.yaml: " in result.stderr and message in result.stderr and not (tmp_path / "out").exists()


def test_a_manifest_as_people_type_it(tmp_path):
    text = "\ufeffscenes:\r\n- {path: sub\\a.png, gsd: 5e-1, labels: None}\r\n"
    text += "placements: [{type: 717, x: 9, y: 9, heading: 045}]"
    (tmp_path / "job.yaml").write_text(text, newline="")
    manifest = atss.load_manifest(tmp_path / "job.yaml")
    assert (manifest.scenes[0].path, manifest.scenes[0].gsd) == (tmp_path / "sub/a.png", 0.5)
    assert (manifest.placements.rows[0].type, manifest.placements.rows[0].heading) == ("717", 45)


def test_the_schema_describes_the_keys_as_they_are_written():
    schema = json.loads(run("schema").stdout)
    assert "class" in schema["$defs"]["Aircraft"]["properties"] and schema["additionalProperties"] is False
    assert '"type": "string"' in json.dumps(schema["properties"]["examples"])


def place(tmp_path, table):
    scene = write_raster(tmp_path / "a.tif", **UTM)
    atss.generate(job(scene, 0, placements=table), tmp_path / "out")
    return [(entry["type"], entry["heading"], *entry["keypoints"][:2]) for entry in annotations(tmp_path / "out")]


LON, LAT = 3.001272, 45.152577  # pixel (200, 200)
EXPECTED = [pytest.approx(("A320", 90, 237.6, 200), abs=0.2)]


@pytest.mark.parametrize(
    "text",
    [
        f"type,lon,lat,heading\nA320,{LON},{LAT},90\n",
        f"\ufeffType;Longitude;LATITUDE;Heading (deg);Notes\r\n;;;;\r\na320;{LON};{LAT};90;ok\r\n\r\n".replace(
            ".", ","
        ),
        f'Stands, spring survey\n\n type , lng , lat , heading ,\nA320, "{LON}", {LAT}, 90°,\n',
        "type,x,y,Heading (rad),Length (ft)\nA320,200,200,1.570796,123.36\n",
        "type,x,y,True heading\nA320,200,200,90\n",
        "sep=\t\nscene\ttype\tx\ty\theading\tlength\na.tif\tA320\t200\t200,0\t90\t\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "stands.csv").write_text(text, newline="")
    assert place(tmp_path, tmp_path / "stands.csv") == EXPECTED


@pytest.mark.parametrize("x", ["1,200.5", "1.200,5", "1\u00a0200,5", "1200,5", "1200.5"])
def test_thousands_separators(tmp_path, x):
    (tmp_path / "stands.csv").write_text(f"x;y\n{x};5\n")
    assert read_placements(tmp_path / "stands.csv", ["x", "y"], None, None) == [("row 2", {"x": "1200.5", "y": "5"})]


def test_placements_from_points_in_any_crs(tmp_path):
    frame = geopandas.GeoDataFrame({"Type": ["A320"], "heading": [90]}, geometry=[shapely.Point(LON, LAT)], crs=4326)
    frame.to_crs(3857).to_file(tmp_path / "stands.gpkg")
    assert place(tmp_path, tmp_path / "stands.gpkg") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"type,lon,lat\nA320,{LON},{LAT}\nA320,{LAT},{LON}\n", "row 3: .* seem to be swapped"),
        ("type,x,y\nA320,200,5,100\n", "row 2: .*decimal comma"),
        ("type;x;y\nA320;1,200;5\n", "row 2: .*thousands or decimals"),
        ("type;x;y\nA320;1.200;5,5\n", "row 2: .*thousands or decimals"),
        ("type,x,y\nA320,left,5\n", "row 2: x: .*'left'"),
        ("type,x,y,heding\nA320,5,5,5\n", "Did you mean 'heading'"),
        ("type,x,y,Length (cubits)\nA320,200,200,80\n", "cubits"),
        ("type,east,north\nA320,5,5\n", "no header row"),
    ],
)
def test_an_ambiguous_table_names_the_file_the_row_and_the_cause(tmp_path, text, message):
    (tmp_path / "stands.csv").write_text(text)
    with pytest.raises(atss.AtssError, match=f"stands.csv: .*{message}"):
        place(tmp_path, tmp_path / "stands.csv")


def test_init_writes_a_manifest_that_runs(tmp_path):
    for name in ("a", "b: #c"):
        write_raster(tmp_path / "my [scenes]" / f"{name}.tif", ground().astype("uint16") * 9, **UTM)
    arguments = ("init", tmp_path / "my [scenes]", "-o", tmp_path / "jobs/job.yaml")
    run(*arguments[:3], tmp_path / "jobs/auto.yaml")
    assert 'labels: "auto"' in (tmp_path / "jobs/auto.yaml").read_text()
    said = run(*arguments, "--labels", "none").stdout
    assert "2 scenes with the uint16 bands" in said and "0.5 m per pixel" in said and "72 pixels" in said
    summary = atss.generate(tmp_path / "jobs/job.yaml", tmp_path / "out", dry_run=True, workers=1)
    assert summary.images == {"train": 600} and summary.aircraft["aircraft"] > 1000 and not summary.shortfalls
    assert "exists already" in run(*arguments, "--labels", "none").stderr


def test_each_command_is_a_function_that_dir_lists():
    commands = {"demo", "evaluate", "export", "generate", "init", "preview", "schema", "train", "types", "validate"}
    assert commands < set(dir(atss)) and all(getattr(atss, name) for name in dir(atss))
    assert atss.schema() == json.loads(run("schema").stdout) and "A320" in str(atss.types("airliner"))
