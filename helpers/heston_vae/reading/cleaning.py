"""From option rows to out-of-the-money vols, noting why each other row is left out."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS, MAX_LOG_MONEYNESS
from heston_vae.core.implied import implied_vol
from heston_vae.core.quotes import MAX_VOL
from heston_vae.reading import names
from heston_vae.reading.forwards import with_forwards


class KeptRows:
    """The rows still kept, and the date and reason of those dropped."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table.reset_index(drop=True)
        self.dropped: list[pd.DataFrame] = []

    def drop(self, reason: str, rows: Mask | pd.Series) -> None:
        self.dropped.append(self.table.loc[rows, ["date"]].assign(reason=reason))
        self.table = self.table[~rows]
        if self.table.empty:
            raise ValueError(f"no usable quote is left; dropped {self.counts()}")

    def counts(self) -> dict[str, int]:
        return pd.concat(self.dropped)["reason"].value_counts(sort=False).to_dict()


def _log_moneyness(table: pd.DataFrame, kind: str) -> pd.Series:
    values = table[kind]
    if kind == "log_moneyness":
        return values
    if kind == "delta":  # a forward delta without premium adjustment; a put's is negative
        delta = values.where(values.abs() < 1, values / 100)
        total_vol = table["vol"] * np.sqrt(table["days"] / DAYS_PER_YEAR)
        is_put = (delta < 0) | (table["call"] == 0)
        return total_vol * (total_vol / 2 - ndtri(np.where(is_put, 1 - delta.abs(), delta)))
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


def _vols_from_prices(table: pd.DataFrame) -> dict[str, Array]:
    prices = np.array([(table["bid"] + table["ask"]) / 2, table["bid"], table["ask"]])
    terms = table["strike"], table["days"] / DAYS_PER_YEAR, table["forward"]
    vols = implied_vol(prices / table["discount"].to_numpy(), *terms, call=table["call"] == 1)
    columns = dict(zip(("vol", "bid_vol", "ask_vol"), vols, strict=True))
    return columns if (table["ask"] > table["bid"]).any() else {"vol": vols[0]}


def clean(table: pd.DataFrame) -> KeptRows:
    kind = next((name for name in names.STRIKES if name in table), None)
    if kind is None:
        raise ValueError(
            'the table has no strikes that are numbers: name them with columns={"strike": ...}'
        )
    priced, kept = "bid" in table, KeptRows(table)
    unreadable = ~np.isfinite(table[kind]) | ~(table["days"] <= MAX_DAYS)
    unreadable |= (table[kind] <= 0) & (kind in ("strike", "moneyness"))
    unreadable |= (table["call"].isna() & priced) | (
        table["date"].isna() & table["date"].notna().any()
    )
    kept.drop("unreadable", unreadable.to_numpy())
    kept.drop("expired", kept.table["days"] <= 0)

    bid, ask = ("bid", "ask") if priced else ("bid_vol", "ask_vol")
    if bid in table and ask in table:
        kept.drop(
            "zero bid",
            ~(kept.table[bid] > 0) & (priced or kept.table["vol"].isna() | (kept.table[bid] == 0)),
        )
        kept.drop("crossed", kept.table[bid] > kept.table[ask])
        # Of duplicates, the tightest is kept.
        order = np.argsort((kept.table[ask] - kept.table[bid]).to_numpy(), kind="stable")
        kept.table = kept.table.iloc[order]
    kept.drop("no quote", ~(kept.table[ask if priced else "vol"] > 0))
    kept.drop("duplicate", kept.table.duplicated(["date", "days", "morning", kind, "call"]))

    kept.table = with_forwards(kept.table)
    kept.table["log_moneyness"] = _log_moneyness(kept.table, kind)
    kept.drop("no forward", ~(kept.table["log_moneyness"].abs() <= MAX_LOG_MONEYNESS))
    if table["call"].nunique() == 2 and kind != "delta":  # with one type only, it is all there is
        k, call = kept.table["log_moneyness"], kept.table["call"]
        kept.drop("in the money", ((call == 1) & (k < 0)) | ((call == 0) & (k >= 0)))
    if priced:
        vendors = kept.table.drop(columns=["vol", "bid_vol", "ask_vol"], errors="ignore")
        kept.table = vendors.assign(**_vols_from_prices(kept.table))
    vols = kept.table[
        [
            name
            for name in ("vol", "bid_vol", "ask_vol")
            if name in kept.table and (priced or name == "vol")
        ]
    ]
    kept.drop("no implied vol", ~(vols <= MAX_VOL).all(axis=1))
    return kept
