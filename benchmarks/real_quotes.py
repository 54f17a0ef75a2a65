"""The market model on real files beside Heston and SSVI, and learning from a history."""

import gzip
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import heston_vae as hv
from gaussian import conditioning_errors
from smile_fitters import interpolation, ssvi
from timing import SHARED, duration, seconds, table

FILES = {
    "DAX 2002": ("dax_2002_long.csv", {}),
    "Euro Stoxx 2010": ("sx5e_2010_matrix.csv", {}),
    "SPX 2022, Cboe": ("spx_2022_cboe.csv", {}),
    "SPX 2023": ("spx_2023_bid_ask_vols.csv", {}),
    "SPX 2025, matrix": ("spx_2025_matrix.xlsx", {}),
    "SPX 2026, yfinance": ("spx_2026_yfinance.csv", {"date": "2026-01-30"}),
    "SPX calls only": ("spx_semicolons.csv", {"spot": 4522.5, "option_type": "call", "rate": 0.0}),
}


def ssvi_rmse(quotes):
    table = quotes.table
    return np.sqrt(np.mean((ssvi(table, table) - table["vol"]) ** 2))


def files():
    model = hv.load_model("market")
    for label, (name, lacking) in FILES.items():

        def read(name=name, lacking=lacking):
            return hv.read_quotes(SHARED / "quotes" / name, **lacking)

        quotes = read()
        fit = model.fit(quotes)
        refined = fit.refine()
        errors = hv.calibrate(quotes).rmse, ssvi_rmse(quotes), fit.rmse, refined.rmse
        inside = np.mean(
            (quotes.column("bid_vol") <= refined.vols) & (refined.vols <= quotes.column("ask_vol"))
        )
        times = (
            seconds(job, 0.3)
            for job in (
                read,
                partial(model.fit, quotes),
                lambda quotes=quotes: model.fit(quotes).refine(),
            )
        )
        yield (
            label,
            f"{len(quotes):,}",
            *(f"{1e4 * e:.0f}" for e in errors),
            f"{inside:.1%}" if inside else "",
            *map(duration, times),
        )


def reading(folder):
    """Beside pandas' `read_csv`, which only splits the file into cells."""
    packed, plain = SHARED / "chains" / "spx_2026-08-13.csv.gz", Path(folder) / "spx.csv"
    plain.write_bytes(gzip.decompress(packed.read_bytes()))
    sources = {"SPX chain": plain, "SPX chain, gzipped": packed}
    sources["SSE 50 history, gzipped"] = SHARED / "series" / "sse50_chains_2015_2019.csv.gz"
    for label, path in sources.items():
        times = (seconds(partial(read, path), 2) for read in (hv.read_history, pd.read_csv))
        yield (
            label,
            f"{len(pd.read_csv(path)):,}",
            f"{len(hv.read_history(path)):,}",
            *map(duration, times),
        )


def sse_grid():
    """The SSE 50 chains, interpolated to fixed maturities and strikes, as Gaussian conditioning needs."""
    grid = pd.MultiIndex.from_product(
        [[30.0, 60, 90, 120], np.linspace(-0.06, 0.06, 7)], names=["days", "log_moneyness"]
    ).to_frame(index=False)
    return [
        hv.Quotes(grid.assign(vol=interpolation(day.table.query("days > 5"), grid)), day.date)
        for day in hv.read_history(SHARED / "series" / "sse50_chains_2015_2019.csv.gz")
    ]


def completion(days, share):
    """Trains on the first days, and completes each later one from 9 quotes."""
    split, logs = int(share * len(days)), np.log([day.table["vol"] for day in days])
    model, rng = hv.train(days[:split], progress=False), np.random.default_rng(7)
    ours, gaussian, covered = [], [], []
    for day, truth in zip(days[split:], np.exp(logs[split:]), strict=True):
        shown, hidden = np.split(rng.permutation(len(truth)), [9])
        fit = model.fit(hv.Quotes(day.table.iloc[shown]))
        at = day.table.iloc[hidden, :2].to_numpy().T
        low, high = fit.bands(at=at, n=30)
        ours.append(np.abs(fit.surface.at(*at) - truth[hidden]))
        covered.append((low < truth[hidden]) & (truth[hidden] < high))
        gaussian.append(conditioning_errors(logs[:split], np.log(truth), shown, hidden))
    errors = np.mean(ours), np.mean(gaussian, axis=(0, 2)).min()
    return f"{share:.0%}", *(f"{1e4 * error:.1f}" for error in errors), f"{np.mean(covered):.0%}"


def history():
    spx = hv.read_history(SHARED / "series" / "spx_surfaces_2006_2009.csv")
    for label, days in {"S&P 500": spx, "SSE 50": sse_grid()}.items():
        for share in (0.35, 0.7):
            yield label, *completion(days, share)


def main():
    if not SHARED.is_dir():
        return print(
            "Skipped: the real files, which are not ours to share, are not in ../shared/data\n"
        )
    table(
        (
            "File",
            "Quotes",
            "Heston",
            "SSVI",
            "Latent fit",
            "Refined",
            "Inside bid-ask",
            "Read",
            "Fit",
            "Fit and refine",
        ),
        files(),
    )
    with tempfile.TemporaryDirectory() as folder:
        table(("File", "Rows", "Dates", "To vols", "pandas, to cells"), reading(folder))
    table(
        (
            "History",
            "Days trained on",
            "Ours (bp)",
            "Gaussian conditioning, best nugget (bp)",
            "90% bands cover",
        ),
        history(),
    )
