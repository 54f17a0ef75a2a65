# Not 3.15: torch 2.13, nutpie and numba-cuda have no builds for it.
PYTHON ?= python$(shell cat .python-version)
PRESET ?= full
OUTPUTS ?= outputs
# The CUDA pricer's packages are installed where there is an NVIDIA driver, or with CUDA=1.
CUDA ?= $(if $(shell command -v nvidia-smi),1,0)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
READY := .venv/installed $(if $(filter 1,$(CUDA)),.venv/cuda)

.PHONY: reproduce test lint resolve oldest newest lab bench figures

reproduce: $(READY)
	$(BIN)/heston-vae reproduce --preset "$(PRESET)" --outputs "$(OUTPUTS)"

test: lint
	$(BIN)/pytest
	$(BIN)/heston-vae reproduce --preset quick --outputs "$(OUTPUTS)"
	$(BIN)/pytest -m experiment

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

resolve: $(READY)
	$(BIN)/python .ci/resolve.py

# The tests at either end of pyproject.toml's ranges. Each downloads its own torch.
oldest: RESOLUTION = lowest-direct
newest: RESOLUTION = highest
oldest newest: $(READY)
	$(BIN)/uv venv --clear --python $(PYTHON) build/$@
	$(BIN)/uv pip install --python build/$@ --resolution $(RESOLUTION) -e .
	$(BIN)/uv pip install --python build/$@ hypothesis jupytext mpmath openpyxl playwright pytest xlwt
	build/$@/bin/pytest
	build/$@/bin/heston-vae reproduce --preset quick --outputs build/$@/outputs

lab: $(READY)
	$(BIN)/heston-vae lab

bench: $(READY)
	$(BIN)/pip install --quiet -r requirements.txt -e ".[bench]"
	$(BIN)/python benchmarks/run.py $(ONLY)

# Refreshes what is committed: the notebooks' outputs and the README's pictures. Of a notebook and its
# script, the newer one wins. They start from an empty folder, so every result is made anew.
figures: export HESTON_VAE_ROOT := $(CURDIR)/build/figures
figures: $(READY)
	rm -rf build/figures
	$(BIN)/jupytext --quiet --sync notebooks/*.py
	$(BIN)/jupyter nbconvert --execute --inplace --log-level WARN notebooks/*.ipynb \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False \
		--CoalesceStreamsPreprocessor.enabled=True --KernelManager.transport_encryption=auto
	cp build/figures/outputs/full/latent_walk.gif build/figures/outputs/full/quotes_fit.png figures/
	$(BIN)/python benchmarks/run.py screenshot

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

.venv/cuda: .venv/installed
	$(BIN)/pip install --quiet -r requirements.txt -e ".[cuda]"
	touch $@
