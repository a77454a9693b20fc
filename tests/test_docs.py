"""The manual's commands, manifests and Python, as a reader would use them."""

import re
import shlex
import shutil
from pathlib import Path

import click
import geopandas
import pytest
import shapely
import yaml
from helpers import UTM, coco, ground, job, run, save_json, write_raster

import atss
from atss import manifest
from atss.aircraft import sources
from atss.aircraft.design import Design
from atss.cli import main
from atss.labels import formats
from atss.labels.read import read_labels

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("atss ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_manifests_load_and_links_lead_somewhere(page):
    for arguments in commands(page):
        command = main
        while isinstance(command, click.Group) and arguments and arguments[0] in command.commands:
            command, arguments = command.commands[arguments[0]], arguments[1:]
        assert command is not main and command.make_context("atss", arguments).params
    for block in blocks(page, "yaml"):
        assert atss.load_manifest({"scenes": [{"path": "a.tif"}]} | yaml.safe_load(block)).scenes
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_manifest_key_is_documented_and_the_examples_load():
    text = (ROOT / "docs/manifest.md").read_text()
    sections = (
        manifest.Manifest,
        manifest.Scenes,
        manifest.Aircraft,
        manifest.Placement,
        manifest.Parking,
        manifest.Output,
        Design,
    )
    assert [
        key for section in sections for key in section.known_keys() if not re.search(rf"[`{{ ]{key}[`:,]", text)
    ] == []
    assert all(atss.load_manifest(path).aircraft for path in (ROOT / "manifests").glob("*.yaml"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's folder: scenes/ with aircraft in them, and their outlines in real.gpkg. Runs are kept small."""
    monkeypatch.chdir(tmp_path)
    atss.generate(
        job(write_raster(tmp_path / "bare/a.tif", ground(1000, 500), **UTM), 9, output={"image": "cog"}), "made"
    )
    shutil.move("made/images/train", "scenes")
    parts = [entry["segmentation"][0] for entry in coco(tmp_path / "made").anns.values()]
    shapes = [shapely.Polygon([UTM["transform"] @ point for point in zip(p[::2], p[1::2], strict=True)]) for p in parts]
    geopandas.GeoSeries(shapes, crs=UTM["crs"]).to_file("real.gpkg")
    shutil.rmtree("made"), shutil.rmtree("bare")
    monkeypatch.setattr("atss.commands.init.TILES", 8)
    return tmp_path


def follow(page):
    for arguments in commands(page):
        result = run(*arguments, *{"train": ["--steps", 3], "bootstrap": ["--minutes", 0.05]}.get(arguments[0], ()))
        assert result.exit_code == 0, (arguments, result.stderr)


def test_the_tutorial(home):
    follow(ROOT / "docs/tutorial.md")
    for block in blocks(ROOT / "docs/python.md", "python"):
        exec(block, {})
    assert len(geopandas.read_file("found.gpkg")) == 9
    assert len(list(home.glob("yolo/labels/train/*.txt"))) == 8
    assert {entry["synthetic"] for entry in coco(home / "ds").anns.values()} == {True, False}


@pytest.mark.download
def test_the_readme_from_imagery_to_refinement_and_report(home):
    text = (ROOT / "manifests/refined.yaml").read_text()
    (home / "manifests").mkdir()
    (home / "manifests/refined.yaml").write_text(re.sub(r"(count|tiles): \d+", r"\1: 6", text))
    follow(ROOT / "README.md")
    assert "Before and after refining" in (home / "gap/index.html").read_text() and atss.validate("refined") == []


def test_the_architecture_page_adds_a_source(tmp_path, monkeypatch):
    (tmp_path / "jumbo.py").write_text(blocks(ROOT / "docs/architecture.md", "python")[0])
    monkeypatch.setattr(sources, "__path__", [*sources.__path__, str(tmp_path)])
    plain = atss.load_manifest(job(write_raster(tmp_path / "a.png"), 1))
    jumbo = plain.aircraft[0].model_copy(update={"source": "jumbo"})  # as if `SourceName` had it
    atss.generate(plain.model_copy(update={"aircraft": [jumbo]}), tmp_path / "ds")
    (made,) = coco(tmp_path / "ds").anns.values()
    assert made["source"] == "jumbo" and made["length"] > 55


def test_the_architecture_page_adds_a_label_format(tmp_path, monkeypatch):
    exec(blocks(ROOT / "docs/architecture.md", "python")[1], defined := {})
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, defined["row"]))
    write_raster(tmp_path / "a.png")
    (image,) = read_labels(save_json(tmp_path / "all.json", {"boxes": {"a.png": [[1, 2, 30, 40], ["x"]]}}))
    assert [label.bbox for label in image.labels] == [(1, 2, 30, 40)]


def test_the_formats_page_names_every_format():
    text = (ROOT / "docs/formats.md").read_text()
    assert [one.name for one in formats.FORMATS if one.name not in text] == []
