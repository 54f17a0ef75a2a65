"""Rows whose prices are those of another underlying, such as strikes from before a split."""

import numpy as np

from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading import parity
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.markets import Market
from heston_vae.reading.parity import Pairs
from heston_vae.reading.rows import Rows, first_known

# In logs. Pairs imply forwards within this of each other, where a 5-for-4 split is 0.22; and
# expiries lie within that of each other, plus a year's carry.
_SAME_CONTRACT, _SAME_UNDERLYING, _HIGH_CARRY = 0.18, 0.35, 0.15
_HIGH_FEE = 1.0
_MOST = 0.45  # of the rows; with more, it is not clear which contract is the other


def _levels(rows: Rows, pairs: Pairs, implied: Array, reading: Reading) -> Array:
    """For each smile: the log of the spot, if some pair bears it out; else what most pairs imply."""
    snapshots = rows.by("snapshot")
    spot = snapshots.median(first_known(rows["spot"], rows["underlying_price"]))
    spot = np.log(
        np.full(len(spot), reading.spot) if reading.spot else np.where(spot > 0, spot, np.nan)
    )
    paired = snapshots.where(pairs.put_row)
    is_refuted = paired.least(np.abs(implied - spot[paired.codes])) > _SAME_CONTRACT
    level = first_known(np.where(is_refuted, np.nan, spot), paired.median(implied))
    return rows.by("smile").any_one(level[snapshots.codes])


def _centres(rows: Rows, pairs: Pairs, implied: Array, level: Array) -> Array:
    """For each smile: the middle of the cluster of implied log forwards that is nearest its level."""
    smiles, distance = rows.by("smile").where(pairs.put_row), np.abs(implied - level[pairs.smile])
    centre = smiles.any_one(
        np.where(distance == smiles.least(distance)[pairs.smile], implied, np.nan)
    )
    for _ in range(2):
        is_near = np.abs(implied - centre[pairs.smile]) < _SAME_CONTRACT
        centre = smiles.median(np.where(is_near, implied, np.nan))
    return centre


def _add_high_calls(foreign: Mask, rows: Rows, forward: Array) -> None:
    """Without its put, a call shows it by costing more than one at the money."""
    smiles, strike, is_call = rows.by("smile"), rows["strike"], rows["call"] == 1
    is_above = strike >= forward
    nearest = smiles.least(np.where(is_above & is_call, strike, np.nan))[smiles.codes]
    ceiling = smiles.greatest(np.where(is_call & (strike == nearest), rows["ask"], np.nan))
    is_far = strike > (1 + _SAME_CONTRACT) * forward
    foreign |= is_call & is_far & (rows["bid"] > 2 * ceiling[smiles.codes])
    # Where most higher strikes are another contract's, the rest of them are too.
    for smile in np.unique(smiles.codes[foreign & is_above & is_call]):
        own = np.arange(*np.searchsorted(smiles.codes, [smile, smile + 1]))
        tail = own[is_above[own]][::-1]
        mostly = foreign[tail] & (2 * foreign[tail].cumsum() >= np.arange(1, len(tail) + 1))
        foreign[tail[: np.flatnonzero(mostly).max(initial=-1) + 1]] = True


def find(rows: Rows, market: Market, reading: Reading) -> Mask:
    pairs, carry = parity.pairs_in(rows), _HIGH_CARRY * rows["days"] / DAYS_PER_YEAR
    implied = np.log(np.maximum(pairs.strike + pairs.gap, 1e-300))
    level = _levels(rows, pairs, implied, reading)
    centre = _centres(rows, pairs, implied, level)
    is_elsewhere = np.abs(centre - level)[rows["smile"]] > _SAME_UNDERLYING + carry
    foreign = is_elsewhere & (not market.on_futures and "forward" not in rows)

    forward = np.exp(first_known(centre, level))
    own = forward[pairs.smile]
    discounting = -np.expm1(-carry[pairs.put_row]) * np.abs(pairs.strike - own)
    is_off = (
        np.abs(pairs.strike + pairs.gap - own) > _SAME_CONTRACT * own + discounting + pairs.width
    )
    # American calls are exercised at low strikes, so only high ones show a large fee for borrowing.
    lowest = own * np.exp(-_SAME_CONTRACT - _HIGH_FEE * rows["days"][pairs.put_row] / DAYS_PER_YEAR)
    is_off &= ~((pairs.strike > own / 2) & (lowest < np.exp(implied)) & (np.exp(implied) < own))
    foreign[pairs.put_row[is_off]] = foreign[pairs.put_row[is_off] + 1] = True
    _add_high_calls(foreign, rows, forward[rows["smile"]])
    if foreign.mean() > _MOST and reading.spot is None:
        doubt = f"{foreign.sum():,} of {rows.size:,} rows imply another forward than the rest"
        raise ask(
            f"{doubt}, so the table may mix two underlyings or units", "spot=, for the one to keep"
        )
    return foreign
