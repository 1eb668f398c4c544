"""Where the cavity method cannot be trusted. Each function gives the reason, or "" for none.

The limits come from comparing it with exact subsampling on tables of many kinds.
"""

from collections.abc import Callable

import numpy as np

from mmtheory.data.cavity import Prediction
from mmtheory.data.population import Population
from mmtheory.data.subsample import fit_to_subsample
from mmtheory.finite.hull import ROUGH
from mmtheory.numerics.arrays import Floats, chunks

NOT_CONVERGED = "the theory did not converge"
_PROBES = 200  # rows that are searched for a twin


def about_table(table: Population) -> str:
    """A reason against using the theory for anything."""
    if table.rank < 20:
        return "there are fewer than 20 independent columns"
    # A twin of a row leaks into its left-out score.
    if _share_with_twin(table.white) > 0.15:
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


def about_critical_size(table: Population, n: float) -> str:
    """A reason against the predicted critical size `n`."""
    if reason := _about_subsamples(table, n, least=30):
        return reason

    def separable(rng: np.random.Generator) -> float:
        rows = rng.permutation(len(table.X))[: round(n)]
        return float(table.hull.take(rows).nearest(ROUGH).point is not None)

    return _spot_check(separable, 0.5, allowed=0.3)


def about_curve(table: Population) -> str:
    """A reason against margins and errors, which unlike separability feel the columns' scales."""
    if _share_with_twin(table.principal - table.principal.mean(axis=0)) > 0.75:
        return "rows nearly repeat, or a few columns dwarf the rest"
    return ""


def about_size(table: Population, n: int, critical: float) -> str:
    """A reason against trying the theory at size `n`."""
    if n > 0.75 * critical:
        return "n is near or past the critical size"
    return _about_subsamples(table, n, least=15)


def about_prediction(
    table: Population, prediction: Prediction | None, n: int, critical: float
) -> str:
    """A reason against the theory's answer at size `n`."""
    if prediction is None:
        return NOT_CONVERGED
    if prediction.spread > (0.5 if n < 0.55 * critical else 0.4):
        return "the margin varies too much between subsamples"
    fit, margin = fit_to_subsample(table, n), prediction.margin
    return _spot_check(lambda rng: fit(rng)["margin"], margin, allowed=0.15 * margin)


def _spot_check(
    draw: Callable[[np.random.Generator], float], expected: float, allowed: float
) -> str:
    """Doubt the theory if the mean of a few exact fits is far from it, and then that of more."""
    rng = np.random.default_rng(0)  # so that the choice of method depends on the table alone
    agrees = (abs(np.mean([draw(rng) for _ in range(k)]) - expected) <= allowed for k in (16, 64))
    return "" if any(agrees) else "a few exact fits disagree with the theory"


def _about_subsamples(table: Population, n: float, least: int) -> str:
    (single, pairs), share = table.contradictions, n / len(table.X)
    if single * share + pairs * share**2 > 0.03:  # one in a subsample makes it inseparable
        return "some rows repeat with the other label"
    expected = n * (1 - abs(table.signs.mean())) / 2
    return f"a subsample has fewer than {least} rows of one class" if expected < least else ""


def _is_ruled_by_outliers(column: Floats, values: Floats) -> bool:
    return bool(
        values.size > 2 and np.median(np.abs(values - np.median(values))) < column.std() / 100
    )


def _share_with_twin(features: Floats) -> float:
    """The share of rows that have another within a tenth of their squared length."""
    lengths = np.einsum("ij,ij->i", features, features)
    probes = np.random.default_rng(0).permutation(len(features))[:_PROBES]
    twins = 0
    for part in chunks(probes.size, len(features), budget=1 << 20):
        own = probes[part]
        excess = lengths - (2 * features[own]) @ features.T  # squared distance less own length
        twins += int(np.sum(np.sum(excess <= -0.9 * lengths[own, None], axis=1) > 1))
    return twins / probes.size
