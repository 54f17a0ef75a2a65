"""A matrix of vols, either way round, or a history in wide form, restated with a row for each vol."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heston_vae.core import checks
from heston_vae.core.checks import Indices
from heston_vae.reading import axes, cells, labels, names
from heston_vae.reading.arguments import Reading
from heston_vae.reading.cells import Cells, Numbers
from heston_vae.reading.labels import Label
from heston_vae.reading.names import Vocabulary
from heston_vae.reading.tables import Table, label_places

_UNREAD = Label(rest="?")  # its vols are counted as unreadable


def _each(texts: list[str], places: Indices) -> Cells:
    return cells.as_cells(texts).take(places)


class Matrix:
    """`across` has the labels of the columns of vols, and `beside` the roles of named ones, by place."""

    def __init__(self, table: Table, vocabulary: Vocabulary, reading: Reading) -> None:
        self.table, self.reading = table, reading
        columns = vocabulary.read(table.header)
        places = (n for n in label_places(table.header) if columns[n].rank != names.GIVEN)
        found = {n: labels.parse(table.header[n]) for n in places}
        self.is_wide = any(label.is_whole for label in found.values())
        self.across = {
            n: x
            for n, x in found.items()
            if x.is_whole or (not self.is_wide and (x.maturity or x.has_strike))
        }
        if not self.across:
            raise ValueError("the matrix must have strikes or maturities along its top, got none")

        outside = [names.Column() if n in self.across else one for n, one in enumerate(columns)]
        named = names.best_places(table.header, outside)
        if "price" in named:  # beside vols, a last or close is the underlying's
            named.setdefault("spot", named["price"])
        self.beside = {role: n for role, n in named.items() if role not in names.VALUES}
        roles = ("date", "time") if self.is_wide else names.STRIKES + names.MATURITIES
        self.corner = next((role for role in roles if role in self.beside), "")
        self.left = self.beside[self.corner] if self.corner else self._unnamed_left()
        if not self.is_wide:
            self.beside = {role: n for role, n in self.beside.items() if n != self.left}
        elif self.left is not None and not self.corner:
            self.beside["date"] = self.left

    def _unnamed_left(self) -> int | None:
        filled = [
            n for n in range(min(self.across)) if any(cells.distinct(self.table.column(n))[1])
        ]
        return max([n for n in filled if n not in self.beside.values()] or filled, default=None)

    def _down(self, rows: int) -> tuple[list[Label], Indices]:
        """The labels down the left side, and each row's place among them. A history has none."""
        if self.is_wide:
            return [Label()], np.zeros(rows, int)
        codes, texts = (
            cells.distinct(self.table.column(self.left)) if self.left is not None else (0, [])
        )
        found = [label if label.is_label else _UNREAD for label in map(labels.parse, texts)]
        if all(label is _UNREAD for label in found):
            raise ValueError(
                "the matrix must have strikes or maturities down its left side, got none"
            )
        return found, np.asarray(codes)

    def part(self, beside: dict[str, Cells], stated: dict[str, str]) -> dict[str, Cells]:
        """`beside` holds the cells of the named columns, which are repeated along each row."""
        body = list(map(self.table.column, self.across))
        checks.affordable("the matrix", (len(body), len(body[0]), 10))
        (down, row_label), across = self._down(len(body[0])), list(self.across.values())
        if not self.is_wide:
            down, across = axes.deltas_not_days(down, across), axes.deltas_not_days(across, down)
        numbers = Numbers([cells.as_cells(x.strike for x in down + across), *body], self.reading)

        values = pa.concat_arrays(body)
        column, row = np.divmod(np.arange(len(values)), len(body[0]))
        kept = pc.not_equal(values, "").fill_null(False).to_numpy(False)
        is_unread = np.array([label is _UNREAD for label in down])[row_label[row]]
        if is_unread[kept].any():  # a row of notes is no loss
            kept &= ~is_unread | np.isfinite(numbers(values))
        column, row = column[kept], row[kept]
        sides = [(across, column), (across, column) if self.is_wide else (down, row_label[row])]
        if not self.is_wide and axes.strikes_run_down(
            down, across, self.corner, numbers, self.reading
        ):
            sides.reverse()
        (strikes, by_strike), (maturities, by_maturity) = sides

        spots = numbers(beside.get("spot", cells.as_cells([stated.get("spot", "")])))
        spot = self.reading.spot or next(iter(spots[spots > 0]), np.nan)
        words = stated["words"] + " moneyness" * self.is_wide  # strikes would not stay useful
        named = "strike" if self.table.convention == "strike" else self.corner
        role = axes.strike_role(strikes, named, words, spot, numbers, self.reading)
        sheet_field = labels.parse(self.table.sheet.name).field

        part = {name: written.take(row) for name, written in beside.items()}
        part["vol"] = values.filter(kept)
        part["field"] = _each([label.field or sheet_field for label in across], column)
        part[role] = _each([label.strike for label in strikes], by_strike)
        part["kind"] = _each([label.kind for label in strikes], by_strike)
        time_role = self.corner if self.corner in names.MATURITIES else "expiry"
        part[time_role] = _each([x.maturity or x.strike or x.rest for x in maturities], by_maturity)
        if len({label._replace(rest="") for label in across}) < len(set(across)):
            part["underlying"] = _each([label.rest for label in across], column)
        layout = "history in wide form" if self.is_wide else "matrix"
        self.reading.note(
            f"The table is a {layout} of vols by maturity and {role.replace('_', '-')}."
        )
        return part
