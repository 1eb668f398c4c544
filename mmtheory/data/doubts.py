"""Where the cavity method cannot be trusted. Each function gives the reason, or "" for none.

The limits come from comparing it with exact subsampling on tables of many kinds.
"""

import numpy as np

from mmtheory.data.cavity import Prediction
from mmtheory.data.population import Population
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
    low, high = table.X.min(axis=0), table.X.max(axis=0)
    indicators = np.all((low == table.X) | (high == table.X), axis=0) & (low < high)
    if table.rank < len(table.X) - 1 and indicators.sum() > table.rank / 2:
        return "most columns are indicators"
    # Whitening shrinks the ordinary values of such a column until the theory ignores it.
    if any(map(_is_ruled_by_outliers, table.X.T)):
        return "a column has extreme outliers"
    return "" if table.predicted_critical_size else NOT_CONVERGED


def about_critical_size(table: Population, n: float) -> str:
    """A reason against the predicted critical size `n`."""
    return _about_class_counts(table, n, least=30)


def about_curve(table: Population) -> str:
    """A reason against margins and errors, which unlike separability feel the columns' scales."""
    if _share_with_twin(table.principal - table.principal.mean(axis=0)) > 0.75:
        return "rows nearly repeat, or a few columns dwarf the rest"
    return ""


def about_size(table: Population, n: int, critical: float) -> str:
    """A reason against trying the theory at size `n`."""
    if n > 0.75 * critical:
        return "n is near or past the critical size"
    return _about_class_counts(table, n, least=15)


def about_prediction(prediction: Prediction | None, n: int, critical: float) -> str:
    """A reason against the theory's answer at size `n`."""
    if prediction is None:
        return NOT_CONVERGED
    if prediction.spread > (0.5 if n < 0.55 * critical else 0.4):
        return "the margin varies too much between subsamples"
    return ""


def _about_class_counts(table: Population, n: float, least: int) -> str:
    expected = n * (1 - abs(table.signs.mean())) / 2
    return f"a subsample has fewer than {least} rows of one class" if expected < least else ""


def _is_ruled_by_outliers(column: Floats) -> bool:
    values = np.unique(column)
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
