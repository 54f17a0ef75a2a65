"""The article's VAE and the shipped Heston model: time and accuracy."""

import numpy as np
from scipy import stats

import heston_vae as hv
from heston_vae.latent.axes import shape_features
from heston_vae.latent.baseline import adam_search
from timing import ROOT, duration, once, one_core, seconds, table

GRID, BOX = hv.Grid.article(), hv.Box.article()


def fresh(n):
    low, high = np.array(list(BOX.ranges.values())).T
    return hv.Heston(*np.random.default_rng(7).uniform(low, high, (n, 5)).T)


def rms_bp(errors):
    return f"{1e4 * np.sqrt(np.mean(np.square(errors))):.2f} bp"


def article():
    surfaces = hv.Study("full", ROOT / "outputs").article_surfaces()
    for seed in (1, 0):
        took, model = once(
            lambda seed=seed: hv.train(surfaces, seed, architecture="article", progress=False)
        )
        found = model.objective(surfaces)
        yield (
            f"Article's VAE, seed {seed}: training; MSE; loss",
            f"{duration(took)}; {found['mse']:.1e}; {found['loss']:.2f}",
        )
    yield "Points in its mask", f"{surfaces.mask.sum():,}"

    targets, ours, adams, ratios = (
        hv.monte_carlo_surface(fresh(5), GRID, seed=1, steps_per_day=1, progress=False),
        [],
        [],
        [],
    )
    with one_core():
        for target in targets:
            took, (_, errors) = once(lambda target=target: adam_search(model, target))
            misses = (model.fit(target).vols ** 2 - target.vols**2) * GRID.days[:, None]
            adams.append(took)
            ours.append(seconds(lambda target=target: model.fit(target), 0.2))
            ratios.append(np.nanmean(misses**2) / errors.min())
    yield (
        "Its latent fit, mean of 5; 50,000 Adam steps",
        f"{duration(np.mean(ours))}; {duration(np.mean(adams))} ({sum(adams) / sum(ours):,.0f}×)",
    )
    yield "That fit's MSE over Adam's", ", ".join(f"{ratio:.3f}" for ratio in ratios)


def heston():
    model, sets, rng = hv.load_model("heston"), fresh(1000), np.random.default_rng(7)
    truth = hv.fourier_surface(sets, GRID)
    fit = model.fit(truth)
    yield (
        "Heston model, 1,000 fresh surfaces: RMSE; worst point",
        f"{rms_bp(fit.rmse)}; {1e4 * np.abs(fit.vols - truth.vols).max():.1f} bp",
    )
    yield "The encoder alone", rms_bp(model.decode(model.encode(truth)).vols - truth.vols)

    def scattered(params, n):
        days = np.exp(rng.uniform(np.log(6), np.log(364), n))
        k = rng.uniform(-3, 3, n) * np.sqrt(0.05 * days / 365)
        terms = {"strike": np.exp(k), "years": days / 365, "call": k > 0}
        return days, k, hv.implied_vol(hv.price(params, **terms), **terms)

    days, k, vols = scattered(sets, 200)
    yield "Between nodes, within 3 standard deviations", rms_bp(fit.surface.at(days, k) - vols)
    yield (
        "Samples within 5 bp of a Heston surface",
        f"{np.mean(hv.calibrate(model.sample(2000)).rmse < 5e-4):.1%}",
    )
    features = (
        shape_features(s)
        for s in (model.sample(10_000), hv.fourier_surface(BOX.sample(4096, 7), GRID))
    )
    yield (
        "KS distance of level, skew, curvature, term slope",
        ", ".join(f"{d:.3f}" for d in stats.ks_2samp(*features).statistic),
    )
    yield (
        "Each axis's correlation with its name",
        ", ".join(f"{axis['correlation']:.2f}" for axis in model.axes),
    )

    def coverage(count):
        for params, exact in zip(sets[:200], truth.vols, strict=False):
            days, k, vols = scattered(params, count)
            quotes = hv.Quotes(
                {"days": days, "log_moneyness": k, "vol": vols + rng.normal(0, 0.002, count)}
            )
            low, high = model.fit(quotes, noise=0.002).bands(n=50)
            yield np.mean((low < exact) & (exact < high))

    yield (
        "90% bands' coverage from 5, 9, 40 quotes with 20 bp of noise",
        ", ".join(f"{np.mean([*coverage(n)]):.0%}" for n in (5, 9, 40)),
    )
    yield (
        "Decoding 10,000; fitting 1,000",
        f"{duration(seconds(lambda: model.sample(10_000)))}; {duration(seconds(lambda: model.fit(truth)))}",
    )


def main():
    table(("Measure", "Result"), (row for part in (article, heston) for row in part()))
