"""Log(strike / forward), from a strike or from a moneyness over the spot or the forward."""

import itertools

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading import crosschecks
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.labels import ATM
from heston_vae.reading.layouts import Stack
from heston_vae.reading.rows import Rows, first_known, typical

_IMMATERIAL = 1e-3  # in log-moneyness
_OVER = r"{0} ?money|moneyness ?(over |vs )?{0}|(strike|k) ?/ ?({0}|{1})\b|% (of )?{0}|strike ?{0}"
_ZERO_CARRY = "The carry is not known, so vols are placed as if the forward were the spot."


def from_strikes(rows: Rows, reading: Reading) -> Array:
    forward = rows["forward"]
    if np.isnan(forward).all():
        if np.isnan(forward := rows["spot"]).all():
            raise ask("the table has strikes but nothing that gives a forward", "spot=", "forward=")
        reading.note(_ZERO_CARRY)
    k = np.where(rows["kind"] == ATM, 0, np.log(rows["strike"] / forward))
    crosschecks.check_strikes(rows, k)
    return k


def _disagreement(rows: Rows, k: Array) -> float:
    """How far each smile's vols lie from the one's before it, at the same log-moneyness."""
    smiles = np.split(np.arange(rows.size), np.flatnonzero(np.diff(rows["smile"])) + 1)[:20]
    misses = [
        np.interp(k[later], k[earlier], rows["vol"][earlier], np.nan, np.nan) - rows["vol"][later]
        for earlier, later in itertools.pairwise(smiles)
    ]
    misses_known = np.abs(np.concatenate([[], *misses]))
    misses_known = misses_known[np.isfinite(misses_known)]
    return float(misses_known.mean()) if misses_known.size > 5 else np.nan


def _spot_from_forwards(rows: Rows) -> Array:
    """The first two forwards, carried back to today."""
    snapshots, days, logs = rows.by("snapshot"), rows["days"], np.log(rows["forward"])
    first = snapshots.least(days)[snapshots.codes]
    second = snapshots.least(np.where(days > first, days, np.nan))[snapshots.codes]
    near, far = (
        snapshots.any_one(np.where(days == one, logs, np.nan))[snapshots.codes]
        for one in (first, second)
    )
    return np.exp(near - (far - near) * first / (second - first))


def from_moneyness(rows: Rows, stack: Stack, reading: Reading) -> Array:
    ratio = rows["moneyness"]
    in_percent = (rows["moneyness%"] == 1) | (typical(np.abs(ratio)) > 3)
    ratio = ratio / np.where(in_percent, 100, 1) + (reading.said("strike") == "offset")
    with np.errstate(invalid="ignore", divide="ignore"):
        over_forward = np.where(rows["kind"] == ATM, 0, np.log(ratio))
    spot = first_known(rows["spot"], _spot_from_forwards(rows))
    growth = np.log(first_known(rows["forward"] / spot, rows["growth"]))
    over_spot = over_forward - np.nan_to_num(growth)

    named, named_spot = (
        stack.mentions(_OVER.format(*words)) for words in (("(forward|fwd)", "f"), ("spot", "s0?"))
    )
    is_terminal = "stated_spot" in rows and (rows["moneyness%"] == 1).any() and stack.has_matrix
    misses = {"spot": _disagreement(rows, over_spot), "forward": _disagreement(rows, over_forward)}
    if named != named_spot:
        evidence, why = "forward" if named else "spot", "as the table says"
    elif "stated_forward" not in rows:
        evidence, why = "spot", "since no forward is stated"
    elif is_terminal:
        evidence, why = "spot", "as in a terminal's matrix that states one"
    elif np.nanmax(np.abs(growth), initial=0) < _IMMATERIAL and np.isfinite(growth).any():
        evidence, why = "forward", "which is as good as the spot here"
    elif min(misses.values()) < max(misses.values()) / 5:
        evidence, why = min(misses, key=misses.__getitem__), "since the smiles then coincide"
    else:
        evidence, why = None, ""
    over = reading.settle(
        "moneyness", evidence, "moneyness could be the strike over the spot or over the forward"
    )
    reading.note(
        f"Moneyness is the strike over the {over}, {'as given' if reading.said('moneyness') else why}."
    )
    if over == "forward":
        return over_forward
    if np.isnan(growth).all():
        if "stated_forward" in rows:
            raise ask("moneyness is over the spot, which the table does not state", "spot=")
        reading.note(_ZERO_CARRY)
    rows["spot"], rows["strike"] = spot, spot * np.exp(over_forward)
    return over_spot
