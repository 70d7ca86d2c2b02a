"""The implicit step, as plain Python that numba compiles for both the CPU and CUDA."""

from collections.abc import Callable
from typing import NamedTuple

from numpy import float32
from torch import Tensor

from crossrec.arrays import Floats, Ints


class Tables(NamedTuple):
    """Rows are [factors, bias], and a user's goes on with an offset for each domain, whose prior is 0."""

    users: Tensor
    items: Tensor
    user_priors: Tensor
    item_priors: Tensor
    user_penalties: Tensor  # for each rating: on the factors, the bias and the offset
    item_penalties: Tensor


def make_steps(
    lanes: int = 1, add_lanes: Callable[[float32], float32] = float32, fixed_width: int = 0
) -> Callable[..., None]:
    """On a GPU, several `lanes` share out one rating's factors, and a width that is known ahead unrolls the loops."""

    def take_steps(
        first: int,
        stop: int,
        stride: int,
        thread: int,
        rate: float32,
        users: Floats,
        items: Floats,
        user_priors: Floats,
        item_priors: Floats,
        user_penalties: Floats,
        item_penalties: Floats,
        keys: Ints,
        ratings: Floats,
    ) -> None:
        """Moves a user and an item toward each of some ratings in turn, with the gradient taken at the new point.

        `keys` has each rating's user, item and domain. With the prediction linearised as g·θ, the proximal step has
        a closed form. For the error e, the rate γ, and c = 1 / (1 + γλ) for each parameter:

            s = γ (e + Σ (1 − c) g (θ − prior)) / (1 + γ Σ c g²)        θ ← prior + c (θ − prior + s g)
        """
        width, one = fixed_width if fixed_width > 0 else items.shape[1] - 1, float32(1)
        for n in range(first, stop, stride):
            u, i, offset = keys[n, 0], keys[n, 1], width + 1 + keys[n, 2]
            c_user, c_item = one / (one + rate * user_penalties[u, 0]), one / (one + rate * item_penalties[i, 0])
            c_user_bias = one / (one + rate * user_penalties[u, 1])
            c_item_bias = one / (one + rate * item_penalties[i, 1])
            c_offset = one / (one + rate * user_penalties[u, 2])

            # What the prediction would be after the pull toward the priors alone, and what a unit of s adds to that.
            user_bias = user_priors[u, width] + c_user_bias * (users[u, width] - user_priors[u, width])
            item_bias = item_priors[i, width] + c_item_bias * (items[i, width] - item_priors[i, width])
            user_offset, product, reach = c_offset * users[u, offset], float32(0), float32(0)
            for turn in range((width + lanes - 1) // lanes):
                k = turn * lanes + thread % lanes
                if lanes == 1 or k < width:  # with one lane there is no test left, so the loop vectorises
                    p, q = users[u, k], items[i, k]
                    pulled = user_priors[u, k] + c_user * (p - user_priors[u, k])
                    product += q * pulled + p * (c_item - one) * (q - item_priors[i, k])
                    reach += c_user * q * q + c_item * p * p
            error = ratings[n] - (user_bias + item_bias + user_offset + add_lanes(product))
            s = rate * error / (one + rate * (c_user_bias + c_item_bias + c_offset + add_lanes(reach)))

            for turn in range((width + lanes - 1) // lanes):
                k = turn * lanes + thread % lanes
                if lanes == 1 or k < width:
                    p, q = users[u, k], items[i, k]
                    users[u, k] = user_priors[u, k] + c_user * (p - user_priors[u, k] + s * q)
                    items[i, k] = item_priors[i, k] + c_item * (q - item_priors[i, k] + s * p)
            if thread % lanes == 0:
                users[u, width], items[i, width] = user_bias + c_user_bias * s, item_bias + c_item_bias * s
                users[u, offset] = user_offset + c_offset * s

    return take_steps
