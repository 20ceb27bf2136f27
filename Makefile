PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint

# The main job, offline, on a synthetic archive with the layout and shape of MAG240M.
demo: $(VENV)/.base
	$(BIN)/graphprep synth mag240m -o demo/mag240m.zip --scale 0.0005 --force
	$(BIN)/graphprep convert mag240m --raw demo/mag240m.zip -o demo/mag240m \
		--reverse-edges --dedup --memory 512MiB --force
	$(BIN)/graphprep validate demo/mag240m --raw demo/mag240m.zip --memory 512MiB

test: $(VENV)/.dev
	$(BIN)/python -m pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@
