"""A book of options and their underlying: its value, Greeks, profit and risk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.latent.fit import Fit
from heston_vae.reading.positions import read_positions
from heston_vae.reading.sources import Source
from heston_vae.risk.holdings import Holdings
from heston_vae.risk.scenarios import Scenarios


def tail_loss(profits: Array, level: float) -> Array:
    """The value at risk, along the first axis."""
    level = float(checks.within("level, as a decimal,", level, 0.5, 1))
    if len(profits) * (1 - level) < 1 - 1e-9:
        raise ValueError(
            f"level {level:g} needs more scenarios than {len(profits):,}, to have one beyond it"
        )
    return -np.quantile(profits, 1 - level, axis=0, method="hazen")


class Book:
    """From a table or a file with a quantity, strike, expiry and call (or type) for each position.

    An expiry is a date, or days from each valuation. A row without a strike is the underlying. Amounts
    are in the quotes' currency, times any `multiplier` column. Options are American if the quotes were,
    unless a column `exercise` says. The other arguments are `read_quotes`' own: columns, underlying,
    units, sheet, separator and encoding. `report` says what was read as what.
    """

    def __init__(self, table: Source | Mapping[str, Any], **options: Any) -> None:
        for name in options:
            checks.one_of(
                "an option",
                name,
                ("columns", "underlying", "units", "sheet", "separator", "encoding"),
            )
        self.table, self.report = read_positions(table, **options)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"Book({len(self):,} positions)"

    @property
    def _quantities(self) -> Array:
        return self.table["quantity"].to_numpy()

    def value(self, fit: Fit) -> float:
        return float(Holdings(self.table, fit).values() @ self._quantities)

    def greeks(self, fit: Fit, by_position: bool = False) -> Any:
        """Its value, and the totals of `fit.greeks`, as a Series; or a table with a row for each position."""
        table = Holdings(self.table, fit).greeks().mul(self._quantities, axis=0)
        return table if by_position else table.sum()

    def profit(self, scenarios: Scenarios) -> Array:
        """In each scenario, by pricing every position again at the horizon. No interest is counted."""
        checks.instance("scenarios", scenarios, Scenarios)
        return Holdings(self.table, scenarios.today).profits(scenarios, self._quantities)

    def value_at_risk(self, scenarios: Scenarios, level: float = 0.99) -> float:
        """The loss that is passed in 1 - level of the scenarios."""
        return float(tail_loss(self.profit(scenarios), level))

    def expected_shortfall(self, scenarios: Scenarios, level: float = 0.975) -> float:
        """The mean loss over the worst 1 - level of the scenarios."""
        profits = np.sort(self.profit(scenarios))
        tail_loss(profits, level)
        shares = ((1 - level) * len(profits) - np.arange(len(profits))).clip(0, 1)
        return float(-profits @ shares / shares.sum())

    def minimum_variance_delta(self, scenarios: Scenarios) -> float:
        """How much of the underlying to sell, to leave the least variance. It allows for the vols' moves."""
        moves = Book(pd.DataFrame({"quantity": [1], "type": ["underlying"]})).profit(scenarios)
        if not np.ptp(moves) > 1e-9 * np.abs(moves).max():
            raise ValueError(f"scenarios must differ in their returns, got {scenarios} with one")
        return float(np.polyfit(moves, self.profit(scenarios), 1)[0])
