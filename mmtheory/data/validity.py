"""Where the cavity method is known to fail. Each function gives a reason, or "" if there is none.

The limits come from comparing it with exact subsampling on tables of many kinds;
docs/your-data.md lists them.
"""

from collections.abc import Callable

import numpy as np

from mmtheory.data.cavity import Prediction
from mmtheory.data.population import Population
from mmtheory.data.subsample import fit_to_subsample
from mmtheory.finite.hull import SEPARABILITY_ONLY
from mmtheory.numerics.arrays import Floats, chunks

NOT_CONVERGED = "the theory did not converge"
_ROWS_SEARCHED = 200  # for a near-repeat; enough to know the share that has one to about 3%


def reason_against_theory(table: Population) -> str:
    """A reason against using the theory on this table at all."""
    if table.rank < 20:
        return "there are fewer than 20 independent columns"
    # The theory takes a left-out row to be unseen, which it is not if a near-repeat stays in.
    if _share_nearly_repeated(table.whitened) > 0.15:
        return "many rows repeat, or nearly"
    # A few rows with the same indicators can overlap long before the rest do.
    distinct = [np.unique(column) for column in table.X.T]
    indicators = sum(1 < values.size <= 5 for values in distinct)
    if table.rank < len(table.X) - 1 and indicators > table.rank / 2:
        return "most columns are indicators or small counts"
    # Whitening shrinks the ordinary values of such a column until the theory ignores it.
    if any(map(_is_ruled_by_outliers, table.X.T, distinct)):
        return "a column has extreme outliers"
    return "" if table.predicted_critical_size else NOT_CONVERGED


def reason_against_critical_size(table: Population, n: float) -> str:
    """A reason against the predicted critical size `n`."""
    if reason := _reason_in_labels(table, n, least_of_a_class=30):
        return reason

    def separable(rng: np.random.Generator) -> float:
        rows = rng.permutation(len(table.X))[: round(n)]
        return float(table.hull.take(rows).nearest(SEPARABILITY_ONLY).point is not None)

    return _reason_in_exact_fits(separable, expected=0.5, tolerance=0.3)


def reason_against_curve(table: Population) -> str:
    """A reason against margins and errors, which unlike separability depend on columns' scales."""
    if _share_nearly_repeated(table.principal - table.principal.mean(axis=0)) > 0.75:
        return "rows nearly repeat, or a few columns dwarf the rest"
    return ""


def reason_against_size(table: Population, n: int, critical: float) -> str:
    """A reason against trying the theory at size `n`."""
    if n > 0.75 * critical:
        return "n is near or past the critical size"
    return _reason_in_labels(table, n, least_of_a_class=15)


def reason_against_prediction(
    table: Population, prediction: Prediction | None, n: int, critical: float
) -> str:
    """A reason against the theory's answer at size `n`."""
    if prediction is None:
        return NOT_CONVERGED
    if prediction.relative_sd > (0.5 if n < 0.55 * critical else 0.4):
        return "the margin varies too much between subsamples"
    fit, margin = fit_to_subsample(table, n), prediction.margin
    return _reason_in_exact_fits(lambda rng: fit(rng)["margin"], margin, tolerance=0.15 * margin)


def _reason_in_exact_fits(
    draw: Callable[[np.random.Generator], float], expected: float, tolerance: float
) -> str:
    """A reason if the mean of a few draws is far from `expected`, and that of more draws too."""
    rng = np.random.default_rng(0)  # so that the choice of method depends on the table alone
    for count in (16, 64):
        if abs(np.mean([draw(rng) for _ in range(count)]) - expected) <= tolerance:
            return ""
    return "a few exact fits disagree with the theory"


def _reason_in_labels(table: Population, n: float, least_of_a_class: int) -> str:
    """A reason if subsamples of size `n` often hold a contradiction, or few rows of one class."""
    (zero_rows, opposite_pairs), share = table.contradictions, n / len(table.X)
    if zero_rows * share + opposite_pairs * share**2 > 0.03:
        return "some rows repeat with the other label"
    if n * (1 - abs(table.signs.mean())) / 2 < least_of_a_class:
        return f"a subsample has fewer than {least_of_a_class} rows of one class"
    return ""


def _is_ruled_by_outliers(column: Floats, values: Floats) -> bool:
    return bool(
        values.size > 2 and np.median(np.abs(values - np.median(values))) < column.std() / 100
    )


def _share_nearly_repeated(features: Floats) -> float:
    """The share of rows whose squared distance to another is under a tenth of their own square."""
    squares = np.einsum("ij,ij->i", features, features)
    searched = np.random.default_rng(0).permutation(len(features))[:_ROWS_SEARCHED]
    repeated = 0
    for part in chunks(searched.size, len(features), budget=1 << 20):
        rows = searched[part]
        # This is |x - x'|^2 <= 0.1 |x|^2 with |x|^2 taken from both sides. Each row finds itself.
        near = squares - (2 * features[rows]) @ features.T <= -0.9 * squares[rows, None]
        repeated += int(np.sum(near.sum(axis=1) > 1))
    return repeated / searched.size
