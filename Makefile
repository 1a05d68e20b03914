# make run [SOURCE=DIR] [LIGHT=1]    a corpus from the bundled sample, or from your videos
# make reproduce [ARGS="--from DIR"] as much of How2 as can be had, and an account of it
# make baselines [ARGS=...]          the paper's models, on the corpus in WORKDIR
# make test                          ruff, mypy and pytest
# make quick                         pytest without the slow tests

PYTHON ?= python3
WORKDIR ?= $(or $(HOW2_WORKDIR),how2-work)
SUBSET ?= 300h

# The light install leaves it to the first import to compile a module, and that must be kept.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
INSTALLED := .venv/.$(if $(LIGHT),light,full)
# A path as one shell word, whatever is in it.
quoted = '$(subst ','\'',$(value $(1)))'
IN_WORKDIR = -w '$(subst ','\'',$(WORKDIR))'

.PHONY: install run reproduce baselines test quick

install: $(INSTALLED)

run: $(INSTALLED)
	$(BIN)/how2 run $(IN_WORKDIR) $(ARGS) $(if $(value SOURCE),-- $(call quoted,SOURCE),--sample)

reproduce: $(INSTALLED)
	$(BIN)/how2 run --subset $(SUBSET) $(IN_WORKDIR) $(ARGS)
	$(BIN)/how2 verify $(IN_WORKDIR)

baselines: .venv/.full
	$(BIN)/how2 baselines $(IN_WORKDIR) $(ARGS)

test: .venv/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 $(ARGS)

quick: .venv/.full
	$(BIN)/pytest -n 2 -m 'not slow' $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "how2 needs Python 3.11 or newer: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/.light: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e .
	@touch $@

.venv/.full: pyproject.toml | $(BIN)/pip
	@echo "Installing with PyTorch, which takes a few minutes. LIGHT=1 leaves it out."
	$(BIN)/pip install --quiet -e '.[neural,cluster,dev]'
	@$(BIN)/python -m compileall -q how2
	@touch .venv/.light $@
