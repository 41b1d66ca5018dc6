PYTHON ?= python3
BIN := .venv/bin
PAGES := $(wildcard book/*.py book/manual/*.py)
# Jupyter finds its kernel, and the tests find the commands, in this environment first.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: book pdf test setup lint sync picture pins

book: setup
	$(BIN)/lossbook build

# Writes _build/latex/lossbook.pdf. It needs XeLaTeX and latexmk: see book/manual/running.md.
pdf: setup
	LATEXMKOPTS=-silent $(BIN)/jupyter-book build . --builder pdflatex --warningiserror --keep-going

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else \
	  "The pins need Python 3.11 to 3.14, not " + sys.version.split()[0] + \
	  ". Name another, as in: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint requirements.txt --editable ".[lab,test]"
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pairs the notebooks with their scripts, and lists the pages whose outputs a build may keep.
sync: setup
	$(BIN)/jupytext --quiet --sync $(PAGES)
	$(BIN)/python tests/known_pages.py

picture: setup
	$(BIN)/python docs/three_losses.py

# torch pins its own CUDA packages, which differ between platforms.
# The newest soupsieve refuses Python before 3.11.5, such as Debian 12's.
# Keep jsonschema at 4.24. Beside JupyterLab, later ones add over a second to every papermill run.
pins:
	$(BIN)/pip freeze --exclude-editable | grep -vE '^(nvidia-|cuda-|triton|soupsieve)' > requirements.txt
