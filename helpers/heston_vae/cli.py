"""The `heston-vae` command: runs the notebooks through papermill, or copies them out."""

import argparse
import shutil
import sys
import time
from pathlib import Path

from heston_vae.latent.loading import SHIPPED
from heston_vae.pricing.device import DEVICES
from heston_vae.study import PRESETS


def bundled_notebooks() -> list[Path]:
    """A wheel holds them inside the package; a checkout has them at its top level."""
    package = Path(__file__).parent
    folder = package / "notebooks"
    return sorted(
        (folder if folder.is_dir() else package.parents[1] / "notebooks").glob("[0-9]*.ipynb")
    )


def reproduce(options: argparse.Namespace) -> None:
    import papermill
    from traitlets.config import Config

    notebooks = bundled_notebooks()
    for wanted in options.only:
        if not any(wanted in notebook.name for notebook in notebooks):
            sys.exit(
                f"no notebook's name contains {wanted!r}: {', '.join(n.stem for n in notebooks)}"
            )
    outputs = options.outputs.expanduser().resolve()
    parameters = {"PRESET": options.preset, "SEED": options.seed, "DEVICE": options.device}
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
                config=Config(KernelManager={"transport_encryption": "auto"}),
            )
        except papermill.PapermillExecutionError as error:
            cause = f"{error.ename}: {error.evalue}"
            sys.exit(f"\n{notebook.name} failed in cell {error.exec_count}, {cause}\nSee {result}")
        except RuntimeError as error:  # the kernel died, or never started
            sys.exit(f"\n{notebook.name} failed: {error}")
        print(f"{time.perf_counter() - start:6.1f} s")
    print(f"Executed notebooks and results are in {outputs / options.preset}")


def copy_notebooks(options: argparse.Namespace) -> None:
    folder = options.folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in bundled_notebooks():
        if (folder / notebook.name).exists():
            print(f"kept your {notebook.name}")
        else:
            shutil.copyfile(notebook, folder / notebook.name)
    print(f"The notebooks are in {folder}. Open them with `jupyter lab`.")


def train(options: argparse.Namespace) -> None:
    from heston_vae.market.shipped import train_shipped

    options.file.expanduser().parent.mkdir(parents=True, exist_ok=True)  # fail now, not afterwards
    model = train_shipped(options.name, options.seed, options.device)
    model.save(options.file)
    print(f"{model} is in {options.file}; its held-out error is {model.error:.3%} of the vol")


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

    fit = commands.add_parser("train", help="train a shipped model again")
    fit.add_argument("name", choices=SHIPPED)
    fit.add_argument("file", type=Path, help="where to save it")
    fit.set_defaults(command=train)

    for command in (run, fit):
        command.add_argument("--seed", type=int, default=0)
        command.add_argument("--device", choices=DEVICES, default="auto")
    return top


def main(arguments: list[str] | None = None) -> None:
    options = parser().parse_args(arguments)
    try:
        options.command(options)
    except (OSError, ValueError) as error:
        sys.exit(f"\nheston-vae: {error}")
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Finished results are kept for the next run.")
