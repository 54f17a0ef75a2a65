import copy
import json
from pathlib import Path

import jupytext
import nbformat
import numpy as np
import pytest

import heston_vae as hv
from heston_vae import cli
from heston_vae.core.source import SOURCES_AT_START

NOTEBOOKS = cli.bundled_notebooks()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_paired_parametrised_and_executed(path):
    notebook, script = nbformat.read(path, 4), jupytext.read(path.with_suffix(".py"))
    assert [cell.source for cell in notebook.cells] == [cell.source for cell in script.cells]
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in notebook.cells) == 1
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert str(Path.cwd()) not in json.dumps(outputs)


def test_a_failing_notebook_stops_the_run_and_is_named(tmp_path, monkeypatch):
    for name, code in {"01_bad": "raise ValueError('the cause')", "02_later": "1"}.items():
        notebook = nbformat.read(NOTEBOOKS[0], 4)
        notebook.cells[2:] = [nbformat.v4.new_code_cell(code)]
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    monkeypatch.setattr(cli, "bundled_notebooks", lambda: sorted(tmp_path.glob("*.ipynb")))
    with pytest.raises(SystemExit, match=r"01_bad\.ipynb failed .* the cause"):
        cli.main(["reproduce", "--preset", "quick", "--outputs", str(tmp_path / "résultats 1")])
    assert [path.name for path in (tmp_path / "résultats 1" / "quick").iterdir()] == [
        "01_bad.ipynb"
    ]


def test_copying_never_overwrites(tmp_path):
    (tmp_path / NOTEBOOKS[0].name).write_text("mine")
    cli.main(["notebooks", str(tmp_path)])
    assert len(list(tmp_path.iterdir())) == 13
    assert (tmp_path / NOTEBOOKS[0].name).read_text() == "mine"


@pytest.mark.parametrize("edited", ["pricing.scheme", "vae.loss"])
def test_a_kept_model_is_outdated_by_the_code_behind_it(edited, model, tmp_path, monkeypatch):
    study = hv.Study("quick", tmp_path)
    study.keep(copy.deepcopy(model), "article")
    assert study._kept("article").error == model.error
    name = f"heston_vae.{edited}"
    monkeypatch.setitem(SOURCES_AT_START, name, SOURCES_AT_START[name] + b"# edited")
    assert study._kept("article") is None


def test_a_stopped_study_carries_on_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(hv.Study, "paths", 1000)
    study = hv.Study("quick", tmp_path)
    whole = study.article_surfaces()
    lost, cut, *kept = sorted((tmp_path / "quick" / "data").iterdir())
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:5000])
    stamps = [path.stat().st_mtime_ns for path in kept]
    np.testing.assert_array_equal(study.article_surfaces().vols, whole.vols)
    assert [path.stat().st_mtime_ns for path in kept] == stamps
