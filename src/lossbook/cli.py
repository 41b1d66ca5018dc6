"""The `lossbook` command. Each command imports what it needs, so help and errors are instant."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lossbook.core.errors import InputError, check_names

app = typer.Typer(
    help="Replications of papers about loss functions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]


def _checked_device(name: str) -> str:
    from lossbook.core.fields import check_device

    try:
        return check_device(name)
    except ValueError as error:
        raise InputError(f"--device {name}: {error}") from None


@app.command()
def init(folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Copy the book out of the installed package."""
    from lossbook.site import scaffold

    scaffold.init(folder)
    print(f"Copied the book to {folder}. Render it with `lossbook build`.")


@app.command()
def new(
    name: Annotated[str, Argument(help="Letters, digits, - and _.")],
    folder: Annotated[Path, Argument(help="The book's folder.")] = Path(),
) -> None:
    """Add a chapter with an example loss, study and claim, to make your own."""
    from lossbook.site import scaffold

    notebook = scaffold.new(name, folder)
    print(f"Wrote {notebook} and its paired script, and listed it in _toc.yml.")
    print(f"Its loss, measure, study and claim are in {notebook.parent / 'studies' / name}.py.")
    print(f"Record the study with `lossbook record {name}`, in the book's folder.")


@app.command()
def build(path: Annotated[Path, Argument(help="The book's folder, or one page.")] = Path()) -> None:
    """Execute the chapters and render the site into _build/html, or one page into _build/page."""
    from lossbook.site.build import build

    raise typer.Exit(build(path))


@app.command()
def sweep(
    file: Annotated[Path, Argument(help="YAML: chapter, grid, fixed and baseline.")],
    out: Annotated[Path, Option(help="Where the notebooks, results.csv and report.html go.")],
    jobs: Annotated[
        int | None, Option(min=1, help="Points at once. Default: one a core, or one on a GPU.")
    ] = None,
    scheduler: Annotated[str | None, Option(help="The address of a dask scheduler.")] = None,
) -> None:
    """Run a chapter over a grid of parameters. Run it again to finish or grow the grid."""
    from lossbook.sweep.plan import read

    plan = read(file, remote=scheduler is not None)
    from lossbook.sweep import run

    failed = run.sweep(plan, out, jobs, scheduler)
    print(f"Wrote {out / 'results.csv'} and {out / 'report.html'}")
    if failed:
        raise InputError("Some points failed. See:\n" + "\n".join(map(str, failed)))


@app.command()
def record(
    study: Annotated[str | None, Argument(help="Default: every study.")] = None,
    device: Device = "auto",
) -> None:
    """Train a study of this book into its data/recorded. Only missing and stale runs are run."""
    from lossbook.evidence import recording

    recording.record_all(study, _checked_device(device))


@app.command()
def verify(
    studies: Annotated[list[str] | None, Argument(help="Default: all that this book has.")] = None,
    everything: Annotated[bool, Option("--all", help="Retrain every run.")] = False,
    device: Device = "auto",
) -> None:
    """Check every recorded setting against today's code, and retrain a sample of the runs."""
    from lossbook.evidence import recording

    if mismatches := recording.verify(studies or [], everything, _checked_device(device)):
        raise InputError("Today's code does not match the records:\n" + "\n".join(mismatches))
    print("Today's code matches the records.")


@app.command()
def download(
    dataset: Annotated[str, Argument(help="office31")],
    out: Annotated[Path, Option(help="Where the images go.")] = Path("office31"),
    archive: Annotated[str | None, Option(help="A tar file or URL to use instead.")] = None,
) -> None:
    """Get the Office-31 images and check their hashes. The book itself does not need them."""
    from lossbook.core import files
    from lossbook.images.download import office31

    check_names([dataset], ["office31"], "dataset")
    hashes = files.read_hashes(files.checked_data("office31/images.sha256"))
    count = office31(out, archive, hashes)
    print(f"{out} holds all {len(hashes)} images, checked by hash ({count} new).")


@app.command()
def embed(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, help="Images, at any depth.")],
    backbone: Annotated[str, Option(help="vgg16, resnet50, dinov2 or pixels.")] = "dinov2",
    out: Annotated[Path | None, Option(help="Default: BACKBONE.npz.")] = None,
    weights: Annotated[Path | None, Option(exists=True, dir_okay=False, help="A file.")] = None,
    force: Annotated[bool, Option("--force", help="Replace --out if it exists.")] = False,
    device: Device = "auto",
) -> None:
    """Turn a folder of images into feature vectors."""
    from lossbook.images.embed import BACKBONES, embed_folder

    check_names([backbone], BACKBONES, "backbone")
    out = out or Path(f"{backbone}.npz")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --force.")
    count = embed_folder(folder, backbone, out, _checked_device(device), weights)
    print(f"Wrote the features of {count} images to {out}")


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
