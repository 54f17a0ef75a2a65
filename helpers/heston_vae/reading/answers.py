"""The reader's arguments as a person types them, and the ones that a message asks for."""

import ast
import re
from typing import Any

OPTIONS = {
    "events": "a date of earnings or an announcement",
    "date": "of the quotes, as in '2026-01-30 11:00'; among many, it picks one",
    "expiry": "for a file that has none; among many, it picks one",
    "underlying": "picks one of several, or names the market",
    "spot": "in the strikes' currency",
    "forward": "a number, or DAYS=FORWARD",
    "rate": "a decimal, or DAYS=RATE",
    "dividend": "a yield or foreign rate, as a decimal, or DAYS=YIELD",
    "exercise": "american or european",
    "cash_dividends": "DATE=AMOUNT",
    "option_type": "call or put, for rows that do not say",
    "settlement": "the hour of expiry, as in '15:30 Asia/Tokyo'",
    "timezone": "of stamps that state none",
    "sheet": "of a workbook: its name or number",
    "separator": "of a text file",
    "encoding": "of a text file",
    "columns": "ROLE=NAME, as in strike=Basispreis or spot=None",
    "units": "settles a doubt that an error has named, as in 'dates=day first'",
}
_TEXT = ("date", "underlying", "settlement", "separator", "encoding")
ARGUMENT = re.compile(rf"\b({'|'.join(OPTIONS)})=(\{{.*?\}}|'[^']*'|[-\w.]*\w)?")


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def value_of(name: str, texts: list[str]) -> Any:
    """What an option would be in Python."""
    if name in _TEXT:
        if len(texts) > 1:
            raise ValueError(f"{name} takes one value, got {texts}")
        return texts[0].replace(r"\t", "\t")
    values = [_literal(text) for text in texts]
    for n, text in enumerate(values):
        if isinstance(text, str) and "=" in text:
            key, value = text.split("=", 1)
            values[n] = {_literal(key): _literal(value)}
    if name in ("spot", "forward", "rate", "dividend") and isinstance(values[-1], str):
        raise ValueError(
            f"{name} must be a number such as 1.09, with 4% as 0.04; got {texts[-1]!r}"
        )
    if all(isinstance(value, dict) for value in values):
        return {key: item for value in values for key, item in value.items()}
    if name == "events":
        return values[0] if isinstance(values[0], list | tuple) else ",".join(texts).split(",")
    return values[0] if len(values) == 1 else values


def spelled(found: re.Match[str]) -> list[tuple[str, str]] | None:
    """An `ARGUMENT`'s values as they would be typed, each with its key if it is a mapping."""
    value = _literal(found[2] or "")
    if value is None:
        return None
    pairs = value.items() if isinstance(value, dict) else [("", value)]
    return [(str(key), "..." if item is Ellipsis else str(item)) for key, item in pairs]


def asked_in(message: str) -> dict[str, list[str]]:
    """The answers that it offers, by argument: "rate", or with its key, "units dates"."""
    asked: dict[str, list[str]] = {}
    for found in ARGUMENT.finditer(message):
        for key, text in spelled(found) or []:
            choices = asked.setdefault(f"{found[1]} {key}".strip(), [])
            choices += [] if text in ("", "...", *choices) or "YYYY" in text else [text]
    return asked
