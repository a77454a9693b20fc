"""The `atss` command: parses, calls one function, prints."""

import atexit
import gc
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

import atss
from atss import options
from atss.errors import AtssError

SHORTFALL_EXIT = 3
POSITIVE = click.FloatRange(min=0, min_open=True)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class LocalPath(click.Path):
    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> Any:
        if "://" in str(value):
            self.fail("must be local. Only scenes, and the output of `generate`, may be URLs.", parameter, context)
        return super().convert(value, parameter, context)


PATH = LocalPath(path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def out(what: str, required: bool = True) -> Decorator:
    return click.option("-o", "--out", type=PATH, required=required, help=what)


manifest = click.option("--manifest", type=PATH, required=True, help="The job, as YAML or JSON.")
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace ATSS's own earlier output, or write beside other files."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
device = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
workers = click.option("--workers", type=click.IntRange(1), help="Processes to use.  [default: one for each core]")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster.")
seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
gsd = click.option("--gsd", type=POSITIVE, help="Metres per pixel, where the images do not say.")
images = click.option("--images", type=PATH, help="The folder of the real labels' images, if they are not beside them.")
leave_out = click.option(
    "--leave-out", type=PATH, help="Labels of held-out scenes. Real images that show them are not used."
)
classes = click.option(
    "--classes", metavar="A,B=C", help="The classes to keep, each with any new name.  [default: all aircraft]"
)
synthetic = click.option("--synthetic", type=PATH, required=True, help="A dataset made by `atss generate`.")
real = click.option("--real", type=PATH, required=True, help="Labels of real aircraft, in any format.")
training = together(
    click.option("--steps", type=click.IntRange(1), help="Stop after this many steps."),
    click.option(
        "--minutes",
        type=POSITIVE,
        help=f"Stop after this long.  [default: {options.TRAINING_MINUTES:g}, without --steps]",
    ),
    images,
    classes,
    leave_out,
    gsd,
    seed,
    device,
    overwrite,
)
gan = together(
    click.option("--model", type=PATH, help="A folder made by `atss train`.  [default: the starter]"),
    click.option("--class", "classes", multiple=True, help="Only this class; may be repeated."),
    out("The picture to write."),
    seed,
    device,
)


class Main(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except AtssError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(atss.__version__, prog_name="atss")
@click.option("-v", "--verbose", is_flag=True, help="Say more.")
@click.option("-q", "--quiet", is_flag=True, help="Say nothing but results and errors.")
def main(verbose: bool, quiet: bool) -> None:
    """Put synthetic aircraft on your overhead imagery, and get a dataset to train a detector on."""
    gc.set_threshold(options.GC_THRESHOLD)
    atexit.register(gc.freeze)  # the last collection, over all that Numba and torch have loaded, takes half a second
    log = logging.getLogger("atss")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.DEBUG if verbose else logging.ERROR if quiet else logging.INFO)


@main.command()
@click.argument("out", type=PATH)
@overwrite
def demo(**given: Any) -> None:
    """Make a small dataset, with no data and no network."""
    click.echo(f"Open {atss.demo(**given)}")


@main.command()
@click.argument("scenes", type=PATH)
@click.option(
    "--labels", help="The real aircraft in the scenes, `auto` to have them found, or `none` if there are none."
)
@gsd
@classes
@out("The manifest to write.")
@overwrite
def init(**given: Any) -> None:
    """Look at a folder of imagery and write a manifest for it."""
    click.echo("\n".join(atss.init(**given)))


@main.command()
@manifest
@out("The picture to write.")
@click.option("--tiles", type=click.IntRange(1, 100), default=options.PREVIEW_TILES, show_default=True)
@device
def preview(**given: Any) -> None:
    """Draw a few labelled tiles, as `generate` will write them."""
    click.echo(f"Open {atss.preview(**given)}")


@main.command()
@manifest
@click.option(
    "-o", "--out", metavar="PATH", required=True, help="The dataset's folder, or a URL such as s3://bucket/ds."
)
@workers
@scheduler
@device
@click.option("--dry-run", is_flag=True, help="Give counts, shortfalls and disk use, and write nothing.")
@overwrite
@as_json
def generate(manifest: Path, as_json: bool, **given: Any) -> None:
    """Write a manifest's dataset. Run it again to resume.

    Exits with 3 if some aircraft found no room; the dataset is then written without them.
    """
    loaded = atss.load_manifest(manifest)  # first, so that a mistake in it costs no heavy import
    summary = atss.generate(loaded, **given)
    if as_json:
        click.echo(json.dumps(summary.as_dict()))
    else:
        click.echo("\n".join(summary.label_lines()))
        aircraft = sum(summary.aircraft.values())
        counts = ", ".join(f"{count:,} {split}" for split, count in summary.images.items())
        click.echo(f"{aircraft:,} synthetic aircraft; images: {counts}; box margin {summary.box_margin:g}")
        size = summary.estimated_bytes
        click.echo(
            f"Open {given['out'].rstrip('/')}/preview.png"
            if size is None
            else f"It would take about {size / 1e6:,.1f} MB"
        )
    for key, missing, reason in summary.shortfalls:
        click.echo(f"Shortfall: {key}: {missing:,} not placed: {reason}", err=True)
    if summary.shortfalls:
        raise SystemExit(SHORTFALL_EXIT)


@main.command()
@manifest
@out("The folder for the dataset, the detector, the found labels and their page.")
@click.option(
    "--minutes", type=POSITIVE, default=options.BOOTSTRAP_MINUTES, show_default=True, help="The longest to take."
)
@together(workers, device, overwrite, as_json)
def bootstrap(as_json: bool, **given: Any) -> None:
    """Generate, train a detector and find the real aircraft, until they settle. Run it again to resume."""
    result = atss.bootstrap(**given)
    click.echo(json.dumps(result) if as_json else f"{result['verdict']}\nOpen {given['out'] / 'index.html'}")


@main.command()
@click.argument("scenes")
@click.option("--model", type=PATH, help="A folder made by `atss train detector`.  [default: the starter]")
@out("A .gpkg, .geojson or .json (COCO) file, or a folder with --format.")
@click.option("--min-score", type=float, default=options.SURE, show_default=True, help="The least that is written.")
@click.option("--format", help=f"One of {', '.join(get_args(options.Format))}.  [default: by the name of --out]")
@click.option("--bands", metavar="A,B,C", help="A name for each band, such as blue,green,red,nir.")
@together(gsd, workers, scheduler, device, overwrite, as_json)
def detect(as_json: bool, **given: Any) -> None:
    """Find the aircraft in scenes of any size. Run it again to resume."""
    counts = atss.detect(**given)
    listed = ", ".join(f"{count:,} {name!r}" for name, count in counts.items())
    click.echo(json.dumps({"found": counts}) if as_json else f"Found {listed}\nWrote {given['out']}")


@main.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@click.option("--data", type=PATH, help="Labels in any format, class folders of chips, or a chip store.")
@out("The model's folder.", required=False)
@click.option(
    "--size",
    type=click.Choice(options.GAN_SIZES),
    help=f"Pixels across a target.  [default: as --from, or {options.SCRATCH_GAN_SIZE}]",
)
@click.option("--from", "start", metavar="MODEL", help="The model to fine-tune, or `none`.  [default: the starter]")
@click.option("--preset", type=click.Choice(get_args(options.PresetName)), default="default", show_default=True)
@training
@click.pass_context
def train(context: click.Context, **given: Any) -> None:
    """Train AWCA-GAN and GE on real aircraft. Run it again to resume."""
    if context.invoked_subcommand is None:
        if not (given["data"] and given["out"]):
            raise click.UsageError("Give --data and --out.")
        click.echo(f"Open {atss.train(**given) / 'samples.png'}")
    elif any(context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE for name in given):
        raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")


@train.command()
@synthetic
@real
@out("The model's folder.")
@click.option(
    "--identity",
    type=POSITIVE,
    help=f"Weight of the term that keeps the input.  [default: {options.REFINER_IDENTITY:g}]",
)
@training
def refiner(**given: Any) -> None:
    """Train a SimGAN refiner that makes synthetic aircraft look like real ones."""
    click.echo(f"Open {atss.train_refiner(**given) / 'samples.png'}")


@train.command()
@out("The folder for its chips and the model.")
@click.option("--steps", type=click.IntRange(1), help="Stop after this many.  [default: as for the one included]")
@device
@overwrite
def starter(**given: Any) -> None:
    """Rebuild the starter model, from rendered airframes alone."""
    click.echo(f"Open {atss.train_starter(**given) / 'samples.png'}")


@train.command()
@click.option("--data", type=PATH, multiple=True, required=True, help="A dataset, or labels; may be repeated.")
@out("The model's folder.")
@click.option("--from", "start", metavar="MODEL", help="The detector to fine-tune, or `none`.  [default: the starter]")
@training
def detector(**given: Any) -> None:
    """Train an aircraft detector. Run it again to resume."""
    click.echo(f"Next: atss detect SCENES --model {atss.train_detector(**given)} -o found.gpkg")


@train.command("starter-detector")
@out("The folder for its datasets and the model.")
@click.option("--scenes", type=click.IntRange(1), help="To draw.  [default: as for the one included]")
@click.option("--steps", type=click.IntRange(1), help="Stop after this many.  [default: as for the one included]")
@device
@overwrite
def starter_detector(**given: Any) -> None:
    """Rebuild the starter detector, from airframes on drawn ground alone."""
    click.echo(f"Open {atss.train_starter_detector(**given) / 'samples.png'}")


@main.command()
@gan
@click.option(
    "--count", type=click.IntRange(2, 64), default=options.SAMPLE_COUNT, show_default=True, help="Aircraft in each row."
)
@click.option("--interpolate", is_flag=True, help="Make each row a walk from one latent vector to another.")
def sample(**given: Any) -> None:
    """Draw a sheet of a GAN's aircraft, with a row for each class."""
    click.echo(f"Open {atss.sample(**given)}")


@main.command()
@click.option("--ground", type=PATH, help="A picture of a patch of ground, or a folder of them.")
@click.option("--aircraft", type=PATH, help="Real aircraft: labels, a folder of pictures or a chip store.")
@click.option("--fit", type=click.Choice(get_args(options.Fit)), default=options.EMBED_FIT, show_default=True)
@click.option(
    "--count", type=click.IntRange(1, 64), default=options.EMBED_COUNT, show_default=True, help="The most rows."
)
@together(images, gan)
def embed(**given: Any) -> None:
    """Fit each class of a GAN to patches of ground or to real aircraft, and draw the results."""
    click.echo(f"Open {atss.embed(**given)}")


@main.group("domain-gap")
def domain_gap() -> None:
    """Measure how real a dataset's aircraft are."""


@domain_gap.command()
@synthetic
@real
@click.option("--refined", type=PATH, help="The same dataset, made with a refiner.")
@click.option("--refiner", type=PATH, help="A refiner to apply to the synthetic crops.")
@click.option(
    "--features",
    default=options.FEATURES,
    show_default=True,
    help="dinov2, vgg19, inception, or a timm model's folder.",
)
@click.option(
    "--crops",
    type=click.IntRange(10),
    default=options.REPORT_CROPS,
    show_default=True,
    help="The most taken from each set.",
)
@out("The report's folder.")
@together(images, classes, seed, device, overwrite, as_json)
def report(as_json: bool, **given: Any) -> None:
    """Compare real, synthetic and refined aircraft, on one page."""
    result = atss.domain_gap_report(**given)
    click.echo(json.dumps(result) if as_json else f"{result['verdict']}\nOpen {given['out'] / 'index.html'}")


@main.command()
@synthetic
@real
@click.option("--val", type=PATH, required=True, help="Labels of real scenes that nothing was trained on.")
@out("The report's folder.")
@click.option(
    "--steps", type=click.IntRange(1), default=options.EVALUATION_STEPS, show_default=True, help="For each detector."
)
@click.option(
    "--seeds",
    type=click.IntRange(1),
    default=options.EVALUATION_SEEDS,
    show_default=True,
    help="Detectors for each kind of data.",
)
@together(images, classes, leave_out, gsd, device, overwrite, as_json)
def evaluate(as_json: bool, **given: Any) -> None:
    """Train small detectors on real data, synthetic data and both, and score them."""
    result = atss.evaluate(**given)
    click.echo(json.dumps(result) if as_json else f"{result['verdict']}\nOpen {given['out'] / 'index.html'}")


@main.command()
@click.argument("dataset", type=PATH)
@as_json
def validate(dataset: Path, as_json: bool) -> None:
    """Check a dataset's files, ids, geometry and splits."""
    problems = atss.validate(dataset)
    click.echo(json.dumps({"problems": problems}) if as_json else "\n".join(problems) or f"{dataset} is valid")
    if problems:
        raise SystemExit(1)


@main.command()
@click.argument("dataset", type=PATH)
@click.option("--format", required=True, help=f"One of {', '.join(get_args(options.Format))}.")
@out("The folder to write.")
@overwrite
def export(**given: Any) -> None:
    """Write a dataset in another trainer's format."""
    click.echo(f"Wrote {atss.export(**given)}")


@main.command()
@click.argument("name", required=False)
@click.option("--manifest", type=PATH, help="Include this manifest's own types.")
@out("Draw them into this picture.", required=False)
@as_json
def types(as_json: bool, **given: Any) -> None:
    """List the aircraft types, or those of one family."""
    designs = atss.types(**given)
    if as_json:
        click.echo(json.dumps(designs))
        return
    click.echo(f"{'type':18}{'length':>7}{'span':>7}  families")
    for name, design in designs.items():
        click.echo(f"{name:18}{design['length']:7.1f}{design['span']:7.1f}  {', '.join(design['families'])}")


@main.command()
def schema() -> None:
    """Print the manifest's JSON Schema, for editors."""
    click.echo(json.dumps(atss.schema(), indent=2))
