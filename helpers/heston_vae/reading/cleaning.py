"""From option rows to out-of-the-money vols, noting why each other row is left out."""

from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS, MAX_LOG_MONEYNESS
from heston_vae.core.quotes import MAX_VOL
from heston_vae.pricing.implied import implied_vol
from heston_vae.reading import (
    carry,
    crosschecks,
    deltas,
    early_exercise,
    labels,
    moneyness,
    names,
    other_contracts,
    percent,
)
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.layouts import Stack
from heston_vae.reading.markets import Market
from heston_vae.reading.rows import Rows, first_known, ranks
from heston_vae.reading.stated import Stated


def drop_unreadable(rows: Rows, reading: Reading) -> None:
    """Also numbers the snapshots and smiles."""
    rows["snapshot"] = ranks(rows["day"], rows["hour"], rows["surface"])
    place, is_offset = rows[rows.axis], reading.said("strike") == "offset"
    if rows.axis == "moneyness" and not is_offset and np.sum(place < 0) > rows.size / 10:
        doubt = (
            "some moneyness is negative, so it could be log(strike / forward) or strike / spot - 1"
        )
        raise ask(doubt, "units={'strike': 'log_moneyness'}", "units={'strike': 'offset'}")
    is_signed = is_offset or rows.axis in ("log_moneyness", "delta")
    is_placed = (np.isfinite(place) if is_signed else place > 0) | (rows["kind"] == labels.ATM)
    is_undated = np.isnan(rows["day"]) & np.isfinite(rows["day"]).any()
    rows.drop("unreadable", ~is_placed | is_undated | ~(rows["days"] <= MAX_DAYS))
    rows.drop("adjusted contract", rows["adjusted"])
    rows["smile"] = ranks(rows["snapshot"], rows["days"])


def sort(rows: Rows) -> None:
    """By smile, strike and type. Of repeats, the latest and then the tightest comes first."""
    keys = (rows[name] for name in (rows.axis, "kind", "call") if name in rows)
    rows["contract"] = ranks(rows["smile"], *keys)
    if rows["contract"].max() + 1 == rows.size:
        rows.keep(np.argsort(rows["contract"]))
    else:
        spread = first_known(rows["ask"] - rows["bid"], rows["ask_vol"] - rows["bid_vol"])
        rows.keep(np.lexsort((spread, rows["age"], rows["contract"])))


def _merge_fields(rows: Rows) -> None:
    """A matrix's mid, bid, ask and spread were rows of their own."""
    contracts = rows.by("contract")
    mid, low, high, spread = (
        contracts.any_one(np.where(rows["field"] == n, rows["vol"], np.nan))[contracts.codes]
        for n in range(len(labels.FIELDS))
    )
    low, high = first_known(low, mid - spread / 2), first_known(high, mid + spread / 2)
    if np.isnan(low + high).all():  # one side alone
        rows["vol"] = first_known(mid, low, high)
    else:
        rows.update(vol=mid, bid_vol=low, ask_vol=high)
    rows.keep(np.flatnonzero(np.diff(rows["contract"], prepend=-1)))


def _vols_from_prices(rows: Rows) -> dict[str, Array]:
    prices = [(rows["bid"] + rows["ask"]) / 2]
    prices += [rows["bid"], rows["ask"]] if (rows["ask"] > rows["bid"]).any() else []
    if (rows["american"] == 1).any():
        terms_of = {
            "spot": first_known(rows["implied_spot"], rows["forward"]),
            "forward": rows["forward"],
        }
        terms_of |= {
            "rate": np.nan_to_num(rows["rate"]),
            "start": np.nan_to_num(rows["day"]) / DAYS_PER_YEAR,
        }
        options = early_exercise.contracts(rows, np.arange(rows.size), terms_of, rows.cash)
        return dict(zip(names.VOLS, options.quoted_vols(*prices), strict=False))
    terms = rows["strike"], rows["days"] / DAYS_PER_YEAR, rows["forward"]
    undiscounted = np.array(prices) / np.nan_to_num(rows["discount"], nan=1)
    vols = implied_vol(undiscounted, *terms, call=rows["call"] == 1)
    return dict(zip(names.VOLS, vols, strict=False))


