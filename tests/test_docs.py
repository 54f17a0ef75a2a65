"""The manual's examples run, in the order in which they are written."""

import re
from pathlib import Path

import pytest
import QuantLib as ql

import heston_vae as hv

ROOT = Path(__file__).parents[1]


@pytest.mark.filterwarnings("error:do not trust")
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/api.md",
        "docs/fitting.md",
        "docs/using-a-fit.md",
        "docs/risk.md",
        "docs/explorer.md",
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("heston_vae.latent.train.BOX_SURFACES", 64)
    hv.example_chain().to_csv("chain.csv", index=False)
    names = {}
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    with ql.SavedSettings():
        exec("\n".join(examples), names)
    assert names["fit"].in_range


def test_every_public_name_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text("utf-8")
    written = set(re.findall(r"(?:`?\bhv\.|`)(\w+)", manual))  # whole names, and in code
    assert set(hv.__all__) - written == set()
    assert set(re.findall(r"\bhv\.(\w+)", manual)) - {"name"} <= set(hv.__all__)
