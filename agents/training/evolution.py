"""Policy gradient by exploring in parameter space.

Each sentence is decoded greedily twice, with the weights moved by +ε and by −ε, and the weights
step along the difference in reward. Unlike Boltzmann rollouts this measures the policy that will
be used, and it reaches the thresholds, which no pop's probability depends on.
"""

import numpy as np

from ...core.distributed import process_group
from ...engine.weights import FEATURE_COUNT, LOWEST, NAMES
from .dataset import Dataset

# How far each weight is moved. For features the unit is a change of priority, after whitening.
_FEATURE_SPREAD = 0.15
_SPREADS = {
    "stop_parse": 0.03,
    "stop_bias": 0.5,
    "stop_overtime": 0.3,
    "stop_effort": 0.1,
    "floor": 0.5,
    "beam": 0.5,
    "label_beam": 0.2,
    "span_floor": 0.4,
    "margin": 0.3,
    "accumulate": 0.15,
}
_LOWER_BOUNDS = np.array([LOWEST.get(name, -np.inf) for name in NAMES])


def within_bounds(weights: np.ndarray) -> np.ndarray:
    return np.maximum(weights, _LOWER_BOUNDS)


def whitening_basis(dataset: Dataset, weights: np.ndarray, free: np.ndarray) -> np.ndarray:
    """(weights, free): directions that each change the search by a like, small amount.

    Inside score and width nearly cancel, so steps in the weights' own axes are ill-conditioned.
    """
    chosen, features = range(0, len(dataset), 1 + len(dataset) // 64), free[free < FEATURE_COUNT]

    def popped(place: int) -> np.ndarray:
        dataset.run(weights, chosen[place])
        chart = dataset.agenda.space.chart
        return dataset.features(chart.popped[: chart.status["pops"][0]])

    x = np.concatenate(process_group().map(popped, len(chosen)))[:, features]
    # The ridge keeps rare and collinear features from getting huge steps.
    values, vectors = np.linalg.eigh(x.T @ x / max(len(x), 1) + 0.05 * np.eye(len(features)))
    basis = np.zeros((len(NAMES), len(free)))
    basis[features, : len(features)] = _FEATURE_SPREAD * (vectors / np.sqrt(values)) @ vectors.T
    for column, weight in enumerate(free[len(features) :], len(features)):
        basis[weight, column] = _SPREADS[NAMES[weight]]
    return basis


def es_step(
    dataset: Dataset,
    weights: np.ndarray,
    basis: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A step for the weights, of about one unit of the basis in each direction."""
    noise = rng.standard_normal((len(dataset), basis.shape[1]))
    shifts = noise @ basis.T

    def gain(index: int) -> float:
        up = dataset.episode_return(
            dataset.run(within_bounds(weights + shifts[index]), index), index
        )
        down = dataset.episode_return(
            dataset.run(within_bounds(weights - shifts[index]), index), index
        )
        return up - down

    gains = np.array(process_group().map(gain, len(dataset)))
    size = np.linalg.norm(gains)
    return basis @ (gains @ noise) / size if size > 0 else np.zeros(len(weights))
