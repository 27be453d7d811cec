PYTHON ?= python3
# The workstation's environment has everything. The box's has the base install alone.
BIN := .venv/bin
BOX := .venv-box/bin
MODELS := edgeguard/models

.PHONY: demo test lint road-signs aerial samples paper

demo: .venv-box/installed
	$(BOX)/edgeguard check samples/clean
	$(BOX)/edgeguard check samples/attacked; test $$? = 1
	$(BOX)/edgeguard watch samples/clip.mkv

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

road-signs: .venv/installed
	$(BIN)/edgeguard train gtsrb -o work/road-signs.keras
	$(BIN)/edgeguard calibrate work/road-signs.keras gtsrb -o $(MODELS)/road-signs.onnx

aerial: .venv/installed
	@test -d "$(UCMERCED)" || { echo "usage: make aerial UCMERCED=folder-of-class-folders"; exit 2; }
	$(BIN)/edgeguard train "$(UCMERCED)" -o work/aerial.keras --augment overhead --epochs 80
	$(BIN)/edgeguard calibrate work/aerial.keras "$(UCMERCED)" -o $(MODELS)/aerial.onnx --false-alarms 0.05

paper: .venv/installed
	$(BIN)/python benchmarks/paper.py

samples: .venv/installed
	$(BIN)/python samples/draw.py

.venv/installed: EXTRAS := [dev]
.venv/installed .venv-box/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --constraint constraints.txt --editable '.$(EXTRAS)'
	touch $@
