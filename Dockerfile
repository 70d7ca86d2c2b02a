FROM python:3.11-slim-bookworm AS build
# The CPU build of torch is a tenth of the size. docker-compose.gpu.yml overrides both arguments.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ARG EXTRAS=s3
RUN python -m venv /opt/crossrec
ENV PATH=/opt/crossrec/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt ./
RUN pip install --index-url "$TORCH_INDEX" --no-deps --constraint constraints.txt torch
COPY . ./
RUN pip install --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home crossrec \
    && install --directory --owner crossrec /var/lib/crossrec /var/lib/crossrec/models /var/cache/crossrec
COPY --from=build /opt/crossrec /opt/crossrec
# numba cannot keep compiled code beside a read-only installation.
ENV PATH=/opt/crossrec/bin:$PATH CROSSREC_HOME=/var/lib/crossrec NUMBA_CACHE_DIR=/var/cache/crossrec
USER 10001
WORKDIR /home/crossrec
EXPOSE 8000
CMD ["crossrec", "serve", "--host", "0.0.0.0"]
