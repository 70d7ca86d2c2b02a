"""Settles the scale of the ratings in staged events, and stops where they may not mean what they seem to."""

from collections.abc import Collection

from crossrec import limits
from crossrec.data.scales import THUMBS, RatingScale, infer_scale, off_scale
from crossrec.errors import InvalidInputError
from crossrec.files.reading.staging import Staging
from crossrec.storage.domains import Scales

_ENOUGH_TO_JUDGE = 20  # ratings


def settle_scales(
    staging: Staging, stored: Scales, declared: RatingScale | None, provisional: Collection[str] = ()
) -> Scales:
    """The scale of each domain in the files. Ratings outside it become problems.

    It is the declared one, or else the stored one, or else that of an export, or else the smallest that fits.
    The stored scale of a `provisional` domain gives way to ratings that it does not hold.
    """
    workspace, scales = staging.workspace, {}
    extremes = (
        "SELECT domain, min(rating), max(rating), max(scale) FROM staged WHERE problem IS NULL GROUP BY 1 ORDER BY 1"
    )
    domains = workspace.rows(f"{extremes} LIMIT {limits.DOMAINS + 1}")
    if len(stored.keys() | {domain for domain, *_ in domains}) > limits.DOMAINS:
        raise InvalidInputError(f"there can be at most {limits.DOMAINS} domains; is the domain column the right one?")
    for domain, lowest, highest, exported in domains:
        scale = scales[domain] = declared or stored.get(domain) or (RatingScale.parse(exported) if exported else None)
        if lowest is not None:
            if scale is None or (domain in provisional and not declared):
                scale = scales[domain] = infer_scale(lowest, highest)
            if lowest not in scale or highest not in scale:
                workspace.rows(
                    "UPDATE staged SET problem = printf(?, rating) "
                    "WHERE domain = ? AND problem IS NULL AND rating NOT BETWEEN ? AND ?",
                    *(off_scale("%g", domain.replace("%", "%%"), scale), domain, scale.low, scale.high),
                )
    return scales


def refuse_doubtful_ratings(staging: Staging, scales: Scales, settled: Collection[str]) -> None:
    """A rating below the middle of its scale is a rejection, so a misread column would turn likes into their opposite.

    The scale of a `settled` domain is beyond doubt, and only its zeros are looked at.
    """
    for domain, scale in ((domain, scale) for domain, scale in scales.items() if scale):
        ((ratings, zeros, low),) = staging.workspace.rows(
            "SELECT count(rating), count(*) FILTER (rating = 0), count(*) FILTER (rating < ?) "
            "FROM staged WHERE domain = ? AND problem IS NULL",
            *(scale.middle, domain),
        )
        is_large, is_mostly_low = ratings >= _ENOUGH_TO_JUDGE, 2 * low > ratings
        if scale == THUMBS:
            has_odd_zeros = domain not in settled and is_mostly_low and (is_large or zeros == ratings > 1)
        else:  # people use the lowest rating about as often as the other low ones
            has_odd_zeros = (zeros > 1 and 2 * zeros >= ratings) or (zeros >= _ENOUGH_TO_JUDGE and zeros > 0.75 * low)
        if has_odd_zeros and scale.middle > 0:
            raise InvalidInputError(
                f"{zeros:,} of the {ratings:,} ratings in {domain} are 0, and would count as rejections. "
                'Is 0 a rating? If it means "not rated", give --unrated 0, which makes those rows likes. '
                "If it is one, give --unrated none"
            )
        if is_large and is_mostly_low and domain not in settled:
            raise InvalidInputError(
                f"{low:,} of the {ratings:,} ratings in {domain} are below the middle of the scale {scale}, and would "
                'count as rejections. Give --unrated VALUE if one means "not rated", --scale if the scale is another, '
                "--columns rating= if they are no ratings, or --unrated none if this is right"
            )
