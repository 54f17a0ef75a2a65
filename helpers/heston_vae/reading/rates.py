"""The interest rates that put-call parity implies, as one smooth curve for each snapshot."""

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading import markets
from heston_vae.reading.arguments import ask
from heston_vae.reading.early_exercise import START_RATE, AmericanParity
from heston_vae.reading.parity import EuropeanParity
from heston_vae.reading.rows import Expiries, typical
from heston_vae.reading.stated import IMMATERIAL, Stated

PLAUSIBLE = (-0.15, 0.3)
_VAGUE = 0.003  # a standard error past which a rate that the file states is better
LOWEST_EVER = -0.01
_RATE_STD = 0.03  # how far rates have been from START_RATE
# The curve's prior: how far it strays from its level, over what ratio of maturities, and the
# maturity under which it is about flat.
_CURVE_STD, _CURVE_RATIO, _FLAT_YEARS = 0.006, 3.0, 0.25
_AMERICAN_STD = 0.003  # stiffer, since neighbouring expiries share the errors of the model
# In a discount factor: a day's interest, which no smooth curve should follow.
_SETTLEMENT_LAG = 1e-4


def smooth(years: Array, rates: Array, errors: Array, std: float) -> Array:
    """A Gaussian process through the expiries' rates, each of which counts by its precision."""
    known = np.isfinite(rates)
    if not known.any():
        return rates
    place = np.log(years + _FLAT_YEARS) / np.log(_CURVE_RATIO)
    covariance = std**2 * np.exp(-((place[:, None] - place[known]) ** 2) / 2)
    rates, variance = rates[known], errors[known] ** 2 + (_SETTLEMENT_LAG / years[known]) ** 2
    order = np.argsort(rates)
    say = np.cumsum(1 / (variance[order] + std**2))
    level = rates[order][np.searchsorted(say, say[-1] / 2)]
    curve = np.full(len(years), level)
    for doubt in (0.04, 0.5, 0.5):  # an expiry that is far from the curve loses its say
        noise = np.diag(variance + doubt * (rates - curve[known]) ** 2)
        curve = level + covariance @ np.linalg.solve(covariance[known] + noise, rates - level)
    return curve


def _curves(
    expiries: Expiries, own: Array, errors: Array, std: float = _CURVE_STD
) -> tuple[Array, Array]:
    """Each snapshot's smooth rates, and the standard error of their level."""
    rates = [smooth(expiries.years[span], own[span], errors[span], std) for span in expiries.spans]
    with np.errstate(divide="ignore"):
        return np.concatenate(rates), expiries.snapshots.sum(errors**-2)[
            expiries.snapshots.codes
        ] ** -0.5


def step(early: AmericanParity) -> None:
    """One of Newton's. American prices may say little, and a wild rate would bend the vols."""
    lowest = 0.0 if early.stated.market.name == markets.US_LISTED.name else LOWEST_EVER

    def curves(own: Array, errors: Array) -> Array:
        rates, error = _curves(early.stated.expiries, own, errors, _AMERICAN_STD)
        shrunk = START_RATE + (rates - START_RATE) / (1 + (error / _RATE_STD) ** 2)
        return shrunk.clip(lowest, 2 * PLAUSIBLE[1])

    early.step_rates(curves)


def implied(parity: EuropeanParity | AmericanParity, known: Stated) -> Array:
    """NaN where parity says nothing, or less than the file's rates do."""
    expiries, years, stated, reading = (
        known.expiries,
        known.expiries.years,
        known.rate,
        known.reading,
    )
    own, errors = parity.rates()
    rates, error = _curves(expiries, own, errors)
    if isinstance(parity, AmericanParity):
        error = np.hypot(error, np.nan_to_num(rates - parity.rate))  # if it had to be held back
        rates = np.where(np.isnan(rates), np.nan, parity.rate)
        is_open = np.isnan(stated).any() and _VAGUE < typical(error) < np.inf
        if is_open and parity.moves_vols_past_spreads(min(2 * typical(error), _RATE_STD)):
            doubt = f"the vols depend on the rate, and the prices give it only to about {typical(error):.1%}"
            raise ask(doubt, "rate=")

    # The longest expiry that has pairs speaks for its snapshot.
    reach = expiries.greatest(np.where(np.isfinite(own), years, np.nan))
    level = expiries.usual(np.where(years == reach, rates, np.nan))
    is_implausible = (level < PLAUSIBLE[0]) | (level > PLAUSIBLE[1])
    is_vague = error > _VAGUE
    if _VAGUE < typical(error) < np.inf and np.isnan(stated).any():
        reading.note(
            f"Put-call parity gives the rate only to about {typical(error):.1%}: pass rate= if it matters."
        )
    elif abs(gap := typical(stated - rates)) > _VAGUE > typical(error):
        reading.note(f"The file's rates are {gap:+.1%} from put-call parity's.")
    rates = np.where((is_implausible | is_vague) & np.isfinite(stated), np.nan, rates)
    is_implausible &= np.isnan(stated)
    if not is_implausible.any():
        return rates
    is_material = is_implausible & (np.abs(level) * reach > 2 * IMMATERIAL)
    if is_material.sum() > np.isfinite(level).sum() / 2:
        doubt = (
            f"calls and puts imply a rate of {typical(level[is_material]):.0%}, so their prices may be "
            "stale, or the maturities misread. To use them as they are"
        )
        raise ask(
            doubt,
            "rate=",
            *["exercise='american' if they are"] * isinstance(parity, EuropeanParity),
        )
    plausible = np.flatnonzero(~is_implausible & np.isfinite(level))
    if not plausible.size:
        reading.note(
            "The expiries are too near for parity to give a rate, or for it to matter: it is 0."
        )
        return np.where(is_implausible, 0.0, rates)
    # The last plausible date's, since a history must not see its future.
    before = plausible[np.maximum(np.searchsorted(plausible, np.arange(len(level))) - 1, 0)]
    count = len(np.unique(expiries.snapshots.codes[is_implausible]))
    reading.note(
        f"On {count:,} of the dates parity gave no plausible rate, so it is the date before's."
    )
    return np.where(is_implausible, level[before], rates)
