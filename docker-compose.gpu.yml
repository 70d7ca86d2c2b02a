# Gives the worker an NVIDIA GPU: `make up GPU=1`. The host needs the NVIDIA Container Toolkit.
services:
  worker:
    build:
      args:
        TORCH_INDEX: https://download.pytorch.org/whl/cu130
        EXTRAS: s3,gpu
    command: ["crossrec", "worker", "--health-file", "worker.health", "--device", "cuda"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
