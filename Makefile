# Needs only Rust and Python. Every target shares one release build, so the dependencies compile once.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
SEEDS ?= 10000

export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(BIN):$(PATH)

RUST_SOURCES := Cargo.toml Cargo.lock $(shell find src -type f)
EXTENSION := python/casita/_core.abi3.so
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python

# Optimising our own crate twice more would take longer than its Rust tests do without it.
QUICK := --config profile.release.package.casita.opt-level=0

.PHONY: build demo test lint generate bench simulate plant-bugs swat-suite fuzz wheel

build: $(EXTENSION)

demo: build
	casita demo

test: build $(VENV)/.dev
	cargo test --release --locked --quiet $(QUICK)
	pytest --quiet --numprocesses 2 --dist loadfile

lint: $(VENV)/.dev
	cargo fmt --all --check
	cargo clippy --workspace --release --locked --all-targets --features python -- --deny warnings
	ruff format --check .
	ruff check .
	mypy

# The action reference and the type stubs.
generate: build
	python tools/generate.py

bench: build $(VENV)/.dev
	$(UV) --group bench
	python benches/run.py $(JOBS)

simulate:
	CASITA_SEEDS=$(SEEDS) cargo test --release --locked --test simulation -- --nocapture

plant-bugs:
	$(PYTHON) tests/simulation/plant_bugs.py

swat-suite: build $(VENV)/.dev
	python tests/swat_suite/run.py

# Ten minutes for each parser.
fuzz:
	CASITA_FUZZ_SECONDS=600 cargo test --release --locked --test fuzz -- --nocapture

wheel: $(BIN)/maturin
	maturin build --release --locked --sdist --out dist

$(EXTENSION): $(RUST_SOURCES) $(BIN)/maturin
	maturin develop --release --locked --uv
	touch $@

$(BIN)/maturin:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv "maturin>=1.9,<2"

$(VENV)/.dev: pyproject.toml $(BIN)/maturin
	$(UV) --group test --all-extras --requirements pyproject.toml
	touch $@
