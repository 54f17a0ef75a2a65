"""Every public function: first call in a new process, then warm at its usual size and ten times that."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import heston_vae as hv
from timing import duration, once, seconds, table

GRID, BOX = hv.Grid.article(), hv.Box.article()
PARAMS = hv.Heston(0.05, 0.7, 0.02, 0.37, -0.62)


def sets(n):
    return PARAMS if n == 1 else hv.Heston(0.05, np.linspace(0.2, 0.8, n), 0.02, 0.37, -0.62)


def chain_file(folder, quotes):
    hv.example_chain(round(quotes / 9)).to_csv(folder / "chain.csv", index=False)
    return folder / "chain.csv"


def history_file(folder, days):
    import pandas as pd

    table = hv.fourier_surface(
        sets(days), hv.Grid([30, 91, 365], np.linspace(-0.2, 0.2, 14))
    ).to_frame()
    table["date"] = pd.Timestamp("1990-01-01") + pd.to_timedelta(table.pop("surface"), "D")
    table.assign(close=100.0)[["date", "close"]].to_csv(folder / "closes.csv", index=False)
    table.to_csv(folder / "history.csv", index=False)
    return folder / "history.csv"


def call(name, /, *arguments, **options):
    """Looks the name up inside the call, so that a first call pays for its imports."""
    return lambda: getattr(hv, name)(*arguments, **options)


def method(owner, name, *arguments):
    return lambda: getattr(owner, name)(*arguments)


def market_fit(folder, quotes=500):
    return hv.load_model("market").fit(hv.read_quotes(chain_file(folder, quotes)))


def fit_then(name, folder, count):
    """A fit keeps what these compute, so each call makes a new one."""
    model, quotes = hv.load_model("market"), hv.read_quotes(chain_file(folder, count))
    return lambda: getattr(model.fit(quotes), name)()


def surfaces(n):
    return hv.fourier_surface(sets(n), GRID)


def saved(folder, n):
    surfaces(n).save(folder / "data")
    return folder / "data"


def returns(n):
    rng = np.random.default_rng(7)
    return np.exp(np.sin(np.arange(n) / 40) + 0.3 * np.sin(np.arange(n) / 7)) * rng.standard_t(8, n)


# Label: (usual size, a function of the size and a scratch folder that prepares the call).
JOBS = {
    "`price`, options": (
        100,
        lambda n, _: call(
            "price", PARAMS, np.linspace(0.7, 1.3, n), np.resize([0.1, 0.5, 1, 2], n)
        ),
    ),
    "`implied_vol`, options": (
        10_000,
        lambda n, _: call("implied_vol", np.linspace(0.01, 0.3, n), 1.05, 0.7),
    ),
    "`implied_vol`, American puts": (
        1000,
        lambda n, _: call(
            "implied_vol",
            np.linspace(0.02, 0.3, n),
            1.0,
            0.7,
            1,
            0.05,
            call=False,
            exercise="american",
        ),
    ),
    "`fourier_surface`, sets": (1, lambda n, _: call("fourier_surface", sets(n), GRID)),
    "`monte_carlo_surface`, paths": (
        2**20,
        lambda n, _: call("monte_carlo_surface", PARAMS, GRID, n, progress=False),
    ),
    "`sample_paths`, paths": (1000, lambda n, _: call("sample_paths", PARAMS, 364, n)),
    "`calibrate`, surfaces": (1, lambda n, _: call("calibrate", surfaces(n))),
    "`check_arbitrage`, surfaces": (1, lambda n, _: call("check_arbitrage", surfaces(n))),
    "`Box.sample`, sets": (1000, lambda n, _: method(BOX, "sample", n)),
    "`Surface.save`, surfaces": (100, lambda n, f: method(surfaces(n), "save", f / "data")),
    "`load_surface`, surfaces": (100, lambda n, f: call("load_surface", saved(f, n))),
    "`load_model`": (None, lambda *_: call("load_model", "market")),
    "`model.encode`, surfaces": (1, lambda n, _: method(hv.load_model(), "encode", surfaces(n))),
    "`model.decode`, codes": (1, lambda n, _: method(hv.load_model(), "decode", np.ones((n, 4)))),
    "`model.fit`, surfaces": (1, lambda n, _: method(hv.load_model(), "fit", surfaces(n))),
    "`surface.at`, points": (
        1000,
        lambda n, _: method(hv.load_model().sample(1), "at", 45.5, np.linspace(-0.3, 0.3, n)),
    ),
    "`surface.local_vol`, points": (
        1000,
        lambda n, _: method(
            hv.load_model().sample(1), "local_vol", 45.5, np.linspace(-0.3, 0.3, n)
        ),
    ),
    "`train` for 500 steps, surfaces": (
        100,
        lambda n, _: call(
            "train", hv.fourier_surface(BOX.sample(n), GRID), steps=500, progress=False
        ),
    ),
    "`read_quotes`, quotes kept": (5000, lambda n, f: call("read_quotes", chain_file(f, n))),
    "`read_history`, days": (250, lambda n, f: call("read_history", history_file(f, n))),
    "`read_closes`, days": (
        500,
        lambda n, f: call("read_closes", history_file(f, n).with_name("closes.csv")),
    ),
    "`market.fit`, quotes": (
        5000,
        lambda n, f: method(hv.load_model("market"), "fit", hv.read_quotes(chain_file(f, n))),
    ),
    "`market.fit` and `refine`, quotes": (5000, lambda n, f: fit_then("refine", f, n)),
    "`market.fit` and `bands`, quotes": (5000, lambda n, f: fit_then("bands", f, n)),
    "`fit.sample`, draws": (10, lambda n, f: method(market_fit(f), "sample", n)),
    "`fit.price`, options": (
        100,
        lambda n, f: method(market_fit(f), "price", np.linspace(4000, 6000, n), "2026-09-18"),
    ),
    "`to_quantlib`, quotes": (500, lambda n, f: call("to_quantlib", market_fit(f, n))),
    "`plot_fit`, quotes": (500, lambda n, f: call("plot_fit", market_fit(f, n))),
    "`plot_surface`": (None, lambda *_: call("plot_surface", surfaces(1))),
    "`explore`": (None, lambda *_: call("explore", hv.load_model())),
    "`random_walk`, steps": (500, lambda n, _: call("random_walk", 4, n)),
    "`export_gif`, frames": (
        50,
        lambda n, f: call("export_gif", hv.load_model(), hv.random_walk(4, n), f / "walk.gif"),
    ),
    "`fit_stochastic_volatility`, returns": (
        500,
        lambda n, _: call("fit_stochastic_volatility", returns(n), progress=False),
    ),
}


def measure(label):
    size, prepare = JOBS[label]
    with tempfile.TemporaryDirectory() as name:
        job = prepare(size, Path(name))
        times = [once(job)[0], seconds(job, 0.2)]
        if size:
            job = prepare(10 * size, Path(name))
            times.append(took if (took := once(job)[0]) > 1 else seconds(job, 0.2))
    return [label, f"{size:,}" if size else "", *map(duration, times), *([] if size else [""])]


def main():
    def fresh(*arguments):
        return subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, check=True
        ).stdout.strip()

    for label in (
        "`calibrate`, surfaces",
        "`market.fit` and `refine`, quotes",
        "`implied_vol`, American puts",
    ):
        fresh(__file__, label)  # fills the cache of compiled kernels, as any earlier run would
    table(
        ("Function, and unit of size", "Size", "First call", "Warm", "Warm, 10× the size"),
        (fresh(__file__, label).split(";") for label in JOBS),
    )
    surface = f"import heston_vae as hv; hv.fourier_surface(hv.{PARAMS}, hv.Grid.article())"
    start, first = (
        duration(once(lambda code=code: fresh("-c", code))[0])
        for code in ("import heston_vae", surface)
    )
    print(
        f"A new process takes {start} to import the package, and {first} to get its first exact surface.\n"
    )


if __name__ == "__main__":
    print(";".join(measure(sys.argv[1])))
