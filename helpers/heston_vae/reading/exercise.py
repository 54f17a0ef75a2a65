"""Whether options are American or European: as the user or a column says, else the root and the prices."""

import numpy as np

from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.implied import is_american
from heston_vae.reading import markets, next_dividend, parity, rates
from heston_vae.reading.early_exercise import AmericanParity
from heston_vae.reading.parity import EuropeanParity
from heston_vae.reading.rows import Groups, first_known, typical
from heston_vae.reading.stated import Stated

_SIGNIFICANT = 3.0  # standard errors
_CLEARLY_WORSE = 2.0  # the American reading has fewer free numbers, and unknown dividends
_FAR_WORSE, _LEAST_RATE = 20.0, 0.01
_MAX_STEPS, _CONVERGED = 12, 2e-3  # a step of the forwards this small leaves about 1e-5


def _bends(european: EuropeanParity) -> bool:
    """Early exercise bends parity's line: strikes above the forward imply another rate than those below."""
    pairs, smiles = european.all_pairs, len(european.years)
    (low, low_error), (high, high_error) = (
        parity.robust_slopes(half.smile, half.strike, half.gap, half.width, smiles)
        for half in (pairs.where(pairs.gap > 0), pairs.where(pairs.gap <= 0))
    )
    scores = (low - high) / (np.hypot(low_error, high_error) + 1e-4)
    scores = scores[np.isfinite(scores)]
    is_bent = scores.size and abs(np.median(scores)) * min(
        scores.size, 25
    ) ** 0.5 > _SIGNIFICANT * (1 + 1 / scores.size)
    own, errors = european.rates()
    return bool(is_bent) or typical((own - rates.LOWEST_EVER) / (errors + 1e-3)) < -_SIGNIFICANT


def _puts_rest_on_exercise(stated: Stated) -> bool:
    """Deep in the money, a European put costs less than exercise would pay, and an American one just that."""
    rows, rate = stated.rows, first_known(stated.given_rate, stated.rate)
    pays = rows["strike"] - stated.spot[rows["smile"]]
    interest = rows["strike"] * (rate * stated.expiries.years)[rows["smile"]]
    is_telling = (rows["call"] == 0) & (pays > 0) & (interest > 2 * (rows["ask"] - rows["bid"]))
    rests = is_telling & (rows["bid"] <= pays) & (pays <= rows["ask"])
    return rests.sum() > 1 and not (is_telling & (rows["ask"] < pays)).any()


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


def _is_usual(stated: Stated) -> bool:
    """Without a name, futures prices or cash dividends tell what the underlying is."""
    market, is_future_or_share = (
        stated.market,
        stated.on_futures or stated.rows.cash.amounts.size > 0,
    )
    return markets.is_usually_american(market) or (
        is_future_or_share and not (market.name or market.underlying)
    )


def _mark(stated: Stated, european: EuropeanParity) -> tuple[str, bool]:
    """Marks the rows that seem `american`. Returns why, and whether the prices may still overrule it."""
    rows, given, market = stated.rows, stated.reading.exercise, stated.market
    is_usual = _is_usual(stated)
    if given is not None:
        rows["american"] = np.full(rows.size, float(is_american(given)))
        return "as given", False
    if np.isfinite(rows["american"]).any():
        rows["american"] = np.nan_to_num(rows["american"], nan=is_usual)
        return "as the file says", False
    is_bent = not (is_usual or market.name) and (_bends(european) or _puts_rest_on_exercise(stated))
    rows["american"] = np.full(rows.size, float(is_usual or is_bent))
    if is_usual or market.name:
        return f"as is usual for {market.underlying or market.name or 'such an underlying'}", True
    return "as the prices show" if is_bent else "since nothing says otherwise", True


def _solved(european: EuropeanParity, stated: Stated) -> AmericanParity:
    early, reading = AmericanParity(european, stated), stated.reading

    def converge(least_steps: int) -> None:
        for count in range(1, _MAX_STEPS + 1):
            before = early.forward
            if reading.rate is None:
                rates.step(early)
            else:
                early.forwards(early.rate)
            if count >= least_steps and not (np.abs(early.forward / before - 1) > _CONVERGED).any():
                break

    converge(2)
    is_one_share = len(stated.expiries.spans) == 1 and not stated.on_futures
    if is_one_share and reading.cash_dividends is None and reading.dividend is None:
        stated.cash = next_dividend.estimate(early)
    converge(1 if len(stated.cash.years) < 2 else 2)
    return early


def _is_plainly_european(european: EuropeanParity, early: AmericanParity) -> bool:
    """American prices can mimic parity too, but at a rate near zero or below."""
    own, errors = european.rates()
    known, given = np.isfinite(own + errors), early.stated.given_rate
    weights = 1 / (errors[known] ** 2 + 1e-6)
    usual = _LEAST_RATE if _is_usual(early.stated) else rates.LOWEST_EVER - _LEAST_RATE
    least = usual if given is None else given[known] - _LEAST_RATE
    is_plausible = weights @ (own[known] - least) > 0
    return _misfit_ratio(european, early) > (_CLEARLY_WORSE if is_plausible else _FAR_WORSE)


def _note_dividends(stated: Stated, early: AmericanParity) -> None:
    reading, cash, years = stated.reading, stated.cash, stated.expiries.years
    if cash is not stated.rows.cash and cash.amounts.size:
        days, again = (
            (cash.years[0] - stated.start[0]) * DAYS_PER_YEAR,
            " and again later" * (len(cash.years) > 1),
        )
        reading.note(
            f"The forwards show a dividend of {cash.amounts[0]:.3g}, in about {days:.0f} days{again}."
        )
    paid = (
        early.rate - np.log(early.forward / stated.implied_spot(early.forward, early.rate)) / years
    )
    if reading.cash_dividends is None and not stated.on_futures and typical(paid) > _LEAST_RATE / 2:
        reading.note(
            "Unknown dividends can move the rate by a point or more: pass cash_dividends= or rate=."
        )


def settle(european: EuropeanParity, stated: Stated) -> EuropeanParity | AmericanParity:
    """Marks the rows that are `american`, and returns their parity."""
    rows, reading = stated.rows, stated.reading
    why, is_open = _mark(stated, european)
    if rows["american"].any():
        early = _solved(european, stated)
        if not (is_open and _is_plainly_european(european, early)):
            style = "American" if rows["american"].all() else "partly American"
            reading.note(
                f"The options are {style}, {why}. The vols are those of their European twins."
            )
            _note_dividends(stated, early)
            return early
        rows["american"], stated.cash, why = np.zeros(rows.size), rows.cash, "as the prices show"
    reading.note(f"The options are European, {why}.")
    return european
