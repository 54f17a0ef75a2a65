"""Each market's clock, and which roots belong to one underlying."""

import datetime
import re
from typing import NamedTuple

from heston_vae.core.calendar import holidays
from heston_vae.core.clock import NEW_YORK, US_CLOSE, US_OPEN
from heston_vae.reading import cells, dates
from heston_vae.reading.arguments import Reading, ask

OVERNIGHT_OPENS = 20.25  # Cboe's session for index options
# These settle at the open. Their weekly roots settle at the close, except the VIX's.
MORNING_ROOTS = ("SPX", "NDX", "RUT", "DJX", "VIX", "VIXW")
_FAMILIES = {"SPXW": "SPX", "SPXQ": "SPX", "SPXPM": "SPX", "GSPC": "SPX", "NDXP": "NDX"}
_FAMILIES |= {"RUTW": "RUT", "RUTQ": "RUT", "VIXW": "VIX", "DJXW": "DJX", "XBT": "BTC"}
_FUTURE = re.compile(r"/?([A-Z\d]{1,3})[FGHJKMNQUVXZ]\d{1,2}")
# Some are also the tickers of shares, whose files show it by a spot or by their options' symbols.
FUTURES_ROOTS = {
    "ES",
    "NQ",
    "RTY",
    "YM",
    "CL",
    "BZ",
    "NG",
    "HO",
    "RB",
    "GC",
    "SI",
    "HG",
    "ZN",
    "ZB",
    "ZF",
    "ZC",
    "ZS",
    "ZW",
}
_COINS = ["BTC", "ETH", "SOL", "XRP", "BNB", "DOGE", "MATIC", "AVAX", "TRX", "PAXG"]

_INDICES = {  # whose options are European, beside those with a market of their own below
    *(
        "XEO",
        "XND",
        "MRUT",
        "MXEA",
        "MXEF",
        "NANOS",
        "SOX",
        "XAU",
        "HGX",
        "SPIKE",
        "SP",
        "ESTX",
        "STOXX",
    ),
    *(
        "AEX",
        "CAC",
        "SMI",
        "OSMI",
        "UKX",
        "FTSE",
        "IBEX",
        "MIB",
        "OMX",
        "OMXS",
        "OBX",
        "WIG",
        "GDAXI",
    ),
    *(
        "NKY",
        "NK",
        "TOPIX",
        "HSI",
        "HSCEI",
        "KOSPI",
        "TXO",
        "TAIEX",
        "XJO",
        "IBOV",
        "SSE",
        "CSI",
        "INDEX",
    ),
}


class Market(NamedTuple):
    name: str = ""  # blank if it is not known, and so keeps New York's hours
    zone: str = NEW_YORK
    opens: float | None = US_OPEN  # None if it never shuts
    close: float = US_CLOSE  # the hour of quotes that state none
    settles: float = US_CLOSE
    overnight: bool = False
    on_futures: bool = False  # so each expiry has an underlying price of its own
    underlying: str = ""

    @property
    def is_us(self) -> bool:
        return self.zone == NEW_YORK and self.opens is not None

    def trades_on(self, date: datetime.date) -> bool:
        if self.opens is None:
            return True
        is_holiday = self.name and self.is_us and date in holidays(self.zone, date.year).tolist()
        return date.weekday() < 5 and not is_holiday

    def trading_day_before(self, date: datetime.date) -> datetime.date:
        date -= datetime.timedelta(days=1)
        return date if self.trades_on(date) else self.trading_day_before(date)


UNKNOWN = Market(overnight=True)
US_LISTED = Market("US listed options")
US_INDEX = Market("US index options", overnight=True)
VIX = Market("VIX options", settles=US_OPEN, overnight=True, on_futures=True)
FUTURES = Market("options on futures", opens=None, on_futures=True)
FX = Market("FX options", opens=None, close=10.0, settles=10.0)
CRYPTO = Market("crypto options", "UTC", None, 8.0, 8.0, on_futures=True)
NSE = Market("Indian options", "Asia/Kolkata", 9.25, 15.5, 15.5)
_BY_NAME = {
    **dict.fromkeys(("SPX", "XSP", "RUT", "NDX", "DJX"), US_INDEX),
    "VIX": VIX,
    **dict.fromkeys(("NIFTY", "BANKNIFTY", "FINNIFTY", "MIDCPNIFTY", "SENSEX"), NSE),
    **dict.fromkeys(("DAX", "ODAX"), Market("DAX options", "Europe/Berlin", 9.0, 17.5, 13.0)),
    **dict.fromkeys(
        ("SX5E", "OESX"), Market("Euro Stoxx options", "Europe/Berlin", 9.0, 17.5, 12.0)
    ),
}


def root_of(name: str) -> str:
    """Without a vendor's dressing: ^SPX, $SPX.X and "SPX Index" are SPX; BTC-28AUG26 is BTC."""
    name = re.sub(
        r"^(SYN\.|[\^_$./]|I:)|\.X$|( [A-Z]{2})? (INDEX|EQUITY|CURNCY)$", "", name.upper()
    )
    if is_pair(pair := re.sub("[-/_ ]", "", name)):
        return pair
    return re.sub(rf"^({'|'.join(_COINS)})([-_/].*|USD[TC]?)$", r"\1", name).strip()


def is_pair(name: str) -> bool:
    return name[:3] in cells.CURRENCIES and name[3:] in cells.CURRENCIES


def is_future(root: str) -> bool:
    return bool(_FUTURE.fullmatch(root))


def family_of(root: str, among_futures: bool) -> str:
    """SPXW is SPX's, the adjusted XYZ1 is XYZ's, and the futures CLK5 and CLM5 are CL's."""
    if among_futures and (future := _FUTURE.fullmatch(root)):
        return future[1]
    root = re.sub(r"(?<=[A-Z])\d$", "", root)
    return _FAMILIES.get(root, root)


def market_of(family: str, has_us_symbols: bool) -> Market:
    if family in _BY_NAME:
        return _BY_NAME[family]
    if has_us_symbols:
        return US_LISTED
    return CRYPTO if family in _COINS else FX if is_pair(family) else UNKNOWN


def is_usually_american(market: Market) -> bool:
    """As options on futures are, and on anything with a ticker that is not an index's."""
    if market.name not in ("", US_LISTED.name):
        return market.name == FUTURES.name
    return (
        bool(re.fullmatch(r"[A-Z]{1,5}([./-][A-Z])?", market.underlying))
        and market.underlying not in _INDICES
    )


def as_user_says(market: Market, reading: Reading) -> Market:
    """A settlement in another zone is another market's, whose trading hours we do not know."""
    if reading.settlement is None:
        return market
    time = dates.find_time(reading.settlement)
    if not time or not (time.zone or re.fullmatch(r"[\d:apm. ]+", reading.settlement.lower())):
        doubt = f"settlement must be an hour, with or without a zone; got {reading.settlement!r}"
        raise ask(doubt, "settlement='15:30 Asia/Kolkata'")
    if time.zone is None or str(time.zone) == market.zone:
        return market._replace(settles=time.hour)
    return market._replace(zone=str(time.zone), opens=None, close=time.hour, settles=time.hour)
