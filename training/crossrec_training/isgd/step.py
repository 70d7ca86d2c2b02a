"""The implicit step, as plain Python that numba compiles for both the CPU and CUDA."""

from numpy import float32

from crossrec.arrays import Floats, Ints


def take_steps(
    first: int,
    stop: int,
    stride: int,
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

    `keys` has each rating's user, item and domain. Rows are [factors, bias], and a user's goes on with an offset for
    each domain. Penalties are for factors, bias and offset, and pull toward the priors; an offset's prior is 0. With
    the prediction linearised as g·θ, the proximal step has a closed form. For the error e, the rate γ, and
    c = 1 / (1 + γλ) for each parameter:

        s = γ (e + Σ (1 − c) g (θ − prior)) / (1 + γ Σ c g²)        θ ← prior + c (θ − prior + s g)
    """
    width, one = items.shape[1] - 1, float32(1)
    for n in range(first, stop, stride):
        u, i, offset = keys[n, 0], keys[n, 1], width + 1 + keys[n, 2]
        c_user, c_item = one / (one + rate * user_penalties[u, 0]), one / (one + rate * item_penalties[i, 0])
        c_user_bias, c_item_bias = one / (one + rate * user_penalties[u, 1]), one / (one + rate * item_penalties[i, 1])
        c_offset = one / (one + rate * user_penalties[u, 2])

        # What the prediction would be after the pull toward the priors alone, and how much a unit of s adds to that.
        user_bias = user_priors[u, width] + c_user_bias * (users[u, width] - user_priors[u, width])
        item_bias = item_priors[i, width] + c_item_bias * (items[i, width] - item_priors[i, width])
        prediction, reach = user_bias + item_bias + c_offset * users[u, offset], c_user_bias + c_item_bias + c_offset
        for k in range(width):
            p, q = users[u, k], items[i, k]
            pulled = user_priors[u, k] + c_user * (p - user_priors[u, k])
            prediction += q * pulled + p * (c_item - one) * (q - item_priors[i, k])
            reach += c_user * q * q + c_item * p * p
        s = rate * (ratings[n] - prediction) / (one + rate * reach)

        for k in range(width):
            p, q = users[u, k], items[i, k]
            users[u, k] = user_priors[u, k] + c_user * (p - user_priors[u, k] + s * q)
            items[i, k] = item_priors[i, k] + c_item * (q - item_priors[i, k] + s * p)
        users[u, width], items[i, width] = user_bias + c_user_bias * s, item_bias + c_item_bias * s
        users[u, offset] = c_offset * (users[u, offset] + s)
