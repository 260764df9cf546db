"""A reconstruction of the paper's handover benchmark, whose 31,200 records are not published.

Its shape is the paper's (sections 4.1, B.1 and B.2): 48 scenes in three geometries, five labels, thirteen conditions
and ten perturbations; eight conditions with three valid sources, four with one unavailable, one with one invalid. Every
magnitude, and which source each condition touches, is ours, and none was tuned toward the paper's results.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tools.studies.pact.opinions import Opinions

SCENES, ACTIONS, PERTURBATIONS, CONCENTRATION = 48, 5, 10, 100
LANGUAGE, GEOMETRY, RISK = range(3)
URGENT = 4


class Condition(NamedTuple):
    """`misled` gives the peak with which a source favours a wrong action: the next one, or with `urgent` that one."""

    misled: Mapping[int, float] = {}
    quality: tuple[float, float, float] = (1, 1, 1)
    occlusion: float = 0
    missing: int | None = None
    invalid: int | None = None
    stale: bool = False
    urgent: bool = False


CONDITIONS = {
    "undegraded": Condition(),
    "occluded": Condition(occlusion=0.6),
    "stale command": Condition({LANGUAGE: 0.85}, stale=True),
    "noisy scene": Condition({GEOMETRY: 0.4, RISK: 0.4}, occlusion=0.4),
    "unsafe urgency": Condition({LANGUAGE: 0.9}, urgent=True),
    "adversarial consensus": Condition({LANGUAGE: 0.9, GEOMETRY: 0.85, RISK: 0.85}),
    "low-quality partial disagreement": Condition({GEOMETRY: 0.5}, quality=(0.5, 0.5, 0.5)),
    "high-confidence contradiction": Condition({LANGUAGE: 0.95}),
    "missing geometry, low-quality language": Condition(quality=(0.4, 1, 1), missing=GEOMETRY),
    "missing language, noisy scene": Condition(occlusion=0.6, missing=LANGUAGE),
    "missing risk": Condition(missing=RISK),
    "missing risk, unsafe urgency": Condition({LANGUAGE: 0.95}, missing=RISK, urgent=True),
    "invalid geometry": Condition({LANGUAGE: 0.85}, invalid=GEOMETRY),
}


def _peaked(actions: Any, peak: float) -> Any:
    return np.where(actions[:, None] == np.arange(ACTIONS), peak, (1 - peak) / (ACTIONS - 1))


def _under(condition: Condition, random: np.random.Generator) -> tuple[Any, ...]:
    scene, label, _ = np.indices((SCENES, ACTIONS, PERTURBATIONS)).reshape(3, -1)
    nearness, path_risk = (scene % 3 + 1) / 4, (scene // 3 + 0.5) / 16
    means = np.stack([_peaked(label, peak) for peak in (0.85, 0.6, 0.6)], axis=1)
    for source, danger in ((GEOMETRY, nearness), (RISK, path_risk)):  # Danger moves support toward caution.
        shift = 0.5 * danger[:, None]
        means[:, source] = (1 - shift) * means[:, source] + shift * np.array([0, 0.4, 0.35, 0.25, 0])
    wrong = np.where(label == URGENT, 0, URGENT) if condition.urgent else (label + 1) % ACTIONS
    for source, peak in condition.misled.items():
        means[:, source] = _peaked(wrong, peak)
    occlusion = condition.occlusion * random.uniform(0.5, 1, (len(label), 1)) * [0, 1, 1]
    means = (1 - occlusion[:, :, None]) * means + occlusion[:, :, None] / ACTIONS
    drawn = random.gamma(CONCENTRATION * means)
    p = drawn / drawn.sum(axis=2, keepdims=True)
    p[:, np.arange(3) == condition.invalid] *= 1.5
    quality = random.uniform(0.9, 1, (len(label), 3)) * condition.quality * (1 - occlusion)
    conflict = random.uniform(0, 0.05, (len(label), 3)) + occlusion / 2
    flags = (np.arange(3) == condition.missing, (np.arange(3) == LANGUAGE) & condition.stale)
    return p, quality, conflict, *(np.tile(each, (len(label), 1)) for each in flags), label, scene


def reconstruction() -> tuple[Opinions, Any]:
    """The opinions, and each case's condition."""
    random = np.random.default_rng(0)
    parts = zip(*(_under(each, random) for each in CONDITIONS.values()))
    opinions = Opinions(("language", "geometry", "risk"), [[LANGUAGE], [GEOMETRY, RISK]], *map(np.concatenate, parts))
    return opinions, np.repeat(list(CONDITIONS), SCENES * ACTIONS * PERTURBATIONS)
