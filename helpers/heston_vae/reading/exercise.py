"""Whether options are American or European: as the user or a column says, else the root and the prices."""

import numpy as np

from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.implied import is_american
from heston_vae.reading import markets, next_dividend, parity, rates
from heston_vae.reading.early_exercise import AmericanParity
from heston_vae.reading.parity import EuropeanParity
from heston_vae.reading.rows import Groups, typical
from heston_vae.reading.stated import Stated

_SIGNIFICANT = 3.0  # standard errors
_CLEARLY_WORSE = 2.0  # the American reading has fewer free numbers, and unknown dividends


def _bends(european: EuropeanParity) -> bool:
    """Early exercise bends parity's line: strikes above the forward imply another rate than those below."""
    pairs, smiles = european.all_pairs, len(european.years)
    (low, low_error), (high, high_error) = (
        parity.robust_slopes(half.smile, half.strike, half.gap, half.width, smiles)
        for half in (pairs.where(pairs.gap > 0), pairs.where(pairs.gap <= 0))
    )
    scores = (low - high) / (np.hypot(low_error, high_error) + 1e-4)
    scores = scores[np.isfinite(scores)]
    is_bent = scores.size and abs(np.median(scores)) * min(scores.size, 25) ** 0.5 > _SIGNIFICANT
    own, errors = european.rates()
    return bool(is_bent) or typical(own / (errors + 1e-3)) < -_SIGNIFICANT


def _misfit_ratio(european: EuropeanParity, early: AmericanParity) -> float:
    """The American reading's typical miss over the European's, on the same pairs."""
    pairs, smiles = early.pairs, len(european.years)
    slope = parity.robust_slopes(pairs.smile, pairs.strike, pairs.gap, pairs.width, smiles)[0]
    residual = pairs.gap - slope[pairs.smile] * pairs.strike
    residual -= Groups(pairs.smile, smiles).median(residual)[pairs.smile]
    floor = 1e-3 * pairs.width
    logs = np.log((early.misses() + floor) / (np.abs(residual) + floor))
    return (
        float(np.exp(np.mean(logs[np.isfinite(logs)]))) if np.isfinite(logs).sum() > 4 else np.nan
    )


def _mark(stated: Stated, european: EuropeanParity) -> tuple[str, bool]:
    """Marks the rows that seem `american`. Returns why, and whether the prices may still overrule it."""
    rows, given, market = stated.rows, stated.reading.exercise, stated.market
    is_usual = markets.is_usually_american(market)
    if given is not None:
        rows["american"] = np.full(rows.size, float(is_american(given)))
        return "as given", False
    if np.isfinite(rows["american"]).any():
        rows["american"] = np.nan_to_num(rows["american"], nan=is_usual)
        return "as the file says", False
    is_bent = not (is_usual or market.name) and _bends(european)
    rows["american"] = np.full(rows.size, float(is_usual or is_bent))
    if is_usual or market.name:
        return f"as is usual for {market.underlying or market.name}", True
    return "as the prices show" if is_bent else "since nothing says otherwise", True


def _solved(european: EuropeanParity, stated: Stated) -> AmericanParity:
    early, reading = AmericanParity(european, stated), stated.reading

    def step() -> None:
        if reading.rate is None:
            rates.step(early)
        else:
            early.forwards(early.rate)

    step()
    step()
    is_one_share = len(stated.expiries.spans) == 1 and not stated.on_futures
    if is_one_share and reading.cash_dividends is None and reading.dividend is None:
        stated.cash = next_dividend.estimate(early)
    step()
    return early


def settle(stated: Stated) -> EuropeanParity | AmericanParity:
    """Marks the rows that are `american`, and returns their parity."""
    rows, reading = stated.rows, stated.reading
    european = EuropeanParity(parity.pairs_in(rows), stated.expiries.years)
    why, is_open = _mark(stated, european)
    if rows["american"].any():
        early = _solved(european, stated)
        if not (is_open and _misfit_ratio(european, early) > _CLEARLY_WORSE):
            style = "American" if rows["american"].all() else "partly American"
            reading.note(
                f"The options are {style}, {why}. The vols are those of their European twins."
            )
            if stated.cash is not rows.cash and stated.cash.amounts.size:
                days = (stated.cash.years[0] - stated.start[0]) * DAYS_PER_YEAR
                reading.note(
                    f"The forwards show a dividend of {stated.cash.amounts[0]:.3g}, in about {days:.0f} days."
                )
            return early
        rows["american"], stated.cash, why = np.zeros(rows.size), rows.cash, "as the prices show"
    reading.note(f"The options are European, {why}.")
    return european
