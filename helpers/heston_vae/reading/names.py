"""What the columns of a quote table may be called."""

import re
from collections.abc import Mapping, Sequence

# Compared in lower case, without spaces or punctuation. Where several are present, the first wins.
_SPELLINGS = {
    "date": "date quotedate actdate valuationdate asofdate asof datadate pricingdate tradedate",
    "days": "days dte daystoexpiry daystoexpiration daystomaturity maturitydays expirydays",
    "years": "years texp yearstoexpiry yearstomaturity maturityyears expiryyears yearfraction",
    "expiry": "expirationdate expirydate expdate exdate expiredate maturitydate expiration expiry "
    "maturity tenor term exp ttm timetomaturity timetoexpiry tau t",
    "strike": "strike strikeprice strikes exerciseprice k",
    "log_moneyness": "logmoneyness logstrike",
    "moneyness": "moneyness strikespot relativestrike",
    "delta": "delta",
    "type": "optiontype cpflag callput putcall right cp type",
    "bid": "bid bestbid bidprice",
    "ask": "ask bestoffer bestask askprice offer",
    "price": "mid midprice mark price optionprice premium settlement settle close lastprice last lastsale",
    "bid_vol": "bidvol bidiv ivbid volbid",
    "ask_vol": "askvol askiv ivask volask",
    "vol": "iv impliedvolatility impliedvol implvolatility implvol midvol midiv markiv volatility vol",
    "spot": "spot spotprice underlyingprice underlyinglast stockprice indexlevel",
    "forward": "forward fwd implfwd forwardprice impliedforward",
    "discount": "discount discountfactor",
    "rate": "rate zerorate riskfree riskfreerate interestrate r",
    "dividend": "dividend dividendyield divyield implyld q",
    "weight": "weight",
    "symbol": "contractsymbol optionsymbol contractname symbol calls puts root",
    "underlying": "underlyingsymbol ticker secid",
    "morning": "amsettlement",
}
ROLES = tuple(_SPELLINGS)
STRIKES = ("strike", "log_moneyness", "moneyness", "delta")
MATURITIES = ("days", "years", "expiry")
VALUES = ("bid", "ask", "price", "bid_vol", "ask_vol", "vol")
_KNOWN = {
    spelling: (role, rank)
    for role, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate(spellings.split())
}


def simplified(name: object) -> str:
    """Also drops a unit in brackets, and the ".1" that pandas gives a repeated name."""
    return re.sub(r"\.\d+$|(?<=\w)\s*\((%|\$|[a-z]{3})\)|[^a-z0-9]", "", str(name).lower().strip())


class Vocabulary:
    """The usual names, and the user's `columns`, which may be written either way round."""

    def __init__(self, columns: Mapping[str, str] | None) -> None:
        self.own: dict[str, tuple[str, int]] = {}
        for first, second in (columns or {}).items():
            role, name = (first, second) if first in ROLES else (second, first)
            role = {"option_type": "type"}.get(role, role)
            if role not in ROLES:
                raise ValueError(
                    f"columns must pair a column with one of {', '.join(ROLES)}; got {first!r}: {second!r}"
                )
            self.own[simplified(name)] = role, -1

    def look_up(self, name: object) -> tuple[str, int, str]:
        """A column's role ("" if none), its rank, and "call" or "put" if its name says so."""
        text = simplified(name)
        if found := self.own.get(text) or _KNOWN.get(text):
            return *found, ""
        for side in ("call", "put"):
            for rest in re.sub(f"^({side}s?|{side[0]})", "", text), re.sub(f"{side}s?$", "", text):
                role, rank = _KNOWN.get(rest or "price", ("", 0))
                if rest != text and role in VALUES:
                    return role, rank, side
        return "", 0, ""

    def places(self, header: Sequence[object], side: str = "") -> dict[str, int]:
        """The position of the best column for each role, among those named for `side` or for none."""
        found = [(*self.look_up(name), place) for place, name in enumerate(header)]
        ranked = sorted(
            (
                (own != side, rank, place, role)
                for role, rank, own, place in found
                if own in ("", side)
            )
        )
        return {role: place for *_, place, role in reversed(ranked) if role}
