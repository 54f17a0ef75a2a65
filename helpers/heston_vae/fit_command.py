"""`heston-vae fit`: for each underlying and date in some files, a stored fit, a table and a page."""

import argparse
import re
import shlex
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from heston_vae.core.processes import in_processes
from heston_vae.latent.loading import load_model
from heston_vae.latent.model import Model
from heston_vae.reading import answers

if TYPE_CHECKING:
    from heston_vae.core.quotes import Quotes

_SUFFIXES = (".fit.npz", ".fit.csv", ".html")
_EXTENSIONS = re.compile(r"(\.fit)?\.[a-z]{3,7}(\.(gz|bz2|xz|zip))?$", re.I)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_options(parser: argparse.ArgumentParser) -> None:
    for name, text in answers.OPTIONS.items():
        parser.add_argument(_flag(name), action="append", help=text, metavar="VALUE")


def _for_the_shell(message: object) -> str:
    """With `rate=0.04` spelled as `--rate 0.04`, so that an answer can be pasted."""

    def option(found: re.Match[str]) -> str:
        flag, values = _flag(found[1]), answers.spelled(found)
        words = [f"{key}={text}" if key else text for key, text in values or []]
        typed = " ".join(f"{flag} {shlex.quote(word)}" if word else flag for word in words)
        return typed or f"(leave out {flag})"

    return answers.ARGUMENT.sub(option, str(message))


class Job(NamedTuple):
    quotes: "Quotes"
    source: str
    stem: Path


def _stems(folder: Path, name: str, history: list["Quotes"], taken: set[str]) -> Iterator[Path]:
    """Such as SPX_2026-08-12. None is used twice, and none would overwrite a file that is read."""
    for quotes in history:
        has_hours = bool(quotes.clock and not quotes.clock.is_at_the_close)
        date = "" if quotes.time is None else f"{quotes.time:%Y-%m-%d{'_%H%M' * has_hours}}"
        is_named = quotes.underlying and (
            date or quotes.underlying.casefold() not in name.casefold()
        )
        label = f"{quotes.underlying}{f'_{name}' * (not date)}" if is_named else name
        label = re.sub(r"\W+", "-", label).strip("-")[:80] or "quotes"
        base = label if date in label else f"{label}_{date}"
        stem, count = folder / base, 1
        while any(f"{stem}{suffix}".casefold() in taken for suffix in _SUFFIXES):
            stem = folder / f"{base}_{(count := count + 1)}"
        taken.add(f"{stem}{_SUFFIXES[0]}".casefold())
        yield stem


def _write(model: Model, events: Any, job: Job) -> str | ValueError:
    from heston_vae.viz.page import export_page

    stored, table, page = (f"{job.stem}{suffix}" for suffix in _SUFFIXES)
    try:
        fit = model.fit(job.quotes, events=events).refine()
        fit.save(stored)
        fit.to_csv(table)
        export_page(fit, page, job.source)
    except ValueError as error:
        return error
    return f"{page}: {fit}"


def run(options: argparse.Namespace) -> None:
    import matplotlib

    from heston_vae.reading.arguments import Reading
    from heston_vae.reading.quotes import read_each_underlying

    matplotlib.use("agg")  # a server has no screen
    given = {
        name: answers.value_of(name, texts)
        for name in answers.OPTIONS
        if (texts := getattr(options, name))
    }
    events, model = given.pop("events", None), load_model(options.model)
    Reading(**given)  # a wrong option is named once, and not for each file
    folder = options.out.expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    files = list(dict.fromkeys(file.expanduser().resolve() for file in options.files))
    taken, jobs, failures = {str(file).casefold() for file in files}, [], []

    def fail(what: str, error: object) -> None:
        failures.append(what)
        print(f"{what}: {_for_the_shell(error)}", file=sys.stderr)

    for file in files:
        try:
            found = read_each_underlying(file, **given)
        except (OSError, ValueError) as error:
            fail(file.name, getattr(error, "strerror", None) or error)
            continue
        for name, history in found.items():
            if isinstance(history, ValueError):
                fail(f"{file.name}, {name}", history)
                continue
            days = f", the last of {len(history):,}" * (len(history) > 1)
            print(
                f"{file.name}{name and ', '}{name}{days}:\n{_for_the_shell(history[-1].report)}\n"
            )
            stems = _stems(folder, _EXTENSIONS.sub("", file.name), history, taken)
            for quotes in history:
                quotes.report = _for_the_shell(quotes.report)
            jobs += [Job(one, file.name, stem) for one, stem in zip(history, stems, strict=True)]

    for job, result in zip(jobs, in_processes(partial(_write, model, events), jobs), strict=True):
        if isinstance(result, ValueError):
            fail(job.stem.name, result)
        else:
            print(result, flush=True)
    if jobs:
        print(f"Each page has its {' and '.join(_SUFFIXES[:2])} beside it, in {folder}")
    if failures:
        sys.exit(f"heston-vae: {len(failures):,} failed, the first of them {failures[0]}")
