"""The three shapes of a quote table, each brought to one row per option, with our column names."""

import re

import pandas as pd

from heston_vae.reading import matrix, names
from heston_vae.reading.cells import Units
from heston_vae.reading.names import Vocabulary
from heston_vae.reading.sheets import Sheet

_SHEET_COLUMNS = {"bid": "bid_vol", "ask": "ask_vol", "offer": "ask_vol"}


def _pick(sheet: Sheet, header: list[str], vocabulary: Vocabulary, side: str = "") -> pd.DataFrame:
    places = vocabulary.places(header, side)
    table = sheet.body[list(places.values())].set_axis(list(places), axis=1)
    return table.assign(type=side) if side else table


def _listed(sheet: Sheet, vocabulary: Vocabulary) -> pd.DataFrame:
    header = sheet.header
    looked_up = [vocabulary.look_up(name) for name in header]
    plain = [role for role, _, side in looked_up if not side]
    if {"call", "put"} <= {side for *_, side in looked_up}:
        return pd.concat([_pick(sheet, header, vocabulary, side) for side in ("call", "put")])

    simple = [names.simplified(name) for name in header]
    repeated = [
        n for n, name in enumerate(simple) if name in simple[:n] and looked_up[n][0] in names.VALUES
    ]
    if repeated:  # calls beside puts, under the same names
        strike = vocabulary.places(header).get("strike", 0)
        split = strike if simple.index(simple[repeated[0]]) < strike < repeated[0] else repeated[0]
        words = re.findall("call|put", f"{' '.join(simple)} {sheet.title.lower()}")
        sides = ("put", "call") if words[:1] == ["put"] and "call" in words else ("call", "put")
        halves = []
        for side, on_left in zip(sides, (True, False), strict=True):
            own = [
                name
                if (n < split) == on_left or looked_up[n][0] not in (*names.VALUES, "symbol")
                else ""
                for n, name in enumerate(header)
            ]
            halves.append(_pick(sheet, own, vocabulary, side))
        return pd.concat(halves)

    named_sides = [side for *_, side in looked_up if side]
    side = named_sides[0] if named_sides and not {*plain} & {*names.VALUES} else ""
    table = _pick(sheet, header, vocabulary, side)
    sheet_side = names.simplified(sheet.name).rstrip("s")
    return table.assign(type=sheet_side) if sheet_side in ("call", "put") else table


def option_rows(
    sheets: list[Sheet], vocabulary: Vocabulary, spot: float | None, units: Units
) -> pd.DataFrame:
    """Cells are still as written. Sheets are stacked, except matrices named Bid and Ask."""
    stacked, spreads = [], {}
    for sheet in sheets:
        has_values = any(vocabulary.look_up(name)[0] in names.VALUES for name in sheet.header)
        if has_values and not matrix.is_header(sheet.header, vocabulary):
            stacked.append(_listed(sheet, vocabulary))
            continue
        table = matrix.unstack(sheet.header, sheet.body, vocabulary, spot, units)
        if column := _SHEET_COLUMNS.get(names.simplified(sheet.name)):
            spreads[column] = table.rename(columns={"vol": column})
        else:
            stacked.append(table)

    table = pd.concat(stacked or [spreads.popitem()[1]], ignore_index=True)
    for column, spread in spreads.items():
        keys = [key for key in spread if key in names.STRIKES + names.MATURITIES]
        table = table.merge(spread[[*keys, column]].drop_duplicates(keys), on=keys, how="left")
    return table
