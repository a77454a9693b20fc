"""ATSS removes or replaces only what it wrote and nobody has changed since, and never an input."""

import json
import os
import random
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import timm
from helpers import annotations, contents, ground, job, read_raster, run, save_json, write_raster
from PIL import Image

import atss
from atss.commands.train import starter
from atss.models import training
from atss.storage.kinds import KINDS

STORED = Path(__file__).parents[1] / "stored/1"
OWN_NAMES = sorted({name for kind in KINDS for name in (*kind.names, kind.checksums)})


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for seed, name in enumerate(("ds", "real", "val")):
        scene = write_raster(folder / f"{name}.png", ground(300, 300, seed=seed))
        manifest = job(scene, 6, kind={"type": "CRJ200"}, output={"formats": ["yolo", "voc"]})
        atss.generate(save_json(folder / f"{name}.yaml", manifest), folder / name)
        labels = (folder / name / "annotations/instances_train.json").read_text()
        labels = labels.replace('"synthetic":true', '"synthetic":false').replace(
            "000001_", f"{name}/images/train/000001_"
        )
        (folder / f"{name}.json").write_text(labels)
    timm.models._hub.save_for_hf(timm.create_model("test_convnext"), folder / "network", safe_serialization=True)
    return folder


COMMANDS = {
    "generate": "generate --manifest {0}/ds.yaml -o {1}",
    "export": "export {0}/ds --format yolo -o {1}",
    "demo": "demo {1}",
    "train": "train --data {0}/real.json --from none --steps 1 -o {1}",
    "refiner": "train refiner --synthetic {0}/ds --real {0}/real.json --steps 1 -o {1}",
    "starter": "train starter --steps 1 -o {1}",
    "detector": "train detector --data {0}/ds --steps 1 -o {1}",
    "detect": "detect {0}/ds.png --gsd 0.5 -o {1}/found.gpkg",
    "detect folder": "detect {0}/ds.png --gsd 0.5 --format yolo -o {1}",
    "bootstrap": "bootstrap --manifest {0}/ds.yaml --minutes 0.001 -o {1}",
    "report": "domain-gap report --synthetic {0}/ds --real {0}/real.json --features {0}/network -o {1}",
    "evaluate": "evaluate --synthetic {0}/ds --real {0}/real.json --val {0}/val.json --steps 1 --seeds 1 -o {1}",
    "init": "init {0}/ds.png --labels none --gsd 0.5 -o {1}/job.yaml",
    "preview": "preview --manifest {0}/ds.yaml -o {1}/sheet.png",
    "types": "types A320 -o {1}/sheet.jpg",
    "sample": "sample --class delta --count 2 -o {1}/sheet.png",
    "embed": "embed --ground {0}/ds.png --class delta --fit fast -o {1}/sheet.png",
}
WITHOUT_THE_FLAG = ("preview", "types", "sample", "embed")


def state(path):
    return path.readlink() if path.is_symlink() else path.read_bytes()


def plant(rng, out, elsewhere):
    """One foreign file, link or edit. Returns the paths that must now stay as they are."""
    files = sorted(path for path in out.rglob("[!.]*") if path.is_file() and not path.is_symlink())
    folders = sorted({out, out.parent, out / ".unfinished", out / "notes", *(path.parent for path in files)})
    fresh = rng.choice(folders) / rng.choice([*OWN_NAMES, "mine.txt", "000001_ds.png", ".lock", ".partial-notes"])
    target = elsewhere / f"{rng.random()}"
    action = rng.choice(["file", "file", "link", "edit", "swap", "folder link"] if files else ["file", "link"])
    if action == "edit":
        path = rng.choice(files)
        content = path.read_bytes()
        path.write_bytes(rng.choice([content + b"\n0 .5 .5 .1 .1", content[:40] + b"\7" + content[41:]]))
        return [path]
    if action in ("swap", "folder link"):  # moved to another disk, and linked back
        path = rng.choice(files)
        path = path.parent if action == "folder link" and path.parent != out else path
        path.rename(target)
        path.symlink_to(target)
        return [path, *(one for one in (target, *target.rglob("*")) if one.is_file())]
    if os.path.lexists(fresh) or any(parent.is_file() for parent in fresh.parents):
        return []
    fresh.parent.mkdir(exist_ok=True)
    (target if action == "link" else fresh).write_bytes(rng.randbytes(30))
    if action == "link":
        fresh.symlink_to(target)
    return [fresh, target] if action == "link" else [fresh]


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.download] * (n == "evaluate")) for n in COMMANDS])
def test_no_command_touches_a_foreign_file_a_link_or_an_edit(inputs, tmp_path, monkeypatch, name):
    # What is written matters here, and not how good it is.
    monkeypatch.setattr(starter, "FAMILIES", {"delta": starter.FAMILIES["delta"]})
    for constant, value in (("SCENES", 1), ("EACH", 3), ("SIZE", 32)):
        monkeypatch.setattr(starter, constant, value)
    monkeypatch.setattr("atss.models.gan.trainer.BATCH", 2)
    monkeypatch.setattr("atss.models.detector.trainer.BATCH", {"cpu": 1})
    monkeypatch.setattr("atss.models.gan.few_shot.VARIANTS", 2)
    monkeypatch.setattr(training, "_plot_losses", lambda trainer, record, path: path.write_bytes(b"curves"))

    def command(out, *flags):
        return run(*(word.format(inputs, out) for word in COMMANDS[name].split()), *flags)

    assert command(tmp_path / "first").exit_code == 0
    assert command(tmp_path / "first", *["--overwrite"] * (name not in WITHOUT_THE_FLAG)).exit_code == 0
    for seed in range(int(os.environ.get("ATSS_PLANTINGS", 6))):
        rng, out = random.Random(f"{name} {seed}"), tmp_path / f"{seed}/out"
        shutil.copytree(tmp_path / "first", out) if seed % 3 else out.mkdir(parents=True)
        (tmp_path / f"{seed}-elsewhere").mkdir()
        planted = [path for _ in range(rng.randint(1, 3)) for path in plant(rng, out, tmp_path / f"{seed}-elsewhere")]
        before = {path: state(path) for path in planted if path.is_symlink() or path.is_file()}
        for flags in [[]] + [["--overwrite"]] * (name not in WITHOUT_THE_FLAG):
            assert command(out, *flags).exit_code in (0, 1)
            assert {path: state(path) for path in before} == before, (seed, flags)


