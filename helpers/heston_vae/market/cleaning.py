"""From option rows to out-of-the-money vols, noting why each other row is left out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS, MAX_LOG_MONEYNESS
from heston_vae.core.implied import implied_vol
from heston_vae.core.quotes import MAX_VOL
from heston_vae.market import names
from heston_vae.market.forwards import with_forwards


class Sieve:
    """The rows still kept, and the date and reason of those dropped."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table.reset_index(drop=True)
        self.dropped: list[pd.DataFrame] = []

    def drop(self, reason: str, rows: Any) -> None:
        self.dropped.append(self.table.loc[rows, ["date"]].assign(reason=reason))
        self.table = self.table[~rows]
        if self.table.empty:
            raise ValueError(f"no usable quote is left; dropped {self.counts()}")

    def counts(self) -> dict[str, int]:
        return pd.concat(self.dropped)["reason"].value_counts(sort=False).to_dict()


def _log_moneyness(table: pd.DataFrame, kind: str) -> Any:
    values = table[kind]
    if kind == "log_moneyness":
        return values
    if kind == "delta":  # a forward delta without premium adjustment; a put's is negative
        delta = values.where(values.abs() < 1, values / 100)
        spread = table["vol"] * np.sqrt(table["days"] / DAYS_PER_YEAR)
        is_put = (delta < 0) | (table["call"] == 0)
        return spread * (spread / 2 - ndtri(np.where(is_put, 1 - delta.abs(), delta)))
    if kind == "strike":
        if table["forward"].isna().all():
            raise ValueError(
                "the table has strikes but nothing that gives a forward: pass spot= or forward="
            )
        return np.log(values / table["forward"])

    # Moneyness is strike over spot, so a forward matters only through its ratio to the spot.
    growth = (table["forward"] / table["spot"]) if "spot" in table else np.nan
    drift = (
        table.reindex(columns=["dividend"])["dividend"].fillna(0) * table["days"] / DAYS_PER_YEAR
    )
    growth = pd.Series(growth, table.index).fillna(np.exp(-drift) / table["discount"])
    return np.log(values / (100 if values.median() > 5 else 1) / growth)


def _vols_from_prices(table: pd.DataFrame) -> dict[str, Any]:
    prices = np.array([(table["bid"] + table["ask"]) / 2, table["bid"], table["ask"]])
    terms = table["strike"], table["days"] / DAYS_PER_YEAR, table["forward"]
    vols = implied_vol(prices / table["discount"].to_numpy(), *terms, call=table["call"] == 1)
    columns = dict(zip(("vol", "bid_vol", "ask_vol"), vols, strict=True))
    return columns if (table["ask"] > table["bid"]).any() else {"vol": vols[0]}


def clean(table: pd.DataFrame) -> Sieve:
    kind = next((name for name in names.STRIKES if name in table), None)
    if kind is None:
        raise ValueError(
            'the table has no strikes that are numbers: name them with columns={"strike": ...}'
        )
    priced, sieve = "bid" in table, Sieve(table)
    unreadable = ~np.isfinite(table[kind]) | ~(table["days"] <= MAX_DAYS)
    unreadable |= (table[kind] <= 0) & (kind in ("strike", "moneyness"))
    unreadable |= (table["call"].isna() & priced) | (
        table["date"].isna() & table["date"].notna().any()
    )
    sieve.drop("unreadable", unreadable.to_numpy())
    sieve.drop("expired", sieve.table["days"] <= 0)

    bid, ask = ("bid", "ask") if priced else ("bid_vol", "ask_vol")
    if bid in table and ask in table:
        sieve.drop(
            "zero bid",
            ~(sieve.table[bid] > 0)
            & (priced or sieve.table["vol"].isna() | (sieve.table[bid] == 0)),
        )
        sieve.drop("crossed", sieve.table[bid] > sieve.table[ask])
        # Of duplicates, the tightest is kept.
        order = np.argsort((sieve.table[ask] - sieve.table[bid]).to_numpy(), kind="stable")
        sieve.table = sieve.table.iloc[order]
    sieve.drop("no quote", ~(sieve.table[ask if priced else "vol"] > 0))
    sieve.drop("duplicate", sieve.table.duplicated(["date", "days", "morning", kind, "call"]))

    sieve.table = with_forwards(sieve.table)
    sieve.table["log_moneyness"] = _log_moneyness(sieve.table, kind)
    sieve.drop("no forward", ~(sieve.table["log_moneyness"].abs() <= MAX_LOG_MONEYNESS))
    if table["call"].nunique() == 2 and kind != "delta":  # with one type only, it is all there is
        k, call = sieve.table["log_moneyness"], sieve.table["call"]
        sieve.drop("in the money", ((call == 1) & (k < 0)) | ((call == 0) & (k >= 0)))
    if priced:
        vendors = sieve.table.drop(columns=["vol", "bid_vol", "ask_vol"], errors="ignore")
        sieve.table = vendors.assign(**_vols_from_prices(sieve.table))
    vols = sieve.table[
        [
            name
            for name in ("vol", "bid_vol", "ask_vol")
            if name in sieve.table and (priced or name == "vol")
        ]
    ]
    sieve.drop("no implied vol", ~(vols <= MAX_VOL).all(axis=1))
    return sieve
