# make run [SOURCE=DIR] [NEURAL=1]   a corpus from the bundled sample, or from your videos
# make reproduce [ARGS="--from DIR"] as much of How2 as can be had, and an account of it
# make baselines [ARGS=...]          the paper's models, on the corpus in WORKDIR
# make test                          ruff, mypy and pytest
# make quick                         pytest without the slow tests
# make constraints [ARGS=--upgrade]  bring constraints.txt up to date with pyproject.toml

SUPPORTED := 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))'
# The first supported Python on PATH.
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c $(SUPPORTED) 2>/dev/null && break; done; echo $$python)
WORKDIR ?= $(or $(HOW2_WORKDIR),how2-work)
SUBSET ?= 300h

# The light install leaves it to the first import to compile a module, and that must be kept.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
INSTALLED := .venv/.$(if $(NEURAL),full,light)
# A path as one shell word, whatever is in it.
quoted = '$(subst ','\'',$(value $(1)))'
IN_WORKDIR = -w '$(subst ','\'',$(WORKDIR))'

.PHONY: install run reproduce baselines test quick constraints

install: $(INSTALLED)

run: $(INSTALLED)
	$(BIN)/how2 run $(IN_WORKDIR) $(ARGS) $(if $(value SOURCE),-- $(call quoted,SOURCE),--sample)

# The paper's visual model needs PyTorch.
reproduce: .venv/.$(if $(LIGHT),light,full)
	$(BIN)/how2 run --subset $(SUBSET) $(IN_WORKDIR) $(ARGS)
	$(BIN)/how2 verify $(IN_WORKDIR)

baselines: .venv/.full
	$(BIN)/how2 baselines $(IN_WORKDIR) $(ARGS)

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 $(ARGS)

quick: .venv/.dev
	$(BIN)/pytest -n 2 -m 'not slow' $(ARGS)

# uv keeps the versions that the file already has, unless ARGS says otherwise.
constraints: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra neural --extra cluster --extra cuda --extra dev --output-file constraints.txt \
		--universal --python-version 3.11 --no-annotate --custom-compile-command 'make constraints' --quiet $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c $(SUPPORTED) 2>/dev/null || \
		{ echo "how2 needs Python 3.11 to 3.14. Install one, or name it with PYTHON=/path/to/python." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.light: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --no-compile -e .
	@touch $@

.venv/.full: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing with PyTorch, which takes a few minutes."
	$(INSTALL) -e '.[neural,cluster,faces]'
	@$(BIN)/python -m compileall -q how2
	@touch .venv/.light $@

.venv/.dev: .venv/.full
	$(INSTALL) -e '.[neural,cluster,dev]'
	@touch $@
