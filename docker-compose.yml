# `make up` writes the secrets to .env and starts this.
name: crossrec

x-build: &build
  context: .
  target: api
  args:
    PYTHON_IMAGE: ${PYTHON_IMAGE:-docker.io/library/python:3.11-slim-bookworm}

x-crossrec: &crossrec
  build: *build
  init: true
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  volumes:
    - models:/var/lib/crossrec/models
    - compiled:/var/cache/crossrec
  depends_on:
    migrate:
      condition: service_completed_successfully

x-storage: &storage
  CROSSREC_DATABASE_URL: postgresql://crossrec:${POSTGRES_PASSWORD:?run make up, which writes it to .env}@postgres:5432/crossrec
  CROSSREC_MODEL_STORE: /var/lib/crossrec/models

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: crossrec
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up, which writes it to .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises the database answers on the socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "crossrec"]
      interval: 2s
      retries: 30

  migrate:
    <<: *crossrec
    command: ["crossrec", "migrate"]
    restart: "no"
    environment: *storage
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *crossrec
    command: ["crossrec", "serve", "--host", "0.0.0.0", "--port", "8000", "--workers", "${WORKERS:-2}", "--no-worker"]
    environment:
      <<: *storage
      CROSSREC_API_KEY: ${CROSSREC_API_KEY:?run make up, which writes it to .env}
      CROSSREC_ADMIN_KEY: ${CROSSREC_ADMIN_KEY:?run make up, which writes it to .env}
    ports:
      - "${BIND:-127.0.0.1}:${PORT:-8000}:8000"
    stop_grace_period: 30s
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *crossrec
    build:
      <<: *build
      target: worker
    command: ["crossrec", "worker", "--health-file", "worker.health"]
    environment: *storage
    healthcheck:
      test: ["CMD", "sh", "-c", "find worker.health -mmin -1 | grep -q ."]
      interval: 5s
      start_period: 10m  # it applies the retention first
    # When the cores are contended, the API has its default 1024 shares against these.
    cpu_shares: 128

volumes:
  database:
  models:
  compiled:
