PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

PARALLEL := -n auto --dist loadfile --no-loadscope-reorder
# Or else each process that a test starts would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

# A little of every folder, with few subprocesses and little training.
QUICK := tests/core tests/corpus tests/grammar tests/smoothing/test_methods.py \
	tests/dp/chain/test_linear.py tests/tagging/crf/test_crf.py tests/tagging/hmm \
	tests/envs/test_environments.py tests/agents/parser/test_parser.py \
	tests/agents/parser/test_phrases.py tests/agents/search/test_searches.py \
	tests/eval/test_scoring.py tests/eval/test_evaluation.py tests/cli/test_overwriting.py \
	tests/cli/test_other_machines.py
# These reach the dependencies that the quick tests leave out, such as Matplotlib.
WIDER := tests/cli/test_commands.py tests/eval/test_plots.py tests/test_released.py

.PHONY: demo docs test quick lowest lint gpu

demo: $(VENV)/installed
	$(BIN)/parsegym demo

test: $(VENV)/installed-dev
	$(BIN)/pytest $(PARALLEL)

quick: $(VENV)/installed-dev
	$(BIN)/pytest $(PARALLEL) $(QUICK) --ignore tests/core/test_saving.py

# With no extras, and each dependency at the lowest version that pyproject.toml allows.
lowest: $(VENV)/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python build/lowest pytest hypothesis playwright moviepy 'pyparsing<3.3'
	NUMBA_CACHE_DIR=build/lowest/cache build/lowest/bin/pytest $(QUICK) $(WIDER) -k 'not test_ppo'

gpu: $(VENV)/installed-dev
	$(BIN)/python -c 'import torch; assert torch.cuda.is_available(), "PyTorch sees no GPU"'
	$(BIN)/pytest tests/dp tests/agents/scorers/test_neural.py
	$(BIN)/python benchmarks/latent_grammar.py --grammars 5
	$(BIN)/python benchmarks/dp.py --device cuda --grammar out/grammars/5.grammar

# The repository's root is the package, so the checkers need a copy in a folder of that name.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(PIP) --no-deps --target build/installed .
	cd build/installed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p parsegym
	cd build/installed && $(abspath $(BIN))/lint-imports --config ../../pyproject.toml --no-cache

docs: $(VENV)/installed-dev
	$(BIN)/python docs/site/build.py

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) torch
	$(PIP) --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(PIP) --editable '.[dev,docs,sb3,spacy,pretrained,triton,bench]'
	touch $@
