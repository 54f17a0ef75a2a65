PYTHON ?= python3
PRESET ?= full
OUTPUTS ?= outputs
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
READY := .venv/installed .venv/kernels

.PHONY: reproduce test lint lab bench figures

reproduce: $(READY)
	$(BIN)/heston-vae reproduce --preset "$(PRESET)" --outputs "$(OUTPUTS)"

test: lint
	$(BIN)/pytest
	$(BIN)/heston-vae reproduce --preset quick --outputs "$(OUTPUTS)"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# JupyterLab runs a notebook in its own folder; the link lets it reuse what `make reproduce` stored.
lab: $(READY)
	mkdir -p outputs && ln -sfn ../outputs notebooks/outputs
	$(BIN)/jupyter lab notebooks

bench: $(READY)
	$(BIN)/pip install --quiet -c requirements.txt -e ".[bench]"
	$(BIN)/python benchmarks/run.py $(ONLY)

# Refreshes what is committed: the notebooks' outputs and the README's pictures.
figures: $(READY)
	$(BIN)/jupytext --to ipynb notebooks/*.py
	$(BIN)/jupyter execute --inplace notebooks/*.ipynb

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

# Numba notices a change only in a kernel's own file, not in the functions that it calls.
.venv/kernels: .venv/installed $(shell find helpers -name '*.py')
	find helpers -name '*.nb[ic]' -delete
	touch $@
