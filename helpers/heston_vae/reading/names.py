"""What the columns of a quote table may be called."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from heston_vae.core.calendar import TRADING_DAY
from heston_vae.reading.arguments import ask, listed
from heston_vae.reading.cells import CURRENCIES

# Compared in lower case, without spaces or punctuation. Where several are present, the first wins.
_SPELLINGS = {
    "date": "date quotedate actdate valuationdate asofdate asof datadate pricingdate sessiondate "
    "businessdate observationdate snapshotdate capturedate tradingdate tradedate traddt datum fecha",
    "time": "quotedatetime quotereadtime quotetime quotetimestamp snapshot snapshottime snapshotts "
    "capturets capturetime capturedat fetchedat downloadtime datetime timestamp creationtimestamp tsevent "
    "tsrecv quoteunixtime ts time hour msofday",
    "days": "days dte actualdte calendardays",
    "weeks": "weeks",
    "months": "months",
    "years": "years texp yte yearfraction",
    "trading_days": "tradingdays businessdays busdays",
    "expiry": "expirationdate expirydate expdate exdate expiredate expirdate expirydt xprydt "
    "maturitydate expiration expiry expires maturity tenor term exp ttm tte timetomaturity "
    "timetoexpiry timetoexpiration expirationtimestamp expirytime expirationtime expiryts matdt "
    "lasttradedateorcontractmonth tau t",
    "strike": "strike strikeprice strikes strikepr strkpric strkpx exerciseprice basispreis k",
    "log_moneyness": "logmoneyness logstrike logforwardmoneyness lnk/f logk/f",
    "moneyness": "moneyness spotmoneyness forwardmoneyness fwdmoneyness moneynessspot moneynessforward "
    "moneynessfwd strikespot strikeforward k/s k/s0 k/f relativestrike",
    "delta": "delta forwarddelta spotdelta",
    "type": "optiontype cpflag callput putcall callorput right cp pc optiontyp optntp opttype "
    "contracttype iscall flag type side kind",
    "bid": "bid bestbid bidprice bestbidprice geld achat compra denaro 买价 买入价 buy",
    "ask": "ask bestoffer bestask askprice bestaskprice offer brief vente venda venta lettera 卖价 卖出价 "
    "sell",
    "price": "mid midprice midpoint mark markprice price optionprice premium settlement settle "
    "settlementprice settleprice settlepr sttlmpric dailysettlementprice dailysettlemprice "
    "close closeprice closingprice clspric lastprice last lastsale "
    "lasttradeprice latest ltp",
    "bid_vol": "bidvol bidiv ivbid volbid",
    "ask_vol": "askvol askiv ivask volask",
    "vol": "iv impliedvolatility impliedvol implvolatility implvol impvol ivol midvol midiv ivmid markiv "
    "ivm volatility sigma vol",
    "spot": "spot spotprice indexprice underlyingspot stockprice stkpx indexlevel s0 s",
    "underlying_price": "underlyingprice underlyinglast underlyingclose underlyingvalue underlyingmid "
    "undprice undclose undrlygpric",
    "forward": "forward fwd implfwd impfwd forwardprice impliedforward fwdprice future futures futureprice "
    "futuresprice futuressettle futuresettle underlyingfuture f",
    "forward_points": "forwardpoints fwdpoints fwdpts swappoints",
    "discount": "discount discountfactor df",
    "rate": "rate zerorate riskfree riskfreerate interestrate domesticrate irate r rd",
    "dividend": "dividend dividendyield divyield divrate implyld foreignrate q",
    "weight": "weight",
    "symbol": "contractsymbol optionsymbol contractname contractid instrumentname optionroot option "
    "contract symbol instrument calls puts",
    "root": "root rootsymbol tradingclass",
    "underlying": "underlyingsymbol underlyingticker underlying underlyingasset actsymbol ticker tckrsymb "
    "pair currencypair ccypair basecurrency asset stock secid",
    "exercise": "exercisestyle optionstyle exercisetype exercise style",
    "morning": "amsettlement",
    "surface": "surface",
}
ROLES = tuple(_SPELLINGS)
STRIKES = ("strike", "log_moneyness", "moneyness", "delta")
DAYS_IN = {
    "days": 1.0,
    "weeks": 7.0,
    "months": 365 / 12,
    "years": 365.0,
    "trading_days": TRADING_DAY,
}
MATURITIES = (*DAYS_IN, "expiry")
PRICES, VOLS = ("bid", "ask", "price"), ("vol", "bid_vol", "ask_vol")
VALUES = PRICES + VOLS
CARRY = ("spot", "underlying_price", "forward", "forward_points", "discount", "rate", "dividend")
NUMERIC = (*STRIKES, *VALUES, *CARRY, "weight")
_KNOWN = {
    spelling: (role, rank)
    for role, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate(spellings.split())
}
GIVEN, _QUALIFIED, _GUESSED = -1, 100, 200  # ranks
_QUALIFIERS = re.compile(
    rf"^(option|opt|px)|(px|price|eod|\d{{4}}|pct|percent|pa|utc|gmt|[ec][sd]?t|{'|'.join(CURRENCIES).lower()})$"
)
_SIDE_MARKS = {"call": "calls?|ce|c", "put": "puts?|pe|p"}
_TIME_UNITS = {"days": "d|days?", "weeks": "w|wks?|weeks?", "months": "m|mo|mths?|months?"}
_TIME_UNITS |= {"years": "y|yrs?|years?"}
_MATURITY = (
    "(?:time)?(?:to|until)?(?:maturity|expiry|expiration|expire|exp|tenor|term|ttm|tte|tau|t|time)"
)
# Words that make a column something else than a price: "Bid Size", "Underlying Ask".
_NOT_A_PRICE = re.compile(
    "size|sz|qty|quantity|amount|volume|lots|count|orders|date|time|exch|venue|cond|spread|chg|change|"
    "und|stock|spot|index|fut|fwd|forward|open|high|low|prev|delta|gamma|vega|theta|yield|rate"
)


class Column(NamedTuple):
    role: str = ""
    rank: int = 0
    side: str = ""  # "call" or "put", if the name says so


def simplified(name: object) -> str:
    """Letters and digits of any script. Also drops the ".1" that pandas gives a repeated name."""
    text = re.sub(r"(?<=\D)\.\d+$", "", unicodedata.normalize("NFKC", str(name)).casefold().strip())
    return re.sub(r"(?<!\bk)/|[^\w/]|_", "", text)


def says_percent(name: str) -> bool:
    return bool(re.search(r"%|pct|percent", name, re.I))


def _time_unit(text: str) -> str:
    """As in "Maturity (months)" or "years to expiry". "Expiry Month" is a calendar's, not a length."""
    for unit, words in _TIME_UNITS.items():
        if re.fullmatch(f"{_MATURITY}(in)?({words})|({words})(?=to|until){_MATURITY}", text):
            return "" if re.search("^exp.*(day|month|year)$", text) else unit
    return ""


