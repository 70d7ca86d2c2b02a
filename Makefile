PORT ?= 8000
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test drills lint benchmarks up down

demo: .venv/with-base
	$(BIN)/crossrec demo --port $(PORT)

test: .venv/with-test
	$(BIN)/pytest -n 2 --dist worksteal

drills: .venv/with-test
	$(BIN)/pytest -m drill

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

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(if $(filter base,$*),,[$*])'
	touch $@
