"""Run with NUMBA_ENABLE_CUDASIM=1, which must be set before numba is imported."""

import numpy as np
import torch

from crossrec_training.models.isgd.cpu import CpuPass
from crossrec_training.models.isgd.gpu import CudaPass
from crossrec_training.models.isgd.step import Tables

# No two ratings share a user or an item, so their order cannot matter. There are more than one grid's worth.
COUNT = 200
rng = np.random.default_rng(0)
users, items, domains = (
    part.astype(np.int32) for part in (np.arange(COUNT), rng.permutation(COUNT), rng.integers(0, 2, COUNT))
)
ratings = (users, items, domains, rng.normal(size=COUNT).astype(np.float32))
start = [torch.rand(COUNT, width) for width in (7, 5, 5, 5, 3, 3)]
on_cpu, on_gpu = (Tables(*(table.clone() for table in start)) for _ in range(2))

CpuPass(*ratings, 0)(on_cpu, 0.1)
CudaPass(*ratings, 0, torch.device("cpu"))(on_gpu, 0.1)

assert (on_gpu[0] != start[0]).any(dim=1).all()
torch.testing.assert_close(on_gpu, on_cpu)
