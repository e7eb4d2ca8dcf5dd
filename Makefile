PYTHON ?= python3
BIN := .venv/bin
LABEL_STUDIO := .venv-label-studio/bin/label-studio

.PHONY: demo test test-long faults bench lint test-install install

# Values reach the shell as variables, so that a space or a quote in one stays text.
export IMAGES LABELS SHAPE AUTO PORT DATASETS

demo: install
	@$(BIN)/nextlabel demo --label-studio $(LABEL_STUDIO) $${IMAGES:+--images "$$IMAGES"} \
		$${LABELS:+--labels "$$LABELS"} $${SHAPE:+--shape "$$SHAPE"} $${PORT:+--port "$$PORT"} \
		$(if $(filter-out 0 no false,$(AUTO)),--auto)

test test-long: install .venv/dev-installed .venv-s3/installed
	$(BIN)/pytest -n 3 --dist loadgroup -m '$(if $(filter test,$@),not )long' $(ARGS)

faults: install .venv/dev-installed
	FAULTS=200 ROUNDS=500 $(BIN)/pytest -s tests/faults

bench: install .venv/dev-installed
	$(BIN)/python benchmarks/side_by_side.py $${DATASETS:+"$$DATASETS"}
	$(BIN)/python benchmarks/device.py
	$(BIN)/python benchmarks/large_pool.py
	$(BIN)/python benchmarks/at_scale.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: install .venv/dev-installed
	$(BIN)/pytest tests/installs.py

install: .venv/installed .venv-label-studio/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Use Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	@touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install -c constraints.txt -e '.[dev,label-studio-ml,phrases]'
	@# A peer for the tests. Of what it requires it needs only what `dev` has, and not Jupyter.
	$(BIN)/pip install --no-deps baal==2.1.0
	@touch $@

# Label Studio pins old releases of rq and redis, so it has an environment of its own.
.venv-label-studio/installed: constraints.txt
	$(PYTHON) -m venv .venv-label-studio
	.venv-label-studio/bin/pip install -c constraints.txt label-studio
	@touch $@

# An S3 server for the tests. It needs a newer Flask than label-studio-ml allows.
.venv-s3/installed:
	$(PYTHON) -m venv .venv-s3
	.venv-s3/bin/pip install 'moto[s3]' flask flask-cors
	@touch $@
