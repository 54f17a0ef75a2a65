"""What the user says about a file, and what the reader reports back."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from heston_vae.core import checks
from heston_vae.core.curves import Curve
from heston_vae.core.implied import is_american

type ByDays = float | Mapping[float, float] | pd.Series  # by days
type Date = datetime.date | np.datetime64 | str
MAX_RATE = 0.5  # more is likelier a percentage
UNITS = {
    "vol": ("decimal", "percent"),
    "rate": ("decimal", "percent"),
    "quotes": ("price", "vol", "coin", "cents"),
    "strike": ("strike", "moneyness", "log_moneyness", "delta", "offset", "cents", "thousandths"),
    "moneyness": ("spot", "forward"),
    "delta": ("call", "put"),
    "delta_convention": ("forward", "spot", "forward with premium", "spot with premium"),
    "atm": ("delta neutral", "forward"),
    "maturity": ("days", "weeks", "months", "years"),
    "underlying": ("spot", "future"),
    "down": ("strike", "maturity"),
    "dates": ("day first", "month first", "year first"),
    "decimal": ("point", "comma"),
}


@dataclass
class Reading:
    """The arguments of `read_history`, and the report as it is written."""

    date: Date | None = None
    spot: float | None = None
    forward: ByDays | None = None
    rate: ByDays | None = None
    dividend: ByDays | None = None
    exercise: str | None = None
    cash_dividends: Mapping[Date | float, float] | None = None
    option_type: str | None = None
    expiry: Date | float | Mapping[str, Date] | None = None
    underlying: str | None = None
    settlement: str | None = None
    timezone: str | None = None
    sheet: str | int | Iterable[str | int] | None = None
    separator: str | None = None
    encoding: str | None = None
    columns: Mapping[str, str | None] | None = None
    units: Mapping[str, str] | None = None
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set of sentences

    def __post_init__(self) -> None:
        for name in ("columns", "units"):
            if getattr(self, name) is not None:
                checks.instance(name, getattr(self, name), Mapping)
        for name in ("underlying", "settlement", "encoding"):
            if getattr(self, name) is not None:
                checks.instance(name, getattr(self, name), str)
        for key, value in (self.units or {}).items():
            checks.one_of(f"units[{key!r}]", value, UNITS[checks.one_of("units' key", key, UNITS)])
        if self.spot is not None:
            if checks.positive("spot", self.spot).size != 1:
                raise ValueError(f"spot must be one number, got {self.spot!r:.80}")
            self.spot = checks.positive("spot", self.spot).item()
        for name in ("forward", "rate", "dividend"):
            self.curve(name)
        if self.exercise is not None:
            is_american(self.exercise)

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def said(self, key: str) -> str | None:
        return (self.units or {}).get(key)

    def settle(
        self, key: str, evidence: str | None, doubt: str, answers: Iterable[str] = ()
    ) -> str:
        """The user's word, else what the file shows, else a refusal that names the doubt."""
        if answer := self.said(key) or evidence:
            return answer
        raise ask(doubt, *(f"units={ {key: answer} }" for answer in answers or UNITS[key]))

    def curve(self, name: str) -> Curve | None:
        """The user's forward, rate or dividend."""
        value = getattr(self, name)
        if value is None:
            return None
        curve = dict(value) if isinstance(value, Mapping | pd.Series) else {1.0: value}
        label = f"the days in {name}"
        nodes = checks.positive(label, checks.duration(label, list(curve)))
        if name == "forward":
            values = checks.positive(name, list(curve.values()))
        else:
            values = checks.numbers(name, list(curve.values()))
            allowed = f"at most {MAX_RATE:g} in size, so that 4% is 0.04"
            checks.require(f"{name}, as a decimal,", values, np.abs(values) <= MAX_RATE, allowed)
        if values.ndim != 1 or not values.size:
            raise ValueError(
                f"{name} must be a number or a mapping from days to numbers, got {value!r:.80}"
            )
        return Curve(np.sort(nodes), values[np.argsort(nodes)])


def ask(doubt: str, *answers: str) -> ValueError:
    """A refusal whose answers are arguments that can be pasted into the call."""
    return ValueError(f"{doubt}: pass {' or '.join(answers)}")


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items()) or "nothing"


def listed(values: Iterable[object], most: int = 6) -> str:
    shown = [f"{value!r:.60}" for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