@pytest.mark.parametrize("name", ["generate", "export"])
def test_a_project_with_images_and_labels_is_refused_whatever_the_flags(inputs, tmp_path, name):
    write_raster(tmp_path / "images/a.png")
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("0 .5 .5 .1 .1\n")
    before = contents(tmp_path)
    for flags in ([], ["--overwrite"]):
        result = run(*COMMANDS[name].format(inputs, tmp_path).split(), *flags)
        assert "images/a.png: is not as ATSS wrote it" in result.stderr and "--overwrite" not in result.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["labels/train/000001_ds.txt", "labels/train/extra.txt"])
def test_exporting_again_keeps_what_was_added_by_hand(inputs, tmp_path, name):
    out = atss.export(inputs / "ds", tmp_path / "out", format="yolo")
    with (out / name).open("a") as file:
        file.write("0 .5 .5 .1 .1\n")
    before = contents(out)
    with pytest.raises(atss.AtssError, match=f"{name}: .* not ATSS's to replace"):
        atss.export(inputs / "ds", out, format="yolo")
    assert contents(out) == before


def test_no_input_is_replaced_even_if_atss_wrote_it(inputs, tmp_path):
    manifest, scene = tmp_path / "job.yaml", tmp_path / "scene.png"
    atss.types("A320", out=scene)
    atss.init(scene, manifest, gsd=0.5)
    real = shutil.copytree(inputs / "real", tmp_path / "real")
    before = contents(tmp_path)
    for command in (
        f"preview --manifest {manifest} -o {manifest}",
        f"preview --manifest {manifest} -o {scene}",
        f"types --manifest {manifest} -o {scene}",
        f"embed --ground {scene} -o {scene}",
        f"init {scene} --gsd 0.5 -o {scene} --overwrite",
        f"init {real}/annotations/instances_train.json -o {real}/annotations/instances_train.json --overwrite",
        f"train refiner --synthetic {real} --real {inputs}/real.json -o {real} --overwrite",
    ):
        assert "an input" in run(*command.split()).stderr, command
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_lone_picture_is_replaced_only_as_atss_left_it(tmp_path, name):
    for kind in ("A320", "B-2"):
        atss.types(kind, out=tmp_path / name)
    assert np.abs(np.asarray(Image.open(tmp_path / name)) - read_raster(tmp_path / name).astype(int)).mean() < 1
    write_raster(tmp_path / name)
    with pytest.raises(atss.AtssError, match="exists already"):
        atss.types("A320", out=tmp_path / name)


def test_overwrite_removes_stale_files_and_leaves_other_tools_litter(inputs, tmp_path):
    out = shutil.copytree(inputs / "ds", tmp_path / "out")
    (out / "labels/train.cache").write_text("Ultralytics'")
    atss.generate(job(inputs / "val.png", 1), out, overwrite=True)
    assert sorted(contents(out)) == [
        "annotations/instances_train.json", "atss-dataset.sha256", "images/train/000001_val.png", "labels/train.cache",
        "preview.png", "run.json",
    ]  # fmt: skip
    if shutil.which("sha256sum"):
        subprocess.run(["sha256sum", "--check", "--strict", "--quiet", "atss-dataset.sha256"], cwd=out, check=True)


