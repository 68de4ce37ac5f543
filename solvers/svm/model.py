"""A trained model: the machine, and all that it needs to read new data and to answer in the user's terms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from copt.kernels.threads import available_threads
from copt.problems.errors import InputError
from copt.problems.files import FilePath
from copt.problems.numerals import parse_number
from copt.problems.svm.dataset import Features, Matrix, Schema
from copt.problems.svm.encoding import Encoder
from copt.problems.svm.roles import spelling_key
from copt.problems.svm.sources import Rows, load_rows
from copt.solvers.svm.crew import Crew
from copt.solvers.svm.gram import Kernel, gram_of, stacked
from copt.solvers.svm.machine import Machine, class_scores, decisions
from copt.solvers.svm.preparation import Units
from copt.solvers.svm.probability import probabilities
from copt.solvers.svm.scores import assess

_SLICE_NUMBERS = 2**23  # of points or decisions held at once while predicting


class Members(NamedTuple):
    """The points inside a clustering's sphere. A new point joins the cluster of the nearest."""

    points: np.ndarray
    labels: np.ndarray


@dataclass(eq=False, repr=False)
class Model:
    """The entries of `report`, such as `status`, `score` and `dual_objective`, are attributes too."""

    task: str  # classify, regress, outliers or cluster
    schema: Schema
    encoder: Encoder
    kernel: Kernel
    machine: Machine  # its `support` counts the rows that training kept
    vectors: Matrix  # the support vectors, encoded; none for a precomputed kernel
    support: np.ndarray  # their row numbers in the training data, from 0
    classes: np.ndarray
    units: Units = field(default_factory=Units)
    sharpness: float | None = None  # of the probabilities
    members: Members | None = None
    report: dict[str, Any] = field(default_factory=dict)  # plain JSON values
    threads: int | None = None  # for predicting; None: every core

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["report"][name]
        except KeyError:
            raise AttributeError(f"this model has no {name!r}") from None

    def __repr__(self) -> str:
        return f"<Model {self.task}, {self.kernel.name} kernel, {len(self.support)} support vectors: {self.status}>"

    def predict(self, X: Any) -> np.ndarray:
        """Labels, values in the target's units, 1 for an inlier and -1 for an outlier, or cluster numbers."""
        return self._predict(self._read(X).features)[0]

    def decision_function(self, X: Any) -> np.ndarray:
        """f(x): positive for the later of two classes, or inside the sphere. For more classes, a score for
        each, of which the predicted class has the largest."""
        return np.concatenate([self._summary(decided) for decided in self._decide(self._read(X).features)])

    def decisions(self, X: Any) -> np.ndarray:
        """[row, machine]: the decision of each pair of classes, or of each class."""
        return np.concatenate(list(self._decide(self._read(X).features)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """[row, class]. The likeliest class is always the predicted one."""
        shares = self._predict(self._read(X).features, with_probabilities=True)[1]
        if shares is None:
            raise InputError("this model has no probabilities; train it with probability=True")
        return shares

    def evaluate(self, X: Any, header: bool | None = None) -> dict[str, Any]:
        """`predictions`, any `probabilities`, and `messages`. Where X holds the target, also `score`, with
        `confusion` or `errors`."""
        rows = self._read(X, header)
        predictions, shares = self._predict(rows.features, with_probabilities=True)
        found: dict[str, Any] = {"predictions": predictions, "score": None, "messages": [*rows.messages]}
        if shares is not None:
            found["probabilities"] = shares
        for name, positions in zip(
            self.schema.names("category"), self.encoder.positions(rows.features.categories), strict=True
        ):
            if unseen := np.count_nonzero(positions < 0):
                found["messages"].append(
                    f"Column {name!r} has a value that training never saw in {unseen:,} rows."
                )
        labelled = np.ones(len(predictions), bool) if rows.unlabelled is None else ~rows.unlabelled
        if rows.target is not None and labelled.any():
            found |= self._assess(rows.target[labelled], predictions[labelled], found["messages"])
        return found

    def save(self, path: FilePath) -> None:
        from copt.solvers.svm.storage import save

        self._require_trained()
        save(self, path)

    @property
    def feature_names(self) -> list[str]:
        """The names of the encoded features."""
        return self.encoder.names(self.schema)

    @cached_property
    def weights(self) -> np.ndarray:
        """Of a linear kernel, in original units: decision = x @ weights + bias, with a column for each machine
        if there are several. The rows follow a matrix's columns, or a table's `feature_names`."""
        weights = self.feature_weights()
        if self.schema.source != "table":
            spread = np.zeros((self.schema.width, weights.shape[1]))
            spread[self.encoder.kept] = weights
            weights = spread
        return weights[:, 0] if weights.shape[1] == 1 else weights

    def feature_weights(self) -> np.ndarray:
        """`weights` as [feature, machine], for `feature_names` alone."""
        if not self.is_linear:
            raise AttributeError("only a classifier or a regression with a linear kernel has weights")
        indicators = np.ones(self.encoder.width - len(self.encoder.kept))
        return self._normals * self.units.scale / np.append(self.encoder.scale, indicators)[:, None]

    @property
    def bias(self) -> Any:
        """In the target's units; for a linear kernel, that of the unscaled features."""
        bias = self.units.shift + self.units.scale * self.machine.bias
        if self.is_linear:
            bias = bias - self.encoder.centre @ self.feature_weights()[: len(self.encoder.kept)]
        return float(bias[0]) if len(bias) == 1 else bias

    @property
    def is_linear(self) -> bool:
        return self.kernel.name == "linear" and self.machine.scheme != "sphere"

    @cached_property
    def _normals(self) -> np.ndarray:
        machine = self._numbered._replace(bias=np.zeros(len(self.machine.bias)))
        return decisions([machine], lambda rows, weights: self.vectors[rows].T @ weights)[0]

    @property
    def _numbered(self) -> Machine:
        """The machine over the support vectors alone."""
        return self.machine._replace(support=np.arange(len(self.support)))

    def _require_trained(self) -> None:
        if self.report.get("status") == "infeasible":
            raise InputError("there is no model, since no hard margin separates the classes; use a soft one")

    def _read(self, X: Any, header: bool | None = None) -> Rows:
        self._require_trained()
        task = "outliers" if self.task == "cluster" else self.task
        return load_rows(X, self.schema, task, self.encoder.levels, header)

    def _encoded(self, features: Features) -> Iterator[Matrix]:
        count = features.numbers.shape[0]
        width = features.numbers.size // count + min(self.encoder.width, 200) + 2 * len(self.machine.bias)
        step = max(_SLICE_NUMBERS // width, 64)
        for start in range(0, count, step):
            some = features if count <= step else features.take(slice(start, start + step))
            yield self.encoder.encode(some, self.schema.source == "table")

    def _decide(self, features: Features) -> Iterator[np.ndarray]:
        crew = Crew(self.threads or available_threads())
        for points in self._encoded(features):
            if self.is_linear:
                yield points @ self._normals + self.machine.bias
            elif self.kernel.name == "precomputed":
                yield decisions([self.machine], lambda rows, weights, K=points: K[:, rows] @ weights)[0]  # type: ignore[misc]
            else:
                yield decide(self._numbered, self.kernel, self.vectors, points, crew)

    def _summary(self, decided: np.ndarray) -> np.ndarray:
        if decided.shape[1] == 1:
            return self.units.shift + self.units.scale * decided[:, 0]
        return (
            decided[:, 1] - decided[:, 0]
            if decided.shape[1] == 2
            else class_scores(self.machine.scheme, decided)
        )

    def _predict(
        self, features: Features, with_probabilities: bool = False
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if self.members is not None:
            from copt.solvers.svm.clusters import nearest_labels

            return np.concatenate(
                [nearest_labels(self.members, points) for points in self._encoded(features)]
            ), None
        predictions, shares = [], []
        for decided in self._decide(features):
            if self.task == "classify":
                predictions.append(self.classes[class_scores(self.machine.scheme, decided).argmax(axis=1)])
            else:
                values = self._summary(decided)
                predictions.append(values if self.task == "regress" else np.where(values >= 0, 1, -1))
            if with_probabilities and self.sharpness is not None:
                shares.append(probabilities(self.machine.scheme, decided, self.sharpness))
        return np.concatenate(predictions), np.concatenate(shares) if shares else None

    def _assess(self, truth: np.ndarray, predictions: np.ndarray, messages: list[str]) -> dict[str, Any]:
        if self.task == "regress":
            return assess(self.task, truth, predictions, 0)
        count = len(self.classes)
        position = {_label_key(label): at for at, label in enumerate(self.classes.tolist())}
        position |= {label: at for at, label in enumerate(self.classes.tolist())}

        def positions(labels: np.ndarray) -> np.ndarray:
            different, codes = np.unique(labels, return_inverse=True)
            return np.array(
                [position.get(x, position.get(_label_key(x), count)) for x in different.tolist()]
            )[codes]

        codes = positions(truth)
        if unknown := np.count_nonzero(codes == count):
            example = truth[codes == count][:1].tolist()[0]
            messages.append(
                f"{unknown:,} rows have a label that is not a class, such as {example!r}; they count as wrong."
            )
        found = assess(self.task, codes, positions(predictions), count + 1)
        return found | {"confusion": [row[:count] for row in found["confusion"][:count]]}


def _label_key(label: Any) -> Any:
    """The same for 1, "1" and "1.0", and for `Yes` and `yes`."""
    number = parse_number(str(label))
    return spelling_key(str(label)) if number is None else number


def decide(machine: Machine, kernel: Kernel, vectors: Matrix, points: Matrix, crew: Crew) -> np.ndarray:
    """The decisions at `points` of a machine whose training rows are `vectors`."""
    gram = gram_of(kernel, stacked(vectors, points))
    rows = np.arange(vectors.shape[0], len(gram.diagonal))
    (decided,) = decisions([machine], gram.sums_at(rows, crew))
    return 2 * decided - machine.bias - gram.diagonal[rows, None] if machine.scheme == "sphere" else decided
