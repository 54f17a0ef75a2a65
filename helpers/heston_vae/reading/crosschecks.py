"""A reading is checked against the rest of the file."""

import numpy as np

from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading.arguments import Reading, ask, listed
from heston_vae.reading.layouts import Stack
from heston_vae.reading.rows import Expiries, Rows, first_known, ranks, typical

_OWN_VOLS_DIFFER = 1.25  # vendors' conventions explain less than this ratio
_PLAUSIBLE_VOLS = (0.002, 6.0)
_CALENDAR_BREAK = 4  # the ratio by which total variance must fall for an expiry to be misread


def check_repeats(repeated: Mask, values: Array) -> None:
    """Many contracts with two different quotes mean that something which tells them apart went unread."""
    differ = np.abs(np.diff(values, prepend=np.nan)) > 0.1 * values
    if np.sum(repeated & differ) > max(len(values) / 4, 1):
        doubt = f"{repeated.sum():,} of {len(values):,} rows repeat an expiry and strike with another quote"
        answers = (
            f"columns={{{role!r}: ...}}" for role in ("type", "expiry", "date", "underlying")
        )
        raise ask(f"{doubt}, so a column that tells them apart is not recognised", *answers)


def check_origins(rows: Rows, stack: Stack) -> None:
    """Sheets or files are stacked only if they hold different dates, expiries, types or sides."""
    if len(set(stack.origins)) < 2:
        return
    origins, origin = np.unique(stack.origins, return_inverse=True)
    origin = origin[rows["part"]].astype(float)
    smiles = rows.but(set=ranks(*(rows[name] for name in ("smile", "call", "field", "series")))).by(
        "set"
    )
    first, last = smiles.least(origin), smiles.greatest(origin)
    if np.mean(first < last) > 0.5:
        both = [str(origins[int(end[first < last][0])]) for end in (first, last)]
        doubt = f"{listed(both)} both hold quotes of one date and expiry"
        if stack.has_sheets:
            raise ask(doubt, *(f"sheet={name!r}" for name in both))
        raise ValueError(
            f"{doubt}: each file must have its own date, in a column, its title or its name"
        )


def _near_the_money(rows: Rows, values: Array, count: int) -> Array:
    """Each smile's median over its few strikes nearest the forward."""
    distance = np.abs(rows["log_moneyness"]) / (rows["vol"] * np.sqrt(rows["days"] / DAYS_PER_YEAR))
    near = np.flatnonzero((distance < 1.5) & np.isfinite(values))
    smiles = rows.by("smile").where(near)
    chosen = smiles.place(np.abs(rows["log_moneyness"][near])) < count
    return smiles.where(chosen).median(values[near][chosen])


def unlike_neighbours(rows: Rows) -> Mask:
    """Rows of an expiry whose total variance is far out of order with two others that are in order."""
    smiles = rows.by("smile")
    variance = _near_the_money(rows, rows["vol"], 5) ** 2 * smiles.any_one(rows["days"])
    known = np.flatnonzero(np.isfinite(variance) & (smiles.sum(np.ones(rows.size)) >= 3))
    snapshot, variance = smiles.any_one(rows["snapshot"])[known], variance[known]

    def beside(step: int) -> Array:
        places = np.arange(len(known)) + step
        inside = places.clip(0, len(known) - 1)
        is_there = (places == inside) & (snapshot[inside] == snapshot)
        return np.where(is_there, variance[inside], np.nan)

    before, after = beside(-1), beside(1)
    is_first, is_last = np.isnan(before), np.isnan(after)
    # An end is judged by the two beside it, and any other by the one on each side.
    others_are_higher = np.where(is_last, variance < beside(-2), before <= after)
    others_are_lower = np.where(
        is_first, (after <= beside(2)) & (variance > beside(2)), before <= after
    )
    too_high = (variance > _CALENDAR_BREAK * after) & others_are_lower
    too_low = (variance < before / _CALENDAR_BREAK) & others_are_higher
    return np.isin(rows["smile"], known[too_high | too_low])


def _own_vol_gaps(rows: Rows) -> Array:
    """For each smile, log(our vol / the file's). Vols under 1% are placeholders."""
    own = rows["own_vol"] / (100 if typical(rows["own_vol"] / rows["vol"]) > 10 else 1)
    return _near_the_money(rows, np.log(rows["vol"] / np.where(own > 0.01, own, np.nan)), 10)


def gap_to_own_vols(rows: Rows) -> float:
    """In the first expiry, where the hour matters most."""
    if "own_vol" not in rows:
        return np.nan
    rows = rows.but(smile=ranks(rows["smile"]))
    return abs(typical(Expiries(rows).first(_own_vol_gaps(rows))))


def step_to_second_expiry(rows: Rows) -> float:
    vols = _near_the_money(rows, rows["vol"], 2)
    vols = vols[np.isfinite(vols)]
    return abs(np.log(vols[1] / vols[0])) if len(vols) > 1 else np.nan


def check_strikes(rows: Rows, k: Array) -> None:
    """Some strike must be near the forward, and prices above what exercise would pay."""
    level = typical(first_known(rows["forward"], rows["spot"]))
    if np.nanmin(np.abs(k), initial=np.inf) > 0.7 and "strike" in rows and np.isfinite(k).any():
        low, high = rows["strike"].min(), rows["strike"].max()
        doubt = f"the strikes run from {low:g} to {high:g}, far from the forward of {level:g}"
        raise ask(
            doubt, "the right spot=", "units={'strike': 'moneyness'}", "units={'strike': 'cents'}"
        )


def check_intrinsic(rows: Rows) -> None:
    intrinsic = rows["discount"] * (2 * rows["call"] - 1) * (rows["forward"] - rows["strike"])
    below = rows["ask"] < intrinsic - 0.01 * rows["forward"]
    if below.sum() > max(np.sum(intrinsic > 0) / 2, 1):
        doubt = (
            f"{below.sum():,} options cost less than exercise would pay at a forward of "
            f"{typical(rows['forward'][below]):g}"
        )
        raise ask(doubt, "the right spot=, rate= and dividend=", "forward=")


def check_vols(rows: Rows, stack: Stack, reading: Reading) -> None:
    usual = typical(rows["vol"])
    gaps = _own_vol_gaps(rows) if "own_vol" in rows else np.array([np.nan])
    if np.isfinite(gap := typical(gaps)):
        name = stack.headings["vol"]
        is_placeholder = np.nanmax(rows["own_vol"]) == np.nanmin(rows["own_vol"])
        if abs(gap) > np.log(_OWN_VOLS_DIFFER) and not is_placeholder:
            doubt = (
                f"the prices give vols of about {usual:.1%}, which are {np.exp(gap):.2f} times those in "
                f"{name!r}: check the date and its hour, and the units. To trust the prices, or the vols"
            )
            raise ask(doubt, "columns={'vol': None}", f"columns={ {'vol': name} }")
        worst = np.nanargmax(np.abs(gaps))
        days = rows.by("smile").any_one(rows["days"])[worst]
        reading.note(
            f"Near the money, our vols are {np.exp(gap):.3f} times those in {name!r}; the furthest is "
            f"{np.exp(gaps[worst]):.2f} times, at {days:.4g} days."
        )
    is_said = reading.said("vol") or reading.said("quotes")
    if not _PLAUSIBLE_VOLS[0] < usual < _PLAUSIBLE_VOLS[1] and not is_said:
        doubt = f"the vols come out around {usual:.2%}, so a maturity, a strike or a unit is misread. If not"
        raise ask(
            doubt, "units={'quotes': 'price'}" if "bid" in rows else "units={'quotes': 'vol'}"
        )
