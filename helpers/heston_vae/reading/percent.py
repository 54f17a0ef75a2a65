"""Whether vols and rates are in percent or decimals."""

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading import labels, markets, names
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.layouts import Stack
from heston_vae.reading.markets import Market
from heston_vae.reading.prices import VOL_RANGE
from heston_vae.reading.rows import Rows, typical

_SURELY_DECIMAL = {"vol": 2.0, "rate": 0.12}  # a typical size up to this
_SURELY_PERCENT = {"vol": 4.0, "rate": 0.6}  # and from this
_MAX_PERCENT, _MAX_FX_VOL = 400, 0.5
_TERM_RANGE = 3.0  # the last expiry's vols over the first's


def _size_shows(key: str, size: float) -> str | None:
    return (
        "decimal"
        if size <= _SURELY_DECIMAL[key]
        else "percent"
        if size >= _SURELY_PERCENT[key]
        else None
    )


def _divide(
    rows: Rows, name: str, key: str, evidence: str | None, size: float, reading: Reading
) -> bool:
    """Makes a column decimal, and returns whether it was in percent.

    A cell without a percent sign, among cells with one, is read in the way that is nearer to them.
    """
    values, is_marked = np.abs(rows[name]), rows[f"{name}%"] == 1
    if is_marked.any() and not reading.said(key):
        is_small_anyway = rows["kind"] >= labels.RISK_REVERSAL
        in_percent = is_marked | is_small_anyway | (values > typical(values[is_marked]) / 10)
    else:
        doubt = f"{key}s around {size:.3g} could be percent or decimal"
        in_percent = is_marked | (reading.settle(key, evidence, doubt) == "percent")
    rows[name] = rows[name] / np.where(in_percent, 100, 1)
    return bool(in_percent.any())


def _check_like_vols(rows: Rows, values: Array, stack: Stack) -> None:
    """Prices and total variances vary far more by strike or by maturity."""
    smiles = rows.by("smile")
    levels = smiles.median(values)[smiles.codes]
    first = np.diff(rows["snapshot"], prepend=-1) != 0
    growth = typical(levels[np.roll(first, -1)] / levels[first]) if stack.has_matrix else 1
    is_titled = stack.mentions("(call|put|option) (price|premium)|variance") and not stack.mentions(
        r"vol|\biv"
    )
    by_strike = typical(smiles.greatest(values) / smiles.least(values))
    if by_strike > VOL_RANGE or growth > _TERM_RANGE or typical(values) > _MAX_PERCENT or is_titled:
        doubt = (
            "this table must hold vols, and looks like prices: list prices by strike, one to a row"
        )
        raise ask(f"{doubt}. If they are vols", "units={'quotes': 'vol'}")


def settle_vols(rows: Rows, stack: Stack, market: Market, reading: Reading) -> bool:
    """Makes vols decimal, and returns whether they were in percent."""
    columns = [name for name in names.VOLS if name in rows]
    main = "vol" if "vol" in rows else columns[-1]
    is_outright = ~(rows["kind"] >= labels.RISK_REVERSAL) & (rows["field"] != labels.SPREAD)
    values = np.where(is_outright & (rows[main] > 0), rows[main], np.nan)
    if (stack.has_matrix or "strike" not in rows) and reading.said("quotes") != "vol":
        _check_like_vols(rows, values, stack)
    by_part = rows.by("part").median(values)
    if np.nanmax(by_part, initial=0) > 30 * np.nanmin(by_part, initial=np.inf):
        raise ValueError(
            "the vols must be all in percent or all decimals, and differ by sheet or file"
        )

    size = typical(values)
    if size < 1 and (rows[f"{main}%"] == 1)[np.isfinite(values)].all():
        # A spreadsheet's 25% is saved as 0.25, whatever the header says.
        doubt = f"vols around {size:.3g} are marked as percent, but look like decimals"
        if reading.settle("vol", None, doubt) == "decimal":
            rows.discard(*(f"{name}%" for name in columns))
    evidence = "decimal" if np.isnan(size) else _size_shows("vol", size)
    if evidence == "decimal" and size > _MAX_FX_VOL and markets.is_pair(market.underlying):
        evidence = None  # a pegged currency's 1.1%
    divided = {name: _divide(rows, name, "vol", evidence, size, reading) for name in columns}
    in_percent = divided[main]
    reading.note(f"The file's vols are {'in percent' if in_percent else 'decimals'}.")
    return in_percent


def settle_rates(rows: Rows, vols_in_percent: bool, is_needed: bool, reading: Reading) -> None:
    """Rates that leave a doubt are ignored if put-call parity gives them anyway."""
    columns = [name for name in ("rate", "dividend") if np.isfinite(rows[name]).any()]
    sizes = [np.nanquantile(np.abs(rows[name]), 0.75, method="higher") for name in columns]
    size = max(sizes, default=0)  # a rate and a yield share their unit
    evidence = _size_shows("rate", size) or ("percent" if vols_in_percent else None)
    for name in columns:
        is_doubtful = not (evidence or reading.said("rate") or (rows[f"{name}%"] == 1).any())
        if getattr(reading, name) is not None or (is_doubtful and not is_needed):
            rows.discard(name)
        else:
            in_percent = _divide(rows, name, "rate", evidence, size, reading)
            reading.note(f"The file's {name} is {'in percent' if in_percent else 'a decimal'}.")
