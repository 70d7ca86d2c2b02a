# Two images: `--target api`, which has no torch, and `--target worker`, which can do everything.
# The base needs Python 3.11 or later as `python3`, with venv.
ARG PYTHON_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM $PYTHON_IMAGE AS api-build
RUN python3 -m venv /opt/crossrec
ENV PATH=/opt/crossrec/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep=chr(10))" \
      | grep -v '^torch' > requirements.txt \
    && pip install --requirement requirements.txt obstore
COPY . ./
RUN pip install --no-deps .

FROM api-build AS worker-build
# The CPU build of torch is a tenth of the size. Where its index cannot be reached, the next line takes PyPI's.
# docker-compose.gpu.yml overrides both arguments.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ARG EXTRAS=s3
RUN pip install --index-url "$TORCH_INDEX" --retries 2 --no-deps torch || true
RUN pip install ".[$EXTRAS]"

FROM $PYTHON_IMAGE AS runtime
RUN useradd --uid 10001 --create-home crossrec \
    && install --directory --owner crossrec /var/lib/crossrec /var/lib/crossrec/models /var/cache/crossrec
# numba cannot keep compiled code beside a read-only installation.
ENV PATH=/opt/crossrec/bin:$PATH CROSSREC_HOME=/var/lib/crossrec NUMBA_CACHE_DIR=/var/cache/crossrec
USER 10001
WORKDIR /home/crossrec
EXPOSE 8000

FROM runtime AS api
COPY --from=api-build /opt/crossrec /opt/crossrec
CMD ["crossrec", "serve", "--host", "0.0.0.0", "--no-worker"]

FROM runtime AS worker
COPY --from=worker-build /opt/crossrec /opt/crossrec
CMD ["crossrec", "serve", "--host", "0.0.0.0"]
