"""A CSV of daily closing prices, for the stochastic-volatility model."""

import pandas as pd

from heston_vae.core import checks
from heston_vae.core.storage import PathLike
from heston_vae.reading import names
from heston_vae.reading.cells import Reader, Units
from heston_vae.reading.sheets import read_cells, texts

MAX_CLOSES = 2_000_000
_CLOSES = ("adjclose", "adjustedclose", "close", "closelast", "last", "price")


def read_closes(source: PathLike | pd.DataFrame, units: dict[str, str] | None = None) -> pd.Series:
    """Closes by date, oldest first, from a table with a date and a close (adjusted, if it has both)."""
    cells = next(iter(read_cells(source).values()))
    for number, row in enumerate(cells.head(60).itertuples(index=False)):
        header = [names.simplified(text) for text in texts(row)]
        close = next((header.index(name) for name in _CLOSES if name in header), None)
        if "date" in header and close is not None:
            dates, prices = (
                cells.iloc[number + 1 :, place] for place in (header.index("date"), close)
            )
            reader = Reader([prices], [dates], Units(units))
            closes = pd.Series(
                reader.numbers(prices), pd.DatetimeIndex(reader.dates(dates), name="date")
            )
            closes = closes[closes.index.notna()].dropna().sort_index()
            checks.whole(
                "the number of closes", len(checks.positive("closes", closes)), 2, MAX_CLOSES
            )
            if (closes.groupby(level=0).nunique() > 1).any():
                raise ValueError("the table must have one close for each date, got several")
            return closes[~closes.index.duplicated()].rename("close")
    raise ValueError(f"the table needs a column named Date and one of {', '.join(_CLOSES)}")