def _plain_role(text: str) -> tuple[str, int]:
    if text in _KNOWN:
        return _KNOWN[text]
    if unit := _time_unit(text):
        return unit, _QUALIFIED
    rest = _QUALIFIERS.sub("", text)
    if rest != text and len(rest) > 1:
        role, rank = _plain_role(rest)
        if role and not (text.endswith("price") and role in ("underlying", "symbol", "date")):
            return role, rank + _QUALIFIED - ("eod" in text)
    return "", 0


def _bid_or_ask(name: str) -> tuple[str, int]:
    """Any other name with such a word: it must not give way to a last trade unnoticed."""
    text, spaced = simplified(name), re.sub(r"(?<=[a-z])(?=[A-Z])|[\d_]", " ", name).lower()
    is_bid = bool(re.search(r"\bbid|bid\b", spaced))
    is_ask = bool(re.search(r"\b(ask|offer)|(?<![tm])(ask|offer)\b", spaced))
    if is_bid == is_ask or _NOT_A_PRICE.search(text):
        return "", 0
    suffix = "_vol" if re.search(r"vol|\biv|iv\b", spaced) else ""
    depth = re.search(r"(?<!\d)\d(?!\d)", text)  # in an order book
    return ("bid" if is_bid else "ask") + suffix, _GUESSED + (int(depth[0]) if depth else 0)


