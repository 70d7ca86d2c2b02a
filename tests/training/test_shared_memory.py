from multiprocessing import Pipe

import pytest
import torch

from crossrec.threads import in_parallel
from crossrec_training.runtime.shared_memory import SharedSums


@pytest.mark.parametrize("size", [2, 3])
def test_every_process_gets_the_sums_whatever_the_length_type_and_layout(size):
    def tensors(rank):
        draws = torch.randint(100, (2**22 + 1,), generator=torch.Generator().manual_seed(rank))
        return [draws.float(), draws[:1].double(), draws[:600].view(20, 30).T.clone()]

    pipes, ends = zip(*(Pipe() for _ in range(1, size)), strict=True)

    def add_up(rank):
        shared, own = SharedSums("sums", rank, size, [ends[rank - 1]] if rank else pipes), tensors(rank)
        for each in own:
            shared.all_reduce(each)
        return own

    expected = [sum(parts) for parts in zip(*map(tensors, range(size)), strict=True)]
    for found in in_parallel(add_up, range(size), size):
        assert all(map(torch.equal, found, expected))


def test_a_lost_process_ends_the_wait():
    pipe, end = Pipe()
    end.close()
    with pytest.raises(EOFError):
        SharedSums("sums", 0, 2, [pipe]).all_reduce(torch.ones(3))
