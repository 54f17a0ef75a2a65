"""A matrix of vols, by strike and maturity either way round, restated with a row per option."""

import re

import numpy as np
import pandas as pd

from heston_vae.core.checks import Array
from heston_vae.reading import cells, names
from heston_vae.reading.cells import Reader, Units
from heston_vae.reading.names import Vocabulary

_DELTA = re.compile(r"(\d+)\s*(?:d|delta|Δ)?\s*(c|p|call|put)", re.I)


def _is_label(text: str) -> bool:
    marked = cells.is_number(text) or _DELTA.fullmatch(text) or text.upper() == "ATM"
    return bool(marked) or cells.is_tenor(text) or cells.is_date(text)


def is_header(row: list[str], vocabulary: Vocabulary) -> bool:
    """Labels along the top, after a corner that is blank or a name."""
    return bool(row) and not _is_label(row[0]) and sum(map(_is_label, row)) >= 2


def _strike_kind(
    labels: list[str], values: Array, named: str, spot: float | None, units: Units
) -> str:
    low, high = np.nanmin(values, initial=np.inf), np.nanmax(values, initial=-np.inf)
    percent_signs = any("%" in label for label in labels)
    readings = {
        "moneyness": 0 < low <= 1 <= high < 5 or 0 < low <= 100 <= high < 500,
        "delta": high < 1 or (low <= 25 and 50 <= high < 100),
        "log_moneyness": low < 0 <= high < 5,
        "strike": low > 0 and not percent_signs and (spot is None or low / 1.5 < spot < high * 1.5),
    }
    possible = [kind for kind, fits in readings.items() if fits]
    if any(_DELTA.fullmatch(label) for label in labels):
        named = "delta"
    elif (named == "strike" and (percent_signs or possible == ["moneyness"])) or (
        not named and spot is None and possible == ["moneyness", "strike"] and high < 5
    ):
        named = "moneyness"
    doubt = f"the labels {labels[0]} to {labels[-1]} could be strikes, moneyness or deltas"
    return units.settle("strike", named or (possible[0] if len(possible) == 1 else None), doubt)


def _strike_values(labels: list[str], values: Array, kind: str) -> Array:
    """Fills in labels such as "ATM" and "25P"."""
    values, percent = values.copy(), np.nanmax(np.abs(values), initial=0) > 5
    for n, label in enumerate(labels):
        if match := _DELTA.fullmatch(label):
            values[n] = float(match[1]) / (100 if match[2][0] in "cC" else -100)
        elif label.upper() == "ATM":
            middle = {"delta": 0.5, "moneyness": 1.0, "log_moneyness": 0.0}.get(kind, np.nan)
            values[n] = 100 * middle if percent else middle
    return values


def _strikes_run_down(down: list[str], across: list[str], corner: str, reader: Reader) -> bool:
    """Labels that are plainly maturities or strikes decide; then their ranges; then the corner."""

    def leaning(labels: list[str]) -> int:
        if any("%" in text or _DELTA.fullmatch(text) or text.upper() == "ATM" for text in labels):
            return 1
        return -any(cells.is_date(text) or cells.is_tenor(text) for text in labels)

    def width(labels: list[str]) -> float:
        values = reader.numbers(labels)
        return np.nanmax(values) / np.nanmin(values) if np.nanmin(values) > 0 else 1.0

    if leaning(down) != leaning(across):
        return leaning(down) > leaning(across)
    ratio = width(across) / width(down)  # maturities span a far wider range than strikes do
    if not 1 / 4 < ratio < 4:
        return ratio > 1
    if corner in names.STRIKES + names.MATURITIES:
        return corner in names.STRIKES
    if 1 / 2 < ratio < 2:
        raise ValueError(
            "the matrix could have its strikes down or across: write 'strike', 'moneyness', 'days' "
            "or 'years' in its corner, for what runs down"
        )
    return ratio > 1


def unstack(
    header: list[str], body: pd.DataFrame, vocabulary: Vocabulary, spot: float | None, units: Units
) -> pd.DataFrame:
    """Named columns beside the matrix, such as a forward per maturity, are carried along."""
    inside = [place for place, text in enumerate(header) if _is_label(text)]
    beside = vocabulary.places(header)
    corner = next((role for role in names.STRIKES + names.MATURITIES if role in beside), "")
    filled = [place for place in range(inside[0]) if body[place].notna().any()]
    if not filled:
        raise ValueError("the matrix must have labels down its left side, got none")
    label_column = beside.pop(corner) if corner else filled[-1]
    body = body[body[label_column].map(lambda cell: _is_label(str(cell).strip()))]
    if body.empty:
        raise ValueError("the matrix must have rows labelled by strike or maturity, got none")
    down, across = [str(c).strip() for c in body[label_column]], [header[place] for place in inside]
    reader = Reader([down, across, body[inside].to_numpy().ravel()], [], units)

    table: dict[str, Array] = {"vol": body[inside].to_numpy().ravel()}
    for role, place in beside.items():
        column = body[place].ffill() if role in ("date", "spot") else body[place]
        table[role] = np.repeat(column.to_numpy(), len(inside))
    rows, columns = np.divmod(np.arange(len(table["vol"])), len(inside))
    sides = [(down, rows), (across, columns)]
    (strikes, by_strike), (maturities, by_maturity) = (
        sides if _strikes_run_down(down, across, corner, reader) else sides[::-1]
    )

    if spot is None and "spot" in table:
        spot = float(reader.numbers(table["spot"])[0])
    values = reader.numbers(strikes)
    kind = _strike_kind(strikes, values, corner if corner in names.STRIKES else "", spot, units)
    table[kind] = _strike_values(strikes, values, kind)[by_strike]
    table[corner if corner in names.MATURITIES else "expiry"] = np.array(maturities, object)[
        by_maturity
    ]
    return pd.DataFrame(table).dropna(subset="vol").assign(from_matrix=True)