def test_a_file_that_appears_during_a_run_is_not_written_over(inputs, tmp_path, monkeypatch):
    mine = tmp_path / "out/annotations/instances_train.json"

    def meanwhile(_):
        mine.parent.mkdir()
        mine.write_text("mine")

    monkeypatch.setattr("atss.pipeline.job.load.Job.check_unchanged", meanwhile)
    with pytest.raises(atss.AtssError, match="not ATSS's to replace"):
        atss.generate(inputs / "ds.yaml", tmp_path / "out")
    assert mine.read_text() == "mine" and not (tmp_path / "out/run.json").exists()


def format_1(name, out):
    """As 0.2.0 left it, an hour ago."""
    shutil.copytree(STORED / name, out)
    for path in out.rglob("*"):
        os.utime(path, (1.7e9, 1.7e9))
    return out


@pytest.mark.parametrize("name", ["dataset", "formats", "export", "report", "refiner"])
def test_a_folder_of_format_1_is_replaceable(inputs, tmp_path, name):
    out = format_1(name, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    command = COMMANDS[name if name in COMMANDS else "generate"].format
    assert run(*command(inputs, out).split(), "--overwrite").exit_code == 0
    assert run(*command(inputs, tmp_path / "fresh").split()).exit_code == 0
    assert contents(out).keys() == contents(tmp_path / "fresh").keys() | {"notes.txt"}


@pytest.mark.parametrize(
    ("name", "keeps_time"),
    [
        ("images/train/mine.png", True),
        ("labels/train/000001_apron0.txt", True),
        ("images/val/000002_apron1.png", False),
    ],
)
def test_additions_and_edits_in_a_folder_of_format_1_are_kept(inputs, tmp_path, name, keeps_time):
    out = format_1("formats", tmp_path / "out")
    with (out / name).open("a") as file:
        file.write("0 .5 .5 .1 .1\n")
    if keeps_time:
        os.utime(out / name, (1.7e9, 1.7e9))
    before = contents(out)
    with pytest.raises(atss.AtssError, match=f"{name}: is not as ATSS wrote it"):
        atss.generate(inputs / "ds.yaml", out, overwrite=True)
    assert contents(out) == before


def test_an_edited_label_is_a_new_job_and_a_touched_one_is_not(tmp_path):
    write_raster(tmp_path / "images/train/a.png")
    (tmp_path / "labels/train").mkdir(parents=True)
    (tmp_path / "data.yaml").write_text("train: images/train\nnames: [A320]\n")
    labels = tmp_path / "labels/train/a.txt"
    labels.write_text("0 .5 .5 .1 .1\n")
    manifest = job(tmp_path / "images/train", 1, {"labels": tmp_path / "data.yaml"})
    atss.generate(manifest, tmp_path / "out")
    labels.write_text("0 0.5 0.5 0.1 0.1\r\n")
    atss.generate(manifest, tmp_path / "out")
    labels.write_text("0 .2 .5 .1 .1\n")
    with pytest.raises(atss.AtssError, match="inputs that have changed"):
        atss.generate(manifest, tmp_path / "out")
    atss.generate(manifest, tmp_path / "out", overwrite=True)
    assert annotations(tmp_path / "out")[0]["bbox"] == [60, 180, 40, 40]


def test_a_dataset_that_has_lost_files_is_made_whole_again(inputs, tmp_path):
    out = shutil.copytree(inputs / "ds", tmp_path / "out")
    shutil.rmtree(out / "images/train")
    assert "are missing" in run(*COMMANDS["generate"].format(inputs, out).split()).stderr
    assert contents(out) == contents(inputs / "ds")
    assert "finished already" in run(*COMMANDS["generate"].format(inputs, out).split()).stderr


def test_a_folder_with_another_tools_run_json_keeps_its_scenes(tmp_path):
    write_raster(tmp_path / "scenes/north/images/a.png")
    (tmp_path / "scenes/north/run.json").write_text(json.dumps({"survey": 3}))
    assert atss.generate(job(tmp_path / "scenes"), tmp_path / "out").images == {"train": 1}


def test_a_name_that_is_not_utf_8_is_named(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    scene = write_raster(tmp_path / "scenes/a.png")
    with pytest.raises(atss.AtssError, match=r"caf\\xe9: the name is not UTF-8"):
        atss.generate(job(scene), tmp_path / name)
    with suppress(OSError):  # some file systems have no such names
        scene.rename(scene.with_stem(name))
        with pytest.raises(atss.AtssError, match=r"caf\\xe9\.png: the name is not UTF-8"):
            atss.generate(job(scene.parent), tmp_path / "out")
