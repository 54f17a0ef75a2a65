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

lab: $(READY) notebooks/outputs
	$(BIN)/jupyter lab notebooks

bench: $(READY)
	$(BIN)/pip install --quiet -r requirements.txt -e ".[bench]"
	$(BIN)/python benchmarks/run.py $(ONLY)

# Refreshes what is committed: the notebooks' outputs and the README's pictures.
figures: $(READY) notebooks/outputs
	$(BIN)/jupytext --quiet --to ipynb notebooks/*.py
	$(BIN)/jupyter nbconvert --execute --inplace --log-level WARN notebooks/*.ipynb \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False \
		--CoalesceStreamsPreprocessor.enabled=True --KernelManager.transport_encryption=auto
	cp outputs/full/latent_walk.gif outputs/full/quotes_fit.png figures/
	$(BIN)/python benchmarks/run.py screenshot

# JupyterLab runs a notebook in its own folder; this link lets it reuse what `make reproduce` stored.
notebooks/outputs:
	mkdir -p outputs
	ln -sfn ../outputs $@

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

# Numba notices a change only in a kernel's own file, not in the functions that it calls.
.venv/kernels: .venv/installed $(shell find helpers -name '*.py')
	find helpers -name '*.nb[ic]' -delete
	touch $@
