"""Everything that is fitted to the training rows before the solver sees them."""

from typing import NamedTuple

import numpy as np

from copt.problems.svm.dataset import Dataset, Features, Matrix
from copt.problems.svm.encoding import Encoder, fit_encoder, unchanged
from copt.solvers.svm.fitting import Lesson
from copt.solvers.svm.gram import Gram, Kernel
from copt.solvers.svm.options import Options


class Units(NamedTuple):
    """A regression target is shift + scale * (what the solver sees)."""

    shift: float = 0.0
    scale: float = 1.0


class Prepared(NamedTuple):
    data: Dataset
    encoder: Encoder
    points: Matrix
    kernel: Kernel
    units: Units
    epsilon: float  # in the target's units

    def encode(self, features: Features) -> Matrix:
        return self.encoder.encode(features, self.data.schema.source == "table")

    def lesson(self, gram: Gram) -> Lesson:
        data, (shift, scale) = self.data, self.units
        target = (data.target - shift) / scale if data.task == "regress" else data.target
        return Lesson(gram, data.task, target, data.weights, self.epsilon / scale)


def prepare(data: Dataset, options: Options) -> Prepared:
    gamma = options.given_gamma if options.kernel in ("rbf", "poly") else 1.0
    if options.kernel == "precomputed":
        encoder, spread = unchanged(data.rows), 1.0
    else:
        encoder, spread = fit_encoder(data, options.scale, needs_spread=gamma is None)
    if gamma is None:
        gamma = 1 / spread if spread > 1e-300 else 1.0
    units, epsilon = Units(), 0.0
    if data.task == "regress":
        mean = float(np.average(data.target, weights=data.weights))
        deviation = float(np.sqrt(np.average((data.target - mean) ** 2, weights=data.weights)))
        deviation *= deviation > 1e-14 * abs(mean)
        epsilon = 0.1 * deviation if options.epsilon is None else float(options.epsilon)
        epsilon *= options.formulation != "least-squares"
        units = Units(mean, deviation or 1.0) if options.scale else units
    kernel = Kernel(options.kernel, float(gamma), int(options.degree), float(options.coef0))
    points = encoder.encode(data.features, data.schema.source == "table")
    return Prepared(data, encoder, points, kernel, units, epsilon)
