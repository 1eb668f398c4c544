"""One classification trial: draw, fit, measure."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmtheory.classification import IndependentFeatures, RandomFeatures
from mmtheory.finite.max_margin import fit_signs
from mmtheory.numerics.arrays import Floats
from mmtheory.simulation.checkpoint import digest
from mmtheory.simulation.estimators import LOSSES, fit_loss
from mmtheory.simulation.populations import IndependentEntries, Population, RandomLayer, Sampler
from mmtheory.simulation.surrogate import surrogate_of_signs


@dataclass(frozen=True, eq=False)
class Experiment:
    """The checked arguments of `simulate`. Calling it runs one trial."""

    model: IndependentFeatures | RandomFeatures
    n: int
    p: int
    d: int | None
    features: str | Sampler | None
    loss: str | None
    ridge: float | None
    kappa: float | None
    test_size: int
    entries: IndependentEntries | None  # the same in every trial, unlike a random layer

    def __call__(self, rng: np.random.Generator) -> dict[str, float]:
        """Run one trial."""
        population = self._population(rng)
        X, y = population.sample(rng, self.n)
        if self.loss is None:
            coef, intercept, outcome = self._max_margin(X, y)
        else:
            coef, intercept, outcome = self._least_loss(self.loss, X, y)
        if math.isnan(intercept):
            return outcome | dict.fromkeys(["test_error", "pi1", "pi2", "intercept"], math.nan)
        overlaps = population.overlaps(coef)
        if population.gaussian:
            error = population.gaussian_error(overlaps, intercept)
        else:
            error = population.sampled_error(coef, intercept, rng, self.test_size)
        return outcome | {
            "test_error": error,
            "pi1": overlaps.pi1,
            "pi2": overlaps.pi2,
            "intercept": intercept + overlaps.mean,
        }

    def identity(self) -> dict[str, Any]:
        """Describe the experiment for a checkpoint. Functions are known by their values."""
        model, rng = self.model, np.random.default_rng(0)
        probe = 3 * rng.standard_normal(100_000)
        identity = {name: getattr(self, name) for name in ("n", "p", "d", "loss", "ridge", "kappa")}
        identity["fit_intercept"] = model.fit_intercept
        identity["features"] = "a sampler" if callable(self.features) else self.features
        identity["test_size"] = self.test_size
        # Sums keep the number of rounded values small, and still see a jump that has moved.
        identity["link digest"] = digest(model.link(probe).reshape(16, -1).sum(axis=1))
        if isinstance(model, RandomFeatures):
            identity["center"] = model.center
            identity["activation digest"] = digest(
                model.activation(probe).reshape(16, -1).sum(axis=1)
            )
        if (entries := self.entries) is not None:
            identity["covariance digest"] = digest(entries.scales)
            identity["theta digest"] = digest(entries.rho * entries.teacher)
            identity["entries digest"] = digest(
                np.reshape(entries.entries(rng, (400, 16)), (-1, 16)).sum(axis=0)
            )
        return identity

    def _population(self, rng: np.random.Generator) -> Population:
        if self.entries is not None:
            return self.entries
        assert isinstance(self.model, RandomFeatures)
        assert self.d is not None
        return RandomLayer(rng, self.model, self.p, self.d, self.features == "gaussian")

    def _max_margin(self, X: Floats, y: Floats) -> tuple[Floats, float, dict[str, float]]:
        fit_intercept = self.model.fit_intercept
        outcome = dict.fromkeys(
            ["margin", "support_fraction", "largest_coef", "largest_dual"], math.nan
        )
        one_class = fit_intercept and np.ptp(y) == 0
        if self.kappa is not None:
            loss = 0.0 if one_class else surrogate_of_signs(X, y, self.kappa, fit_intercept)
            outcome["surrogate_loss"] = loss
        if one_class:  # the intercept alone separates, by a margin that has no maximum
            return np.zeros(self.p), math.nan, outcome | {"separable": True}
        fit = fit_signs(X, y, fit_intercept)
        outcome |= {"separable": fit.separable, "margin": fit.margin}
        if fit.separable:
            outcome["support_fraction"] = fit.support.size / self.n
            outcome["largest_coef"] = np.abs(fit.coef).max()
            outcome["largest_dual"] = fit.dual.max()
        return fit.coef, fit.intercept, outcome

    def _least_loss(
        self, loss: str, X: Floats, y: Floats
    ) -> tuple[Floats, float, dict[str, float]]:
        fit = fit_loss(loss, X, y, self.ridge or 0.0, self.model.fit_intercept)
        if fit is None:
            missing = dict.fromkeys(["train_loss", "train_error", "norm"], math.nan)
            return np.zeros(self.p), math.nan, {"exists": False, **missing}
        coef, intercept = fit
        margins = y * (X @ coef + intercept)
        return (
            coef,
            intercept,
            {
                "exists": True,
                "train_loss": LOSSES[loss](margins).mean(),
                "train_error": np.mean(1 - np.sign(margins)) / 2,
                "norm": float(np.linalg.norm(coef)),
            },
        )
