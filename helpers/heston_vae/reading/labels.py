"""The labels along a matrix of vols: "3M", "90%", "25D Put", "RR25 Bid", "iv_90_1m"."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from heston_vae.reading import cells, dates
from heston_vae.reading.names import DAYS_IN

# Rows hold a label's kind and field as their places in these. "delta" does not say whose.
KINDS = ("", "delta", "call", "put", "atm", "risk reversal", "butterfly")
CALL, PUT, ATM, RISK_REVERSAL, BUTTERFLY = range(KINDS.index("call"), len(KINDS))
FIELDS = ("vol", "bid_vol", "ask_vol", "spread")
SPREAD = FIELDS.index("spread")

_FIGURE = r"(?<![\d.,])(\d+(?:[.,]\d+)?)"
_UNITS = r"(d)(?:ays?)?|(w)(?:ks?|eeks?)?|(m)(?:os?|ths?|onths?)?|([yj])(?:rs?|ears?|ahre?)?"
_TENOR = re.compile(rf"{_FIGURE} ?(?:{_UNITS})(?![a-z])")
_SHORT_TENORS = {"on": "1d", "o/n": "1d", "overnight": "1d", "sw": "1w", "s/w": "1w"}
_MARKS = {
    "call": "calls?|c",
    "put": "puts?|p",
    "risk reversal": "rr|risk ?rev(?:ersal)?|r",
    "butterfly": "bf|b?fly|butterfly|str(?:angle)?|b",
}
_KIND, _DELTA = "|".join(_MARKS.values()), "(?:delta|dlt|δ|d)"
_BY_DELTA = [
    re.compile(rf"(?P<size>{_FIGURE}) ?%? ?{_DELTA}?[ -]?(?P<kind>{_KIND})(?![a-z])"),
    re.compile(
        rf"(?<![a-z])(?P<kind>{_KIND}) ?{_DELTA}? ?(?P<size>{_FIGURE})(?: ?{_DELTA})?(?![\d.]| ?[wmy](?!id))"
    ),
    re.compile(rf"(?P<size>-?{_FIGURE}) ?(?:delta|δ)(?P<kind>)"),
    re.compile(rf"(?:delta|dlt|δ) ?(?P<size>-?{_FIGURE})(?P<kind>)"),
]
_AT_THE_MONEY = re.compile(r"(?<![a-z])(atm[fs]?|dns|dn)(?![a-z])|atm(?=vol|iv)")
_FIELD_OF = {"mid": "vol", "bid": "bid_vol", "ask": "ask_vol", "offer": "ask_vol"}
_FIELD_OF |= {"spread": "spread", "sprd": "spread"}
_FIELD = re.compile(rf"(?<![a-z])({'|'.join(_FIELD_OF)})(?![a-z])")
_FILLER = re.compile(r"(imp(lied)?|i)? ?vol(atility|s)?|iv|moneyness|mny|strike|\b[km]\b")
_EXTRA_FIGURE = re.compile(rf"(?<![a-z\d])-?{_FIGURE} ?%?")


class Label(NamedTuple):
    maturity: str = ""  # a tenor or a date, as written
    strike: str = ""  # a number as written, or nothing at the money
    kind: str = ""
    field: str = ""
    rest: str = ""  # other words

    @property
    def has_strike(self) -> bool:
        return bool(self.strike or self.kind)

    @property
    def is_whole(self) -> bool:
        """It places a vol by itself, as in a history in wide form."""
        return bool(self.maturity) and self.has_strike

    @property
    def is_label(self) -> bool:
        """Other words are allowed only where it is plainly one."""
        if self.kind or self.is_whole:
            return True
        return bool(self.maturity or self.strike or self.field) and not self.rest


def tenor_days(text: str) -> float | None:
    """Of "3M", "2 weeks" or "1Y6M"."""
    text = _SHORT_TENORS.get(text.lower(), text.lower())
    if not text or _TENOR.sub("", text).strip():
        return None
    lengths = list(DAYS_IN.values())
    parts = _TENOR.finditer(text)
    return sum(float(m[1].replace(",", ".")) * lengths[(m.lastindex or 0) - 2] for m in parts)


@lru_cache(4096)
def parse(written: str) -> Label:
    text = unicodedata.normalize("NFKC", written[:200]).strip()
    if cells.is_number(text):
        return Label(maturity=text) if dates.find_date(text) else Label(strike=text)
    if offset := re.fullmatch(r"atmf? ?([-+]) ?(\d.*)", text, re.I):
        return Label(strike=offset[1] + offset[2])
    if tenor_days(text) is not None or dates.is_month(text):
        return Label(maturity=text)
    if date := dates.find_date(text):
        if not parse(text.replace(date[0], " ")).is_label or dates.find_time(text):
            return Label(maturity=text)
        return parse(text.replace(date[0], " "))._replace(maturity=date[0])

    text = re.sub(r"(?<=[a-z])\.\d+$", "", text.casefold().replace("_", " "))
    text = re.sub(r"(?<=^[a-z]{6})v(?=\d)", " atm ", text)  # a terminal's EURUSDV1M
    parts: dict[str, str] = {}

    def take(found: re.Match[str] | None, **named: str) -> None:
        nonlocal text
        if found:
            parts.update(named or {"strike": found[0].strip()})
            text = f"{text[: found.start()]} {text[found.end() :]}"

    if found := next(filter(None, (pattern.search(text) for pattern in _BY_DELTA)), None):
        kinds = (kind for kind, marks in _MARKS.items() if re.fullmatch(marks, found["kind"]))
        take(found, strike=found["size"], kind=next(kinds, "delta"))
    else:
        found = _AT_THE_MONEY.search(text)
        take(found, kind="atm")
    if found := _TENOR.search(text):
        take(found, maturity=found[0])
    if found := _FIELD.search(text):
        take(found, field=_FIELD_OF[found[1]])
    text = re.sub(r"(?<=\w)-|-(?=\D)", " ", _FILLER.sub(" ", re.sub(r"\b[km](?=\d)", " ", text)))
    if "kind" not in parts:
        take(_EXTRA_FIGURE.search(text))
    return Label(**parts, rest=" ".join(re.findall(r"\w+", text)))
