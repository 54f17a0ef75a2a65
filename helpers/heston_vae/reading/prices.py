"""Which columns hold the quotes, and whether those are vols or prices, in which currency."""

from typing import NamedTuple

import numpy as np

from heston_vae.reading import names, parity
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.layouts import Stack
from heston_vae.reading.rows import Rows, first_known, ranks, typical

VOL_RANGE = 8  # highest over lowest in a smile: vols stay under it, and prices mostly do not
_STEEP = 0.02  # somewhere in a chain, prices move at least this fast with the strike
_PARITY_SLOPES = (0.2, 1.5)  # discount factors, with room for noise
_PLAINLY = 0.6  # four slopes in five have the right sign
_STRIKE_DIVISORS = {"cents": 100, "thousandths": 1000}


class Shape(NamedTuple):
    """Of typical smiles."""

    steepest: float  # slope by strike
    range: float  # highest over lowest
    like_prices: float  # 1 if all calls fall with the strike and all puts rise; -1 if the reverse


def _shape(rows: Rows) -> Shape:
    """Rows must be in the order of smile and strike."""
    mids = (rows["bid"] + rows["ask"]) / 2
    is_quoted = (rows["bid"] > 0) & (mids > 0) & (rows["strike"] > 0)
    slopes, ranges = [], []
    for sign, is_side in ((1, rows["call"] == 0), (-1, rows["call"] != 0)):
        own = np.flatnonzero(is_side & is_quoted)
        smiles, values, run = rows.by("smile").where(own), mids[own], np.diff(rows["strike"][own])
        are_neighbours = (np.diff(smiles.codes) == 0) & (run > 0)
        slopes.append(sign * np.diff(values)[are_neighbours] / run[are_neighbours])
        ranges.append(smiles.greatest(values) / smiles.least(values))
    slope = np.concatenate(slopes)
    if not slope.any():
        return Shape(0 if slope.size else np.nan, typical(np.concatenate(ranges)), np.nan)
    steepest, like_prices = np.quantile(np.abs(slope), 0.9), np.sign(slope[slope != 0]).mean()
    return Shape(float(steepest), typical(np.concatenate(ranges)), float(like_prices))


def _check_bids_and_asks(rows: Rows, stack: Stack) -> None:
    named, given = stack.headings, stack.vocabulary.given
    if "bid" not in rows or "ask" not in rows:
        found, missing = ("bid", "ask") if "bid" in rows else ("ask", "bid")
        doubt = f"the table has {found}s in {named[found]!r}, but no column of {missing}s was found"
        raise ask(doubt, f"columns={{{missing!r}: ...}}", f"columns={ {found: None} }")
    with_bids = np.sum(rows["bid"] > 0)
    others = [role for role in ("price", "vol") if np.sum(rows[role] > 0) > 10 * with_bids]
    if others and not given("vol") and not given("bid"):
        doubt = f"{rows.size - with_bids:,} of {rows.size:,} rows have a zero bid, or none"
        roles = [others[0], "bid"] if with_bids else others[:1]
        raise ask(doubt, *(f"columns={ {role: named[role]} }" for role in roles))
    if np.sum(rows["bid"] > rows["ask"]) > np.sum(rows["bid"] <= rows["ask"]):
        swapped = {"bid": named["ask"], "ask": named["bid"]}
        raise ask("most bids are above their asks", f"columns={swapped}")


def _check_not_volume(rows: Rows, stack: Stack) -> None:
    """A column called just "Vol" that holds whole numbers."""
    name, vols = stack.headings.get("vol", ""), rows["vol"][np.isfinite(rows["vol"])]
    is_bare = names.simplified(name) in ("vol", "callvol", "putvol", "cvol", "pvol")
    if not is_bare or stack.vocabulary.given("vol") or (vols % 1).any() or rows["vol%"].all():
        return
    if "bid" in rows:
        rows.discard("vol")
    elif vols.max() > min(300, VOL_RANGE * vols.min()):
        doubt = f"the column {name!r} looks like a volume, and no other holds prices or vols"
        raise ask(doubt, "columns={'vol': ...}", "columns={'price': ...}")


def choose_quotes(rows: Rows, stack: Stack, reading: Reading) -> None:
    """Leaves `bid` and `ask`, which are both the price if that is all there is."""
    given = stack.vocabulary.given
    if given("price") and not (given("bid") or given("ask")):
        rows.discard("bid", "ask")
    elif "price" in rows and "vol" in rows and "bid" not in rows:
        dates = rows.but(date=ranks(rows["day"])).by("date")
        if not (dates.greatest(rows["price"]) > dates.least(rows["price"])).any():
            rows.setdefault("spot", rows.pop("price"))  # one price for all is the underlying's
    if "bid" in rows or "ask" in rows:
        _check_bids_and_asks(rows, stack)
    elif "price" in rows:
        rows.update(
            {f"{side}{mark}": rows[f"price{mark}"] for side in ("bid", "ask") for mark in ("", "%")}
        )
        reading.note(
            f"No bids and asks are in use, so each quote is its {stack.headings['price']!r}."
        )
    elif "vol" not in rows and not ("bid_vol" in rows and "ask_vol" in rows):
        doubt = "the table has no prices or vols that are numbers"
        raise ask(doubt, "columns={'vol': ...}", "columns={'bid': ..., 'ask': ...}")
    if "vol" in rows:
        _check_not_volume(rows, stack)
    rows.discard("price", "price%")


