PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PIP := $(BIN)/python -m pip
CPU_TORCH := $(shell grep '^torch==' constraints.txt)+cpu
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
SERVERS := .venv/servers

.PHONY: install cpu-torch demo lint browser test test-slow

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	test -n "$(CUDA)" -o "$$(uname)" != Linux || nvidia-smi > /dev/null 2>&1 || $(MAKE) --no-print-directory cpu-torch
	$(PIP) install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# PyPI's torch for Linux brings gigabytes of CUDA. The CPU build is looked for in pip's own sources and then, unless
# pip's settings name an index or forbid one, in PyTorch's.
cpu-torch: | $(BIN)/python
	@$(PIP) install --quiet --no-deps $(CPU_TORCH) 2> /dev/null \
	|| { ! $(PIP) config list | grep -Eq '\.(index-url|no-index)=' \
	&& $(PIP) install --quiet --no-deps --retries 0 --timeout 10 --index-url $(TORCH_INDEX) $(CPU_TORCH) 2> /dev/null; } \
	|| echo "No CPU build of torch was found, so the usual one is installed."

demo: install
	$(BIN)/python run_search.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The web page is tested in a real browser. Root gets Debian's, as in CI; for anyone else who has none, that is skipped.
browser:
	@if command -v chromedriver > /dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && [ -f /etc/debian_version ]; then \
	apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium chromium-driver > /dev/null \
	|| echo "Chromium was not installed, so the tests in a browser are skipped."; \
	else echo "Install Chromium and its chromedriver, or the tests in a browser are skipped."; fi

test: lint browser
	$(BIN)/pytest

# A real S3 server and a real LLM server. Without them, the tests that need one are skipped.
$(SERVERS): | $(BIN)/python
	@micromamba create --quiet --yes --prefix $(abspath $@) --override-channels --channel conda-forge seaweedfs 'llama.cpp=*=cpu*' \
	|| echo "SeaweedFS and llama.cpp were not installed, so their tests may be skipped. They come through micromamba."

test-slow: install browser $(SERVERS)
	PATH="$$PATH:$(abspath $(SERVERS))/bin" $(BIN)/pytest -m slow -rs
