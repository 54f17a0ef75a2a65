"""What the labels along a matrix stand for: which side has the strikes, and of what kind."""

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading import names
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.cells import Numbers
from heston_vae.reading.labels import Label

# Maturities span a far wider range than strikes do: this ratio of the ranges decides, or the smaller
# one if the corner says nothing.
_DECISIVE_RATIO, _LIKELY_RATIO = 4, 2
_ROLE_OF = {"offset": "moneyness", "cents": "strike", "thousandths": "strike"}


def deltas_not_days(one: list[Label], other: list[Label]) -> list[Label]:
    """A label such as 25D is a delta beside other deltas, or across from plain maturities."""
    tenors = [label.maturity.lower() for label in one if label.maturity]
    could_be = all(text[-1] == "d" and text[:-1].isdigit() and len(text) < 4 for text in tenors)
    across_from_tenors = any(x.maturity and x.maturity[-1] not in "dD" for x in other)
    if not could_be or not (across_from_tenors or any(label.kind for label in one)):
        return one
    return [
        x._replace(maturity="", strike=x.maturity[:-1], kind="delta") if x.maturity else x
        for x in one
    ]


def _leaning(side: list[Label]) -> int:
    """1 if the labels are plainly strikes, and -1 if they are plainly maturities."""
    if any(label.kind or "%" in label.strike for label in side):
        return 1
    return -any(label.maturity for label in side)


def _figures(side: list[Label], numbers: Numbers) -> Array:
    return np.array([numbers.one(label.strike) for label in side if label.strike])


def _range(values: Array) -> float:
    return values.max() / values.min() if values.size and values.min() > 0 else 1.0


def _is_centred(values: Array) -> bool:
    """On a delta of a half or a moneyness of one, as in 10, 25, 50, 75, 90."""
    sums = np.sort(values) + np.sort(values)[::-1]
    return len(values) > 2 and any(np.allclose(sums, total) for total in (0, 1, 2, 100, 200))


def strikes_run_down(
    down: list[Label], across: list[Label], corner: str, numbers: Numbers, reading: Reading
) -> bool:
    """Labels that are plainly maturities or strikes decide; then their ranges; then the corner."""
    if said := reading.said("down"):
        return said == "strike"
    if _leaning(down) != _leaning(across):
        return _leaning(down) > _leaning(across)
    left, top = _figures(down, numbers), _figures(across, numbers)
    ratio = _range(top) / _range(left)
    if not 1 / _DECISIVE_RATIO < ratio < _DECISIVE_RATIO:
        return ratio > 1
    if corner:
        return corner in names.STRIKES
    if _is_centred(left) != _is_centred(top):
        return _is_centred(left)
    if 1 / _LIKELY_RATIO < ratio < _LIKELY_RATIO:
        doubt = "the matrix could have its strikes down or across"
        raise ask(doubt, "units={'down': 'strike'}", "units={'down': 'maturity'}")
    return ratio > 1


def _readings_that_fit(low: float, high: float, in_percent: bool, spot: float) -> list[str]:
    like_deltas = -1 < low <= high < 1 or (-100 < low <= 25 and 50 <= high < 100)
    is_far_from_spot = spot < low / 1.5 or spot > high * 1.5
    fits = {
        "moneyness": 0 < low <= 1 <= high < 5 or 0 < low <= 100 <= high < 500,
        "delta": like_deltas and not (low < 0 and in_percent),
        "log_moneyness": -3 < low < 0 <= high < 1.5,
        "offset": -1 < low < 0 <= high < 1.5 and in_percent,
        "strike": low > 0 and not in_percent and not is_far_from_spot,
    }
    return [kind for kind, is_possible in fits.items() if is_possible]


def strike_role(
    side: list[Label], corner: str, words: str, spot: float, numbers: Numbers, reading: Reading
) -> str:
    """`corner` is the role that is named there, if any, and `words` are those around the matrix."""
    if any(label.kind not in ("", "atm") for label in side) or not any(x.strike for x in side):
        return "delta"
    in_percent = any("%" in label.strike for label in side)
    values = _figures(side, numbers) / (100 if in_percent else 1)
    low, high = values.min(), values.max()
    possible = _readings_that_fit(low, high, in_percent, spot)
    hinted = [
        kind
        for kind in ("delta", "moneyness")
        if reading.said(kind) or (kind in possible and kind in words)
    ]

    evidence = None
    if corner in names.STRIKES:
        is_relative = corner == "strike" and (in_percent or possible == ["moneyness"])
        evidence = "moneyness" if is_relative else corner
    elif len(hinted) == 1 or len(possible) == 1:
        evidence = (hinted or possible)[0]
    elif possible == ["moneyness", "strike"] and (
        spot in (1, 100) or (np.isnan(spot) and high < 5)
    ):
        evidence = (
            "moneyness" if np.isnan(spot) else "strike"
        )  # at those spots, the two are the same
    elif low < 0 and not possible and not reading.said("strike"):
        kinds = "strikes, moneyness, log-moneyness or deltas"
        raise ValueError(f"the labels must be {kinds}, got {low:g} to {high:g}")
    doubt = f"the labels from {low:g} to {high:g} could be strikes, moneyness or deltas"
    if "delta" in possible and low > 0:
        doubt += ", and if deltas, of calls or of puts"
    kind = reading.settle(
        "strike", evidence, doubt, possible if len(possible) > 1 else names.STRIKES
    )
    return _ROLE_OF.get(kind, kind)
