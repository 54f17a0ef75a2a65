"""Forwards and discount factors: from put-call parity, call - put = discount × (forward - strike)."""

import numpy as np
import pandas as pd

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR

_RATE_SPREAD = 0.003  # how far one expiry's rate is expected to lie from its neighbours'
_NEAREST_PAIRS = 60


def _weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)])


def _slope(strike: Array, gap: Array, width: Array) -> tuple[float, float]:
    """The discount factor and its standard error. Stale pairs lose their say."""
    if len(strike) < 3:
        return 1.0, np.inf
    with np.errstate(invalid="ignore"):
        slope = np.median(np.nanmedian((gap - gap[:, None]) / (strike - strike[:, None]), axis=1))
    terms = np.column_stack([np.ones(len(strike)), strike - strike.mean()]) / width[:, None]
    line = np.array([np.median(gap - slope * (strike - strike.mean())), slope])
    for _ in range(3):
        misses = gap / width - terms @ line
        scale = 1.5 * np.median(np.abs(misses)) + 1e-9
        trusted = terms.T / (1 + (misses / (2 * scale)) ** 2) ** 2
        covariance = np.linalg.pinv(trusted @ terms)
        line += covariance @ trusted @ misses
    error = scale * np.sqrt(covariance[1, 1])
    return (-line[1], error) if 0.05 < -line[1] < 1.5 else (1.0, np.inf)


def parity(table: pd.DataFrame) -> pd.DataFrame:
    """`forward` and `discount` by days, for one date's priced options; only where there are pairs.

    A short expiry says little about its rate, so each is drawn towards those of the others.
    """
    quotes = table.assign(mid=(table["bid"] + table["ask"]) / 2, width=table["ask"] - table["bid"])
    calls, puts = (quotes[quotes["call"] == side].set_index(["days", "strike"]) for side in (1, 0))
    pairs = pd.DataFrame(
        {"gap": calls["mid"] - puts["mid"], "width": calls["width"] + puts["width"]}
    )
    pairs = (
        pairs.dropna()
        .sort_values("gap", key=np.abs)
        .groupby("days")
        .head(_NEAREST_PAIRS)
        .reset_index()
    )
    pairs["width"] += 1e-5 * pairs["strike"]
    smiles = {
        days: rows[["strike", "gap", "width"]].to_numpy().T for days, rows in pairs.groupby("days")
    }
    if not smiles:
        return pd.DataFrame({"forward": [], "discount": []})

    days = np.array(list(smiles), float)
    years = days / DAYS_PER_YEAR
    discounts, errors = np.array([_slope(*smile) for smile in smiles.values()]).T
    rates, precision = -np.log(discounts) / years, (years * discounts / errors) ** 2
    distance = np.log(days / days[:, None])
    say = precision / (1 + precision * _RATE_SPREAD**2) / (1 + distance**2) ** 2
    usual = np.array([_weighted_median(rates, weights) for weights in say])
    if not precision.any() and "discount" in table:
        usual = (
            -np.log(table.groupby("days")["discount"].first()[days].fillna(1).to_numpy()) / years
        )
    trust = precision / (precision + _RATE_SPREAD**-2)
    discounts = np.exp(-(trust * rates + (1 - trust) * usual) * years)
    forwards = [
        _weighted_median(strike + gap / discount, 1 / width**2 / (1 + np.arange(len(gap)) / 10))
        for (strike, gap, width), discount in zip(smiles.values(), discounts, strict=True)
    ]
    found = pd.DataFrame({"forward": forwards, "discount": discounts}, days)
    return found[found["forward"] > 0]


def _filled(rows: pd.DataFrame) -> pd.DataFrame:
    """One date's rows, with parity's forwards; an expiry without pairs takes its neighbours'."""
    found, days = parity(rows), rows["days"]
    if found.empty:
        return rows
    own = days.isin(found.index)
    reachable = own | (rows["forward"].isna() & days.between(found.index[0], found.index[-1]))
    curves = {name: np.exp(np.interp(days, found.index, np.log(found[name]))) for name in found}
    spot = found["forward"].iloc[0] * found["discount"].iloc[0]
    spots = rows.get("spot", pd.Series(np.nan, rows.index)).fillna(spot)
    return rows.assign(
        spot=spots, **{name: rows[name].mask(reachable, curve) for name, curve in curves.items()}
    )


def with_forwards(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `forward` (NaN if nothing gives one) and `discount`.

    Parity comes first, then a stated forward, then the spot grown at the rate less the dividend
    yield, which are zero unless stated.
    """
    known = table.reindex(columns=["spot", "forward", "discount", "rate", "dividend"]).astype(float)
    years = table["days"] / DAYS_PER_YEAR
    discount = known["discount"].fillna(np.exp(-known["rate"].fillna(0) * years))
    carried = known["spot"] * np.exp(-known["dividend"].fillna(0) * years) / discount
    table = table.assign(forward=known["forward"].where(known["forward"] > 0), discount=discount)
    if "bid" in table and table["call"].nunique() == 2:
        table = pd.concat([_filled(rows) for _, rows in table.groupby("date", dropna=False)])
    return table.assign(forward=table["forward"].fillna(carried))
