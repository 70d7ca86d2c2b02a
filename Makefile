PORT ?= 8000
PYTHON ?= python3
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test drills image-test lint benchmarks up down

demo: .venv/with-base
	$(BIN)/crossrec demo --port $(PORT)

test: .venv/with-test
	$(BIN)/pytest -n 2 --dist worksteal

drills: .venv/with-test
	$(BIN)/pytest -m drill

image-test: .venv/with-test
	$(BIN)/pytest -m image

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the peers; `.venv/bin/python -m benchmarks NAME` then runs one.
benchmarks: .venv/with-benchmarks

up: .env
	docker compose $(if $(GPU),-f docker-compose.yml -f docker-compose.gpu.yml) up --build --detach --wait

down:
	docker compose down

.env:
	umask 077 && for name in POSTGRES_PASSWORD CROSSREC_API_KEY CROSSREC_ADMIN_KEY; do \
		echo "$$name=$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; done > $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# PyPI's torch brings gigabytes of CUDA. With no NVIDIA card, the CPU build is taken first, if its index can be reached.
.venv/torch: constraints.txt | $(BIN)/python
	nvidia-smi >/dev/null 2>&1 || $(INSTALL) --index-url $(TORCH_INDEX) --retries 1 --timeout 15 --no-deps torch \
		|| echo "torch's CPU build cannot be reached, so it comes from PyPI"
	$(INSTALL) torch
	touch $@

.venv/with-%: pyproject.toml .venv/torch
	$(INSTALL) --editable '.$(if $(filter base,$*),,[$*])'
	touch $@
