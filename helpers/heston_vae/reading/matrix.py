"""A matrix of vols, either way round, or a history in wide form, restated with a row for each vol."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.reading import cells, labels, names
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.cells import Cells, Numbers
from heston_vae.reading.labels import Label
from heston_vae.reading.names import Vocabulary
from heston_vae.reading.tables import Table, label_places

# Maturities span a far wider range than strikes do: this ratio of the ranges decides, or the smaller
# one if the corner says nothing.
_DECISIVE_RATIO, _LIKELY_RATIO = 4, 2


def _deltas_not_days(one: list[Label], other: list[Label]) -> list[Label]:
    """ "25D" is a delta beside other deltas, or across from plain maturities."""
    written = [label.maturity.lower() for label in one if label.maturity]
    if not all(text[-1] == "d" and text[:-1].isdigit() and len(text) < 4 for text in written):
        return one
    across_from_tenors = any(x.maturity and x.maturity[-1] not in "dD" for x in other)
    if any(x.is_whole for x in one) or not (across_from_tenors or any(label.kind for label in one)):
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


def _range(values: Array) -> float:
    known = values[np.isfinite(values)]
    return known.max() / known.min() if known.size and known.min() > 0 else 1.0


def _is_centred(values: Array) -> bool:
    """On a delta of a half or a moneyness of one, as in 10, 25, 50, 75, 90."""
    sums = np.sort(values) + np.sort(values)[::-1]
    return len(values) > 2 and any(np.allclose(sums, total) for total in (0, 1, 2, 100, 200))


class Matrix:
    """`beside` holds the places of named columns, such as a forward for each maturity."""

    def __init__(
        self, table: Table, vocabulary: Vocabulary, reading: Reading, stated: dict[str, str]
    ) -> None:
        self.table, self.reading, self.stated = table, reading, stated
        columns = vocabulary.read(table.header)
        self.inside = [n for n in label_places(table.header) if columns[n].rank != names.GIVEN]
        parsed = {n: labels.parse(table.header[n]) for n in self.inside}
        self.is_wide = any(x.is_whole for x in parsed.values())
        if self.is_wide:
            self.inside = [n for n, x in parsed.items() if x.is_whole]
        elif any(x.maturity or x.has_strike for x in parsed.values()):
            self.inside = [n for n, x in parsed.items() if x.maturity or x.has_strike]
        self.across = [parsed[n] for n in self.inside]
        outside = [names.Column() if n in self.inside else c for n, c in enumerate(columns)]
        self.beside = names.best_places(table.header, outside)
        if "price" in self.beside:  # beside vols, a last or close is the underlying's
            self.beside.setdefault("spot", self.beside["price"])
        self.beside = {role: n for role, n in self.beside.items() if role not in names.VALUES}

        axes = ("date", "time") if self.is_wide else names.STRIKES + names.MATURITIES
        self.corner = next((role for role in axes if role in self.beside), "")
        filled = [n for n in range(self.inside[0]) if any(cells.distinct(table.column(n))[1])]
        unnamed = [n for n in filled if n not in self.beside.values()] or filled
        if self.is_wide:
            if unnamed and not self.corner:
                self.beside.setdefault("date", unnamed[-1])
            self.label_place = None
        elif self.corner or unnamed:
            self.label_place = self.beside.pop(self.corner) if self.corner else unnamed[-1]
            self.beside = {role: n for role, n in self.beside.items() if n != self.label_place}
        else:
            raise ValueError("the matrix must have labels down its left side, got none")

    def _strikes_run_down(self, down: list[Label], numbers: Numbers) -> bool:
        """Labels that are plainly maturities or strikes decide; then their ranges; then the corner."""
        if said := self.reading.said("down"):
            return said == "strike"
        if _leaning(down) != _leaning(self.across):
            return _leaning(down) > _leaning(self.across)
        across, downward = (
            np.array([numbers.one(x.strike) for x in s]) for s in (self.across, down)
        )
        ratio = _range(across) / _range(downward)
        if not 1 / _DECISIVE_RATIO < ratio < _DECISIVE_RATIO:
            return ratio > 1
        if self.corner:
            return self.corner in names.STRIKES
        if _is_centred(across) != _is_centred(downward):
            return _is_centred(downward)
        if 1 / _LIKELY_RATIO < ratio < _LIKELY_RATIO:
            doubt = "the matrix could have its strikes down or across"
            raise ask(doubt, "units={'down': 'strike'}", "units={'down': 'maturity'}")
        return ratio > 1

    def _strike_role(self, side: list[Label], numbers: Numbers, named: str, spot: float) -> str:
        if any(label.kind not in ("", "atm") for label in side) or not any(x.strike for x in side):
            return "delta"
        percent_signs = any("%" in label.strike for label in side)
        values = np.array([numbers.one(label.strike) for label in side if label.strike])
        values = values / (100 if percent_signs else 1)
        low, high = values.min(), values.max()
        readings = {
            "moneyness": 0 < low <= 1 <= high < 5 or 0 < low <= 100 <= high < 500,
            "delta": (-1 < low <= high < 1 or (-100 < low <= 25 and 50 <= high < 100))
            and not (low < 0 and percent_signs),
            "log_moneyness": -3 < low < 0 <= high < 1.5,
            "offset": -1 < low < 0 <= high < 1.5 and percent_signs,
            "strike": low > 0 and not percent_signs and not (spot < low / 1.5 or spot > high * 1.5),
        }
        possible = [kind for kind, fits in readings.items() if fits]
        if low < 0 and not (possible or named or self.reading.said("strike")):
            raise ValueError(
                f"the labels must be strikes, moneyness, log-moneyness or deltas, got {low:g} to {high:g}"
            )
        if named == "strike" and (percent_signs or possible == ["moneyness"]):
            named = "moneyness"
        elif not named and possible == ["moneyness", "strike"]:
            # Labels such as 90, 100, 110 or 0.9, 1.0, 1.1, and nothing to say that they are strikes.
            is_relative = high < 5 or self.is_wide or "moneyness" in self.stated["words"]
            named = "moneyness" if is_relative and (np.isnan(spot) or self.is_wide) else ""
            named = named or ("strike" if spot in (1, 100) else "")
        elif not named and "delta" in possible and "delta" in self.stated["words"]:
            named = "delta"
        doubt = f"the labels from {low:g} to {high:g} could be strikes, moneyness or deltas"
        evidence = named or (possible[0] if len(possible) == 1 else None)
        if "delta" in possible and low > 0:
            doubt += ", and if deltas, of calls or of puts"
        if self.reading.said("delta") or self.reading.said("moneyness"):
            evidence = evidence or ("delta" if self.reading.said("delta") else "moneyness")
        role = self.reading.settle(
            "strike", evidence, doubt, (possible[1:] and possible) or names.STRIKES
        )
        return role if role in names.STRIKES else "moneyness" if role == "offset" else "strike"

    def part(self, beside: dict[str, Cells]) -> dict[str, Cells]:
        """`beside` holds the cells of the named columns, which are repeated along each row."""
        body = [self.table.column(place) for place in self.inside]
        checks.affordable("the matrix", (len(body), len(body[0]), 10))
        down, row_label = [Label()], np.zeros(len(body[0]), int)
        if self.label_place is not None:
            row_label, texts = cells.distinct(self.table.column(self.label_place))
            down = [x if x.is_label else Label(rest="?") for x in map(labels.parse, texts)]
            if not any(label.is_label for label in down):
                raise ValueError(
                    "the matrix must have rows labelled by strike or maturity, got none"
                )
            down, self.across = (
                _deltas_not_days(down, self.across),
                _deltas_not_days(self.across, down),
            )
        written = cells.as_cells(label.strike for label in down + self.across)
        numbers = Numbers([written, *body], self.reading)

        values = pa.concat_arrays(body)
        columns, rows = np.divmod(np.arange(len(values)), len(body[0]))
        kept = pc.not_equal(values, "").fill_null(False).to_numpy(False)
        is_labelled = np.array([label.is_label for label in down])[row_label[rows]]
        if not (self.is_wide or is_labelled[kept].all()):  # vols without a label will be counted
            kept &= is_labelled | np.isfinite(numbers(values))
        sides = [(down, row_label[rows[kept]]), (self.across, columns[kept])]
        if self.is_wide:
            sides[0] = sides[1]
        elif not self._strikes_run_down([label for label in down if label.is_label], numbers):
            sides.reverse()
        (strikes, by_strike), (maturities, by_maturity) = sides

        spots = numbers(beside.get("spot", cells.as_cells([self.stated.get("spot", "")])))
        spot = self.reading.spot or next(iter(spots[spots > 0]), np.nan)
        named = self.corner if self.corner in names.STRIKES else ""
        role = self._strike_role([x for x in strikes if x.has_strike], numbers, named, spot)
        time_role = self.corner if self.corner in names.MATURITIES else "expiry"
        sheet_field = labels.parse(self.table.sheet.name).field

        def spread(texts: list[str], places: checks.Indices) -> Cells:
            return cells.as_cells(texts).take(places)

        part = {name: column.take(rows[kept]) for name, column in beside.items()}
        part["vol"] = values.filter(kept)
        part["field"] = spread([x.field or sheet_field for x in self.across], columns[kept])
        part[role] = spread([label.strike for label in strikes], by_strike)
        part["kind"] = spread([label.kind for label in strikes], by_strike)
        maturity = spread(
            [label.maturity or label.strike or label.rest for label in maturities], by_maturity
        )
        part[time_role] = maturity
        if len({x[:4] for x in self.across}) < len(set(self.across)):
            part["underlying"] = spread([label.rest for label in self.across], columns[kept])
        layout = "history in wide form" if self.is_wide else "matrix"
        self.reading.note(
            f"The table is a {layout} of vols by maturity and {role.replace('_', '-')}."
        )
        return part
