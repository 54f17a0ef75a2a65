"""What a table's numbers mean: prices or vols, percent or decimal, strikes or strikes × 1000."""

import numpy as np
import pandas as pd

from heston_vae.reading.cells import Units

_STEEP = 0.02  # somewhere in a chain, prices move at least this fast with the strike


def _smile_shapes(table: pd.DataFrame, values: pd.Series) -> tuple[float, float, float]:
    """Over typical smiles: the steepest slope, highest over lowest value, and how call-like they fall."""
    rows = table.assign(value=values, call=table["call"].fillna(-1)).dropna(subset="strike")
    rows = rows[rows["value"] > 0].sort_values("strike")
    smiles = rows.groupby(["date", "days", "call"], dropna=False)
    slopes = (
        (smiles["value"].diff() / smiles["strike"].diff())
        .replace([np.inf, -np.inf], np.nan)
        .dropna()
    )
    if slopes.empty:
        return np.nan, np.nan, np.nan
    falling = np.sign(slopes[slopes != 0]) * np.where(
        rows["call"][slopes[slopes != 0].index] == 0, 1, -1
    )
    ratio = (smiles["value"].max() / smiles["value"].min()).median()
    return float(slopes.abs().quantile(0.9)), float(ratio), float(falling.mean())


def settle_prices(table: pd.DataFrame, units: Units, thousandths: bool) -> pd.DataFrame:
    """Leaves `bid` and `ask` if there are prices, and `vol` with its own bid and ask if not.

    `thousandths` says that the layout is OptionMetrics', whose strikes may still be × 1000.
    """
    if thousandths and "strike" in table:
        level = next((table[name].median() for name in ("spot", "forward") if name in table), None)
        flat = "ask" in table and _smile_shapes(table, table["ask"])[0] < _STEEP / 10
        if table["strike"].median() > 100 * level if level else flat or "ask" not in table:
            table = table.assign(strike=table["strike"] / 1000)
    two_sided = "bid" in table and "ask" in table
    if not two_sided:
        table = table.drop(columns=["bid", "ask"], errors="ignore")
        if "price" in table:
            table = table.assign(bid=table["price"], ask=table["price"])
    if "ask" not in table:
        return table

    steepest, ratio, falling = (np.nan,) * 3
    if "strike" in table:
        steepest, ratio, falling = _smile_shapes(
            table, ((table["bid"] + table["ask"]) / 2).where(table["bid"] > 0)
        )
    typed = table["call"].notna().any()
    if "strike" not in table or (steepest < _STEEP and ratio < 8 and "vol" not in table):
        evidence: str | None = "vol"
    else:
        evidence = "price" if typed or ratio > 5 or "vol" in table else None
    doubt = "the bids and asks could be prices or vols"
    if units.settle("quotes", evidence, doubt) == "vol":
        return table.drop(columns=["bid_vol", "ask_vol"], errors="ignore").rename(
            columns={"bid": "bid_vol", "ask": "ask_vol"}
        )
    if not typed:
        raise ValueError(
            "the table has prices but no option type: pass option_type='call' or 'put'"
        )
    if falling < 0.2:
        raise ValueError(
            "call prices must fall with the strike and put prices rise, and these do not: check "
            "option_type, or pass units={'quotes': 'vol'} if they are vols"
        )
    return table


def settle_vols(table: pd.DataFrame, units: Units) -> pd.DataFrame:
    """Vols as decimals; without a mid, it is halfway between bid and ask."""
    columns = [name for name in ("vol", "bid_vol", "ask_vol") if name in table]
    if "vol" not in table and len(columns) < 2:
        raise ValueError(
            'the table has no prices or vols: name them with columns={"vol": ...}, or "bid" and "ask"'
        )
    values = table[columns[-1]].where(table[columns[-1]] > 0)
    if table["from_matrix"].any() and units.given.get("quotes") != "vol":
        smiles = values.groupby(table["days"])
        if (smiles.max() / smiles.min()).median() > 8 or values.median() > 400:
            raise ValueError(
                "a matrix must hold vols, and this one varies like prices: list prices one option to "
                "a row, or pass units={'quotes': 'vol'}"
            )
    typical = values.median()
    evidence = "percent" if typical >= 4 else None if typical > 2 else "decimal"
    doubt = f"vols around {typical:.3g} could be percent or decimal"
    if not table["marked_percent"].any() and units.settle("vol", evidence, doubt) == "percent":
        table = table.assign(**{name: table[name] / 100 for name in columns}, in_percent=True)
    return table if "vol" in table else table.assign(vol=(table["bid_vol"] + table["ask_vol"]) / 2)


def settle_rates(table: pd.DataFrame) -> pd.DataFrame:
    """Rates are in percent if the vols are, or if they are too large to be a decimal."""
    columns = [name for name in ("rate", "dividend") if name in table]
    largest = table[columns].abs().quantile(0.75).max() if columns else 0
    percent = largest > 0.3 or ("in_percent" in table and largest > 0.1)
    return table.assign(**{name: table[name] / 100 for name in columns}) if percent else table