@lru_cache(4096)
def recognise(name: str) -> Column:
    without_unit = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", name.strip())
    for text in (
        simplified(name),
        simplified(without_unit),
        simplified(re.sub(r"^(details|day|last_quote)\.", "", name)),
    ):
        if (found := _plain_role(text))[0]:
            return Column(*found)
        for side, marks in _SIDE_MARKS.items():
            for mark in marks.replace("s?", f"s|{side}").split("|"):
                for rest in text.removeprefix(mark), text.removesuffix(mark):
                    role, rank = _plain_role(rest or "price")
                    if (
                        rest != text
                        and (rest or len(mark) > 2)
                        and role in (*VALUES, "delta", "symbol")
                    ):
                        return Column(role, rank, side)
    named_side = re.search("call|put", name, re.I)
    return Column(*_bid_or_ask(name), named_side[0].lower() if named_side else "")


class Vocabulary:
    """The usual names, and the user's `columns`, which may be written either way round."""

    def __init__(self, columns: Mapping[str, str | None] | None) -> None:
        self.own: dict[str, Column] = {}
        self.ignored: set[str] = set()
        for first, second in (columns or {}).items():
            role, name = (first, second) if self._column(first).role else (second, first)
            if not (column := self._column(role)).role:
                raise ValueError(
                    f"columns must pair a column with one of {', '.join(ROLES)}; got {first!r}: {second!r}"
                )
            if name is None:
                self.ignored |= {column.role, *["underlying_price"] * (column.role == "spot")}
            else:
                self.own[str(name).strip()] = column

    @staticmethod
    def _column(role: object) -> Column:
        side, _, rest = str(role).partition("_")
        if side in _SIDE_MARKS and rest in VALUES:
            return Column(rest, GIVEN, side)
        role = {"option_type": "type"}.get(str(role), role)
        return Column(str(role), GIVEN) if role in ROLES else Column()

    def given(self, role: str) -> bool:
        return any(column.role == role for column in self.own.values())

    def read(self, header: Sequence[str]) -> list[Column]:
        """Each name's role. One that the user has given to a column goes to no other."""
        usual = [recognise(name[:200]) for name in header]
        taken = {(column.role, column.side) for column in self.own.values()}
        if any(column.role in MATURITIES for column in self.own.values()):
            taken |= {(role, "") for role in MATURITIES}
        if any(column.role in STRIKES for column in self.own.values()):
            taken |= {(role, "") for role in STRIKES}
        columns = [
            Column()
            if (column.role, column.side) in taken or column.role in self.ignored
            else column
            for column in usual
        ]
        for name, own in self.own.items():
            for place in places_of(name, header):
                has_unit = own.role == "expiry" and usual[place].role in DAYS_IN
                role = usual[place].role if has_unit else own.role
                columns[place] = Column(role, GIVEN, own.side or usual[place].side)
        return columns


def places_of(name: str, header: Sequence[str]) -> list[int]:
    """Where a name that the user gave stands: exactly so, or else however it is spelled."""
    exact = [n for n, text in enumerate(header) if re.sub(r"(?<=\D)\.\d+$", "", text) == name]
    text = simplified(name)
    loose = [n for n, other in enumerate(header) if text and simplified(other) == text]
    return [n for n, text in enumerate(header) if text == name and not exact] or exact or loose


def best_places(header: Sequence[str], columns: Sequence[Column], side: str = "") -> dict[str, int]:
    """The position of the best column for each role, among those named for `side` or for none."""
    found: dict[str, list[tuple[bool, int, int]]] = {}
    for place, (role, rank, own) in enumerate(columns):
        if role and own in ("", side):
            found.setdefault(role, []).append((own != side, rank, place))
    for role in {"bid", "ask"} & found.keys():
        tied = {header[place] for *key, place in found[role] if tuple(key) == min(found[role])[:2]}
        if len(set(map(simplified, tied))) > 1:
            answers = (f"columns={ {role: name} }" for name in sorted(tied))
            raise ask(f"the {role} could be any of {listed(sorted(tied))}", *answers)
    return {role: min(places)[2] for role, places in found.items()}
