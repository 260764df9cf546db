"""The rival operators of Table 4 and appendix B.1, and the two ablations. Each gives posteriors and a selection score.

The paper does not say which masses its cautious rules start from. Here each is the opinion, discounted by its
reliability. Evidence is at the product's default scale, the number of actions, and not at one selected by folds.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.special import softmax

from tools.studies.pact.opinions import Opinions

Fused: TypeAlias = tuple[Any, Any]


def _distributions(opinions: Opinions) -> Any:
    return np.where(opinions.valid[:, :, None], opinions.p, 1 / opinions.p.shape[2])


def _evidence(opinions: Opinions) -> Any:
    return opinions.reliability[:, :, None] * opinions.p * opinions.p.shape[2]


def _by_peak(posterior: Any) -> Fused:
    return posterior, posterior.max(axis=1)


def _dirichlet(odds: Any) -> Fused:
    """From each action's belief over the vacuity: the pignistic probabilities, and one less the vacuity."""
    vacuity = 1 / (1 + odds.sum(axis=1))
    return (odds + 1 / odds.shape[1]) * vacuity[:, None], 1 - vacuity


def quality_weighted(opinions: Opinions) -> Fused:
    weights = (opinions.quality * ~opinions.missing)[:, :, None]
    return _by_peak((weights * _distributions(opinions)).sum(axis=1) / weights.sum(axis=1))


def product(opinions: Opinions) -> Fused:
    trust = opinions.reliability[:, :, None]
    return _by_peak(
        softmax(np.log(trust * opinions.p + (1 - trust) / opinions.p.shape[2] + 1e-300).sum(axis=1), axis=1)
    )


def nested_dirichlet(opinions: Opinions) -> Fused:
    """Dempster's rule on singletons and the whole frame multiplies one plus the odds."""
    return _dirichlet((1 + _evidence(opinions) / opinions.p.shape[2]).prod(axis=1) - 1)


def _cautious(opinions: Opinions, origins: Any) -> Fused:
    """Denoeux's weight of a singleton is one over one plus its odds, so the least weight is the greatest odds."""
    trust = np.minimum(opinions.reliability, 0.999)[:, :, None]
    odds = trust * opinions.p / (1 - trust)
    return _dirichlet(np.prod([1 + odds[:, list(each)].max(axis=1) for each in origins], axis=0) - 1)


def pooled(opinions: Opinions, discounted: bool) -> Fused:
    distributions = _distributions(opinions)
    weights, votes = 2 * opinions.quality - 2 * opinions.conflict - 4 * opinions.missing, distributions.argmax(axis=2)
    for origin in map(list, opinions.origins if discounted else ()):
        weights[:, origin] -= np.log((votes[:, origin, None] == votes[:, None, origin]).sum(axis=2))
    return _by_peak(softmax((softmax(weights, axis=1)[:, :, None] * np.log(distributions + 1e-12)).sum(axis=1), axis=1))


def within_origins(opinions: Opinions, keep: Callable[..., Any]) -> Fused:
    evidence = _evidence(opinions)
    return _dirichlet(sum(keep(evidence[:, list(each)], axis=1) for each in opinions.origins) / opinions.p.shape[2])


OPERATORS: dict[str, Callable[[Opinions], Fused]] = {
    "PACT": partial(within_origins, keep=np.min),
    "quality-weighted": quality_weighted,
    "product": product,
    "nested Dirichlet": nested_dirichlet,
    "global cautious": lambda each: _by_peak(_cautious(each, [range(len(each.sources))])[0]),
    "hierarchy-matched cautious": lambda each: _cautious(each, each.origins),
    "pooling without provenance": partial(pooled, discounted=False),
    "provenance-discounted pooling": partial(pooled, discounted=True),
    "maximum ablation": partial(within_origins, keep=np.max),
    "representative ablation": partial(within_origins, keep=partial(np.take, indices=0)),
}


def area(opinions: Opinions, fused: Fused, eligible: Any, support: tuple[float, float]) -> float:
    """ncsAURC (Eq. 12) among the eligible cases, with equal scores retained together."""
    wrong = (fused[0].round(12).argmax(axis=1) != opinions.truth)[eligible]
    levels = np.unique(-fused[1][eligible].round(12), return_inverse=True)[1]
    retained, errors = np.bincount(levels).cumsum(), np.bincount(levels, wrong).cumsum()
    risks = np.interp(np.linspace(*support, 36), retained / len(opinions.truth), errors / retained, right=np.nan)
    return float(np.trapezoid(risks) / 35)
