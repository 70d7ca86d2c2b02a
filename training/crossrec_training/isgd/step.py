"""The implicit step, as plain Python that numba compiles for both the CPU and CUDA."""

from numpy import float32

from crossrec.arrays import Floats


def implicit_step(
    user: Floats,
    item: Floats,
    user_prior: Floats,
    item_prior: Floats,
    user_penalties: Floats,
    item_penalties: Floats,
    domain: int,
    rating: float32,
    rate: float32,
) -> None:
    """Moves one user and one item toward one rating, with the gradient taken at the new point.

    Rows are [factors, bias], and a user's goes on with an offset for each domain. Penalties are for factors, bias
    and offset, and pull toward the priors; an offset's prior is 0. With the prediction linearised as g·θ, the
    proximal step has a closed form. For the error e, the rate γ, and c = 1 / (1 + γλ) for each parameter:

        s = γ (e + Σ (1 − c) g (θ − prior)) / (1 + γ Σ c g²)        θ ← prior + c (θ − prior + s g)
    """
    width, one = len(item) - 1, float32(1)
    offset = width + 1 + domain
    c_user, c_item = one / (one + rate * user_penalties[0]), one / (one + rate * item_penalties[0])
    c_user_bias, c_item_bias = one / (one + rate * user_penalties[1]), one / (one + rate * item_penalties[1])
    c_offset = one / (one + rate * user_penalties[2])

    # What the prediction would be after the pull toward the priors alone, and how much a unit of s adds to that.
    user_bias = user_prior[width] + c_user_bias * (user[width] - user_prior[width])
    item_bias = item_prior[width] + c_item_bias * (item[width] - item_prior[width])
    prediction, reach = user_bias + item_bias + c_offset * user[offset], c_user_bias + c_item_bias + c_offset
    for k in range(width):
        p, q = user[k], item[k]
        prediction += q * (user_prior[k] + c_user * (p - user_prior[k])) + p * (c_item - one) * (q - item_prior[k])
        reach += c_user * q * q + c_item * p * p
    s = rate * (rating - prediction) / (one + rate * reach)

    for k in range(width):
        p, q = user[k], item[k]
        user[k] = user_prior[k] + c_user * (p - user_prior[k] + s * q)
        item[k] = item_prior[k] + c_item * (q - item_prior[k] + s * p)
    user[width], item[width] = user_bias + c_user_bias * s, item_bias + c_item_bias * s
    user[offset] = c_offset * (user[offset] + s)