def _drop_bad_quotes(rows: Rows, is_priced: bool) -> None:
    low, high, value = ("bid", "ask", "ask") if is_priced else ("bid_vol", "ask_vol", "vol")
    if is_priced:
        rows.drop("unreadable", np.isnan(rows["call"]))
    if low in rows and high in rows:
        has_mid = np.isfinite(rows["vol"]) & np.isnan(rows[low]) & (not is_priced)
        rows.drop("zero bid", ~(rows[low] > 0) & ~has_mid)
        rows.drop("crossed", rows[low] > rows[high])
    rows.drop("no quote", ~(rows[value] > 0))
    repeated = np.diff(rows["contract"], prepend=-1) == 0
    if "age" not in rows:
        crosschecks.check_repeats(repeated, rows[value])
    rows.drop("duplicate", repeated)


class Cleaner(NamedTuple):
    stack: Stack
    market: Market
    unit: str  # of the bids and asks: "price", "coin", or "vol" if there are none

    @property
    def is_priced(self) -> bool:
        """If the user names a column of vols and none of prices, prices only give the forward."""
        given = self.stack.vocabulary.given
        vols_are_named = any(map(given, names.VOLS)) and not any(map(given, names.PRICES))
        return self.unit != "vol" and not vols_are_named

    def to_vols(self, rows: Rows, reading: Reading) -> Rows:
        """Rows come sorted, with their `days`, and leave with `log_moneyness` and `vol`."""
        is_priced, in_percent = self.is_priced, False
        has_both_types = (rows["call"] == 0).any() and (rows["call"] == 1).any()
        rows.drop("expired", rows["days"] <= 0)
        if not is_priced:
            in_percent = percent.settle_vols(rows, self.stack, self.market, reading)
            if (rows["field"] > 0).any():
                _merge_fields(rows)
            rows["vol"] = first_known(rows["vol"], (rows["bid_vol"] + rows["ask_vol"]) / 2)
            deltas.wings_from_structures(rows, reading)
        percent.settle_rates(rows, in_percent, not (is_priced and has_both_types), reading)
        _drop_bad_quotes(rows, is_priced)
        if self.unit == "price":
            rows.drop("other contract", other_contracts.find(rows, self.market, reading))

        rows["smile"] = ranks(rows["smile"])
        if self.unit == "coin":
            carry.from_coin(Stated(rows, self.market._replace(on_futures=True), reading))
        else:
            carry.add_forwards(Stated(rows, self.market, reading), is_priced)
        rows["log_moneyness"] = k = self._log_moneyness(rows, reading)
        rows.drop("no forward", ~(np.abs(k) <= MAX_LOG_MONEYNESS))
        if is_priced and reading.forward is None:
            crosschecks.check_intrinsic(rows)
        if has_both_types and "delta" not in rows:  # with one type only, it is all there is
            k, call = rows["log_moneyness"], rows["call"]
            rows.drop("in the money", ((call == 1) & (k < 0)) | ((call == 0) & (k >= 0)))
        if is_priced:
            self._invert(rows, reading)
        rows.drop("no implied vol", ~((rows["vol"] > 0) & (rows["vol"] <= MAX_VOL)))
        rows.drop("unlike other expiries", crosschecks.unlike_neighbours(rows))
        crosschecks.check_vols(rows, self.stack, reading)
        return rows

    def _log_moneyness(self, rows: Rows, reading: Reading) -> Array:
        if rows.axis == "strike":
            return moneyness.from_strikes(rows, reading)
        if rows.axis == "moneyness":
            return moneyness.from_moneyness(rows, self.stack, reading)
        if rows.axis == "delta":
            return deltas.log_moneyness(rows, self.market.underlying, self.stack, reading)
        k = rows["log_moneyness"] / np.where(rows["log_moneyness%"] == 1, 100, 1)
        return np.where(rows["kind"] == labels.ATM, 0, k)

    @staticmethod
    def _invert(rows: Rows, reading: Reading) -> None:
        if "vol" in rows:
            rows["own_vol"] = rows["vol"]
        rows.discard(*names.VOLS)
        vols = _vols_from_prices(rows)
        rows.update(
            vols, vol=np.where(np.max([*vols.values()], axis=0) <= MAX_VOL, vols["vol"], np.nan)
        )
        reading.note("Vols are implied by the prices.")
