"""The samples and settings of the `digits` and `wide` workloads, for both sides."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

WORKLOADS = ("digits", "wide")
CLASSES = 10
LEARNING_RATES = {"adam": 0.001, "sgd": 0.1}


@dataclass(frozen=True)
class Samples:
    values: NDArray[np.float32]
    labels: NDArray[np.int64]


@dataclass(frozen=True)
class Task:
    train: Samples
    test: Samples
    hidden: list[int]
    batch: int
    epochs: int

    @property
    def layers(self) -> list[int]:
        return [self.train.values.shape[1], *self.hidden, CLASSES]

    @property
    def synapses(self) -> int:
        return sum(sources * targets for sources, targets in pairwise(self.layers))


def task(workload: str, scale: float) -> Task:
    if workload == "digits":
        pixels, labels = load_digits(return_X_y=True)
        values, hidden, batch, epochs = pixels / 16, [128], 32, 50
    else:
        rng = np.random.default_rng(0)
        centres = rng.normal(0, 0.1, (CLASSES, 784))
        labels = rng.integers(CLASSES, size=10_000)
        values, hidden, batch, epochs = rng.normal(centres[labels], 1), [512, 512], 128, 5
    is_test = np.arange(len(labels)) % 5 == 0
    train, test = (
        Samples(values[rows].astype(np.float32), labels[rows]) for rows in (~is_test, is_test)
    )
    return Task(train, test, [round(width * scale) for width in hidden], batch, epochs)
