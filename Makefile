PYTHON ?= python3
VENV ?= .venv
# Installed before the package, which accepts any recent torch: left to itself, pip takes the newest build,
# with several GB of CUDA libraries. `make run TORCH=torch` lifts the pin.
TORCH ?= torch==2.13.0
# Another index for torch alone, such as https://download.pytorch.org/whl/cpu for a build without CUDA.
TORCH_INDEX ?=
TEXT ?= Anna Berg said that Halden Bank will open a new office in Madrid on Friday.

VENV_PYTHON := $(VENV)/bin/python
# Compiling every module of torch and transformers is most of an install's time. Python compiles those in use.
INSTALL := $(VENV_PYTHON) -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test gpu lint docs commands

run: $(VENV)/.installed
	$(VENV_PYTHON) -m spacy dpstruct show en_dpstruct_sm "$(TEXT)"
	$(VENV_PYTHON) -m spacy project run all

# Ordered by their number of tests, the files with a few slow ones would come last, and leave cores idle.
test: $(VENV)/.installed-test
	$(VENV_PYTHON) -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Needs a GPU, and CuPy in the environment: see docs/gpu.md.
gpu: $(VENV)/.installed-test $(VENV)/.installed-benchmark
	$(INSTALL) --no-deps supar==1.1.4
	$(VENV_PYTHON) -m pytest -m gpu -rs
	$(VENV_PYTHON) -m benchmarks.decoders --device cuda

lint: $(VENV)/.installed-lint
	$(VENV_PYTHON) -m ruff check .
	$(VENV_PYTHON) -m mypy

# Builds site/. Its search needs a server, such as `.venv/bin/python -m mkdocs serve`.
docs: $(VENV)/.installed-docs
	$(VENV_PYTHON) -m mkdocs build --strict

# Writes docs/commands.md from the commands' help.
commands: $(VENV)/.installed
	$(VENV_PYTHON) -m scripts.command_reference

$(VENV)/.installed: pyproject.toml
	test -x $(VENV_PYTHON) || $(PYTHON) -m venv $(VENV)
	$(INSTALL) $(TORCH) $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
	$(INSTALL) --editable . --editable pipelines/en_dpstruct_sm --editable pipelines/en_dpstruct_core_sm
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --editable ".[$*]"
	touch $@
