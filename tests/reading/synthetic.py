"""Chains whose truth is known, priced by Black's formula apart from the package's own."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import heston_vae as hv

DATE = "2025-03-04"
STRIKES = (90.0, 94.0, 97.0, 100.0, 103.0, 106.0, 110.0)


def smile(k):
    return 0.2 - 0.3 * k + 0.5 * k**2


def chain(days=None, spot=100.0, rate=0.04, forwards=None, level=0.0, strikes=STRIKES, date=DATE):
    """`days` maps each expiry to the true time to it. The truth is in `true_vol` and `true_forward`."""
    days = days or {"2025-04-18": 45, "2025-06-20": 108}
    index = pd.MultiIndex.from_product(
        [days, strikes, ["C", "P"]], names=["expiry", "strike", "type"]
    )
    table = index.to_frame(index=False)
    years, sign = table["expiry"].map(days) / 365, np.where(table["type"] == "C", 1, -1)
    forward = table["expiry"].map(forwards) if forwards else spot * np.exp(rate * years)
    table["strike"] *= spot / 100
    k = np.log(table["strike"] / forward)
    vol = smile(k) + level
    d1 = -k / (vol * years**0.5) + vol * years**0.5 / 2
    d2 = d1 - vol * years**0.5
    price = sign * (forward * norm.cdf(sign * d1) - table["strike"] * norm.cdf(sign * d2))
    price *= np.exp(-rate * years)
    half = np.minimum(2e-4 * spot, price / 100)
    quotes = {"bid": price - half, "ask": price + half}
    return table.assign(date=date, **quotes, true_vol=vol, true_forward=forward)


def vols(**options):
    """The same as one vol for each strike."""
    table = chain(**options).query("type == 'C'").rename(columns={"true_vol": "iv"})
    return table[["date", "expiry", "strike", "iv", "true_forward"]].reset_index(drop=True)


def symbols(table, root="XYZ"):
    expiry, strike = (
        pd.to_datetime(table["expiry"]),
        (1000 * table["strike"]).map("{:08.0f}".format),
    )
    return root + expiry.dt.strftime("%y%m%d") + table["type"] + strike


def assert_true(quotes, days=(45, 108), count=14, level=0.0, tolerance=2e-4):
    table = quotes.table
    assert len(table) == count
    np.testing.assert_allclose(np.unique(table["days"]), days, atol=1e-3)
    np.testing.assert_allclose(table["vol"], smile(table["log_moneyness"]) + level, atol=tolerance)


def written(folder, text, name="quotes.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def answers(source, message, read=None, **options):
    """The refusal must match `message`. Returns each argument that it spells out in full."""
    with pytest.raises(ValueError, match=message) as refusal:
        (read or hv.read_history)(source, **options)
    found = []
    for answer in str(refusal.value).split("pass ", 1)[1].split(" or "):
        spelled = re.match(r"(\w+)=(\{.*\}|'[^']*'|None)", answer)
        if spelled and not re.search(r"\.\.\.|YYYY|HH", spelled[2]):
            found.append({spelled[1]: ast.literal_eval(spelled[2])})
    return found
