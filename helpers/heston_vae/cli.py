"""The `heston-vae` command: runs the notebooks, opens them in JupyterLab, fits quotes, or trains a model."""

import argparse
import atexit
import gc
import logging
import os
import shutil
import sys
import time
from importlib.metadata import version
from pathlib import Path

from heston_vae import fit_command
from heston_vae.core.device import DEVICES
from heston_vae.latent.loading import SHIPPED
from heston_vae.study import PRESETS, ROOT_VARIABLE

INTERRUPTED = 130  # the shell's exit status for Ctrl-C


def bundled_notebooks() -> list[Path]:
    """A wheel holds them inside the package; a checkout has them at its top level."""
    package = Path(__file__).parent
    folder = package / "notebooks"
    return sorted(
        (folder if folder.is_dir() else package.parents[1] / "notebooks").glob("[0-9]*.ipynb")
    )


def reproduce(options: argparse.Namespace) -> None:
    import papermill
    from jupyter_client import KernelManager
    from traitlets.config import Config

    notebooks = bundled_notebooks()
    for wanted in options.only:
        if not any(wanted in notebook.name for notebook in notebooks):
            sys.exit(
                f"no notebook's name contains {wanted!r}: {', '.join(n.stem for n in notebooks)}"
            )
    outputs = options.outputs.expanduser().resolve()
    parameters = {"PRESET": options.preset, "SEED": options.seed, "DEVICE": options.device}
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # Ctrl-C orphans a task of nbclient's
    encrypted = {name: "auto" for name in ["transport_encryption"] if hasattr(KernelManager, name)}
    for notebook in notebooks:
        if options.only and not any(wanted in notebook.name for wanted in options.only):
            continue
        result = outputs / options.preset / notebook.name
        result.parent.mkdir(parents=True, exist_ok=True)
        print(f"{notebook.stem:<32}", end="", flush=True)
        start = time.perf_counter()
        try:
            papermill.execute_notebook(
                notebook,
                result,
                parameters | {"OUTPUTS": str(outputs)},
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=sys.stderr if sys.stderr.isatty() else None,  # progress bars
                extra_arguments=["--log-level=CRITICAL"],
                config=Config(KernelManager=encrypted),
            )
        except papermill.PapermillExecutionError as error:
            if "Interrupt" in error.ename:
                raise KeyboardInterrupt(error.evalue) from None
            cause = f"{error.ename}: {error.evalue}"
            sys.exit(f"\n{notebook.name} failed in cell {error.exec_count}, {cause}\nSee {result}")
        except RuntimeError as error:  # the kernel died, or never started
            sys.exit(f"\n{notebook.name} failed: {error}")
        print(f"{time.perf_counter() - start:6.1f} s")
    print(f"Executed notebooks and results are in {outputs / options.preset}")


def _copy_missing(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in bundled_notebooks():
        if (folder / notebook.name).exists():
            print(f"kept your {notebook.name}")
        else:
            shutil.copyfile(notebook, folder / notebook.name)


def copy_notebooks(options: argparse.Namespace) -> None:
    folder = options.folder.expanduser()
    _copy_missing(folder)
    print(f'The notebooks are in {folder}. Open them with: heston-vae lab "{folder}"')


def lab(options: argparse.Namespace) -> None:
    """The server's root holds the notebooks, their results and, in a checkout, jupytext's settings."""
    from jupyterlab.labapp import LabApp

    root = options.folder.expanduser().resolve()
    if root.name == "notebooks" and (root.parent / "pyproject.toml").exists():
        root = root.parent
    places = (root / "notebooks", root)
    folder = next((place for place in places if any(place.glob("[0-9][0-9]_*.ipynb"))), None)
    if folder is None:
        _copy_missing(folder := places[0])
    if version("ipywidgets").startswith("7."):
        print('In JupyterLab the sliders need ipywidgets 8: pip install "ipywidgets>=8"')
    os.environ[ROOT_VARIABLE] = str(root)
    os.chdir(root)
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={root}",
            f"--FileContentsManager.preferred_dir={folder}",
            "--ServerApp.jpserver_extensions=heston_vae.viz.server=True",
            *options.jupyter,
        ]
    )


def train(options: argparse.Namespace) -> None:
    from heston_vae.recipes import train_shipped

    file = options.file.expanduser()
    file.parent.mkdir(parents=True, exist_ok=True)  # fail now, not afterwards
    if file.is_dir():
        raise ValueError(f"file must name a file, got the folder {file}")
    aside = file.with_name(f"{file.stem}.interrupted.npz")
    model = train_shipped(options.name, options.seed, device=options.device, checkpoint=aside)
    model.save(file)
    print(f"{model} is in {file}; its held-out error is {model.error:.3%} of the vol")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="heston-vae")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("reproduce", help="run the notebooks through papermill")
    run.add_argument(
        "only", nargs="*", help="parts of the names of the notebooks to run (default: all)"
    )
    run.add_argument("--preset", choices=PRESETS, default="full")
    run.add_argument("--outputs", type=Path, default=Path("outputs"), help="folder for the results")
    run.set_defaults(command=reproduce)

    copy = commands.add_parser("notebooks", help="copy the notebooks to a folder, for JupyterLab")
    copy.add_argument("folder", type=Path)
    copy.set_defaults(command=copy_notebooks)

    start = commands.add_parser(
        "lab",
        help="open the notebooks in JupyterLab",
        epilog="Other options go to JupyterLab, written as --port=8890.",
        allow_abbrev=False,
    )
    start.add_argument("folder", type=Path, nargs="?", default=Path(), help="default: this one")
    start.set_defaults(command=lab)

    retrain = commands.add_parser("train", help="train a shipped model again")
    retrain.add_argument("name", choices=SHIPPED)
    retrain.add_argument("file", type=Path, help="where to save it")
    retrain.set_defaults(command=train)

    mark = commands.add_parser(
        "fit",
        help="fit files of quotes, and write a stored fit, a table and a page for each",
        epilog="The options from --date on are those of read_quotes. Write a mapping or a list as "
        "--rate 30=0.04 --rate 365=0.035, or as in Python.",
    )
    mark.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a folder is read as one")
    mark.add_argument("--out", type=Path, default=Path("outputs/fits"), metavar="DIR")
    mark.add_argument("--model", default="market", help="a shipped model's name, or a file")
    fit_command.add_options(mark)
    mark.set_defaults(command=fit_command.run)

    for command in (run, retrain):
        command.add_argument("--seed", type=int, default=0)
        command.add_argument("--device", choices=DEVICES, default="auto")
    return top


def main(arguments: list[str] | None = None) -> None:
    options, unknown = parser().parse_known_args(arguments)
    options.jupyter = unknown
    if unknown and options.command is not lab:
        parser().error(f"unrecognized arguments: {' '.join(unknown)}")
    if arguments is None and options.command is fit_command.run:
        # Collecting garbage during the imports, and at the exit, would take a sixth of its time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        options.command(options)
    except (OSError, ValueError) as error:
        sys.exit(f"\nheston-vae: {error}")
    except KeyboardInterrupt as stop:
        kept = str(stop) or "Finished results and checkpoints are kept, and a rerun goes on"
        kept = "The files listed above are whole" if options.command is fit_command.run else kept
        print(f"\nInterrupted. {kept}.", file=sys.stderr)
        sys.exit(INTERRUPTED)