def name_sides(rows: Rows, reading: Reading) -> None:
    """Of two kinds of row that no word identifies, calls are those whose prices fall with the strike."""
    if "unnamed_side" not in rows:
        return
    sides = rows.pop("unnamed_side")
    trial = rows.but(call=sides)
    trial.keep(np.argsort(ranks(trial["smile"], trial["strike"])))
    like_prices = _shape(trial).like_prices
    if abs(like_prices) > _PLAINLY:
        rows["call"] = sides if like_prices > 0 else 1 - sides
        reading.note("Calls are told from puts by their prices, which fall with the strike.")
    elif "bid" not in rows:
        rows["call"] = sides  # this only picks the half that is out of the money
        reading.note("Of two sets of vols, the first is taken for the calls'.")


def _as_vols(rows: Rows, reading: Reading) -> None:
    if "strike" not in rows and "vol" in rows and not reading.said("quotes"):
        rows.discard("bid", "ask")
        return
    is_one_quote = np.array_equal(rows["bid"], rows["ask"], equal_nan=True)
    for old, new in (
        {"bid": "vol"} if is_one_quote else {"bid": "bid_vol", "ask": "ask_vol"}
    ).items():
        rows[new], rows[f"{new}%"] = rows[old], rows[f"{old}%"]
    rows.discard("bid", "ask")
    reading.note("The quotes are vols: they do not change with the strike as prices do.")


def _check_prices(rows: Rows, shape: Shape, types: set[float]) -> None:
    if "strike" not in rows:
        raise ask("prices need strikes, and the table has none", "columns={'strike': ...}")
    if not types:
        doubt = "the table has prices but no option type"
        raise ask(doubt, "option_type='call'", "option_type='put'", "columns={'type': ...}")
    if shape.like_prices < 0.2:
        doubt = "call prices must fall with the strike and put prices rise, and these do not"
        other = (
            f"option_type={'put' if 1 in types else 'call'!r}"
            if len(types) == 1
            else "columns={'type': ...}"
        )
        raise ask(
            f"{doubt}, so check option_type", other, "units={'quotes': 'vol'} if they are vols"
        )


def _divide_strikes(rows: Rows, divisor: float, reading: Reading) -> None:
    rows["strike"] = rows["strike"] / divisor
    reading.note(f"Strikes were divided by {divisor:,}, to be in the currency of the prices.")


def _unit_shown(
    rows: Rows, shape: Shape, types: set[float], slope: float, level: float
) -> str | None:
    """`slope` is that of call - put by strike, or the steepest; `level` is about the forward."""
    has_own_vols = any(name in rows for name in names.VOLS)
    is_flat = shape.steepest < _STEEP and shape.range < VOL_RANGE and not has_own_vols
    if "strike" not in rows or (is_flat and not (len(types) == 2 and shape.like_prices > _PLAINLY)):
        return "vol"
    if (
        level > 3
        and 0.05 < slope * level < 1.5
        and not (rows["bid"][rows["call"] == 1] > 1.1).any()
    ):
        return "coin"
    if len(types) == 2 and 50 < slope < 150:
        return "cents"
    return "price" if types or has_own_vols or shape.range > 5 else None


def settle_quotes(rows: Rows, stack: Stack, reading: Reading) -> str:
    """Returns "vol", "price" or "coin". Prices and strikes end in one currency, unless in coin."""
    level = reading.spot or typical(
        first_known(rows["spot"], rows["underlying_price"], rows["forward"])
    )
    said = reading.said("strike")
    if "strike" in rows and said in _STRIKE_DIVISORS:
        _divide_strikes(rows, _STRIKE_DIVISORS[said], reading)
    elif not said and 300 < typical(rows["strike"]) / level < 3000:
        _divide_strikes(rows, 1000, reading)
    if "bid" not in rows:
        return "vol"

    shape, types = _shape(rows), {side for side in (0.0, 1.0) if (rows["call"] == side).any()}
    by_parity, at_the_money = parity.rough_slope(rows)
    slope = shape.steepest if np.isnan(by_parity) else by_parity
    level = next((x for x in (at_the_money, level) if x > 0), None) or typical(rows["strike"])
    evidence = _unit_shown(rows, shape, types, slope, level)
    unit = reading.settle(
        "quotes", evidence, "the quotes could be prices or vols", ("price", "vol")
    )
    if unit == "vol":
        _as_vols(rows, reading)
        return unit
    _check_prices(rows, shape, types)
    if unit == "cents":
        rows["bid"], rows["ask"] = rows["bid"] / 100, rows["ask"] / 100
        reading.note("Prices are in cents, or for 100 units, and were divided by 100.")
        return "price"
    if unit == "coin" or said or reading.said("quotes"):
        return unit

    is_option_metrics = names.simplified(stack.headings.get("type")) == "cpflag"
    if 0.5 < 1000 * by_parity < 1.5 or (is_option_metrics and slope < _STEEP / 10):
        _divide_strikes(rows, 1000, reading)
    elif slope > 10 or by_parity < _PARITY_SLOPES[0] or by_parity > _PARITY_SLOPES[1]:
        doubt = (
            f"prices and strikes are not in one currency: prices change by {slope:.3g} for each unit "
            "of strike, and should by about 1"
        )
        in_cents = {"quotes" if slope > 1 else "strike": "cents"}
        raise ask(
            doubt, f"units={in_cents}", "units={'quotes': 'coin'}", "units={'quotes': 'price'}"
        )
    return unit
