"""From a task and a Gram matrix to a machine: which duals are solved, and how their solutions combine."""

import itertools
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from copt.solvers.result import Status
from copt.solvers.svm import methods
from copt.solvers.svm.crew import Crew, Stopped
from copt.solvers.svm.dual import Dual, Progress, Solution
from copt.solvers.svm.gram import Gram
from copt.solvers.svm.machine import Machine, Scheme, class_scores, decisions
from copt.solvers.svm.options import NU, Options

_WORST_FIRST: tuple[Status, ...] = ("infeasible", "limit", "stalled", "optimal")


class Lesson(NamedTuple):
    """What to learn from the first len(target) points of `gram`."""

    gram: Gram
    task: str
    target: np.ndarray  # class numbers, or values in the units of the solver
    weights: np.ndarray
    epsilon: float = 0.0


class Fit(NamedTuple):
    machine: Machine
    status: Status
    dual_objective: float  # summed over pairs or classes, as is the primal
    primal_objective: float
    violation: float
    steps: int
    # What it predicts for the training rows: class numbers, values or the sphere's decisions. By pairs, -1
    # marks a row that lost a pair of its own, and so needs the others. None if the run stopped early.
    fitted: np.ndarray | None


def fit_path(
    lesson: Lesson, options: Options, prices: Sequence[float], crew: Crew, progress: Progress | None = None
) -> list[Fit]:
    """A fit for each of the rising values of C."""
    if lesson.task == "outliers":
        return [_fit_sphere(lesson, options, crew, progress)]
    classes = int(lesson.target.max()) + 1 if lesson.task == "classify" else 0
    if classes and options.multiclass == "joint":
        return [_fit_joint(lesson, options, price, crew, progress) for price in prices]
    if classes > 2:
        return _fit_classes(lesson, options, classes, prices, crew, progress)
    rows, penalized = np.arange(len(lesson.target)), options.formulation == "mangasarian"
    if classes:
        dual, offset, tol = _two_sided(rows, lesson.target == 1, lesson.weights, penalized), 0.0, options.tol
    else:  # the solver keeps more digits about a centred target, and a small one needs a finer tolerance
        offset, tol = (
            0.0 if penalized else float(lesson.target.mean()),
            options.tol * min(1.0, lesson.target.std() or 1.0),
        )
        dual = Dual(rows, lesson.target - offset, -lesson.weights, lesson.weights, lesson.epsilon, penalized)
    fits = []
    for price, solution in zip(
        prices, _solve(lesson.gram, dual, options, prices, tol, crew, progress), strict=True
    ):
        fitted = (
            None if solution.residual is None else dual.target - solution.residual + solution.bias + offset
        )
        if classes and fitted is not None:
            fitted = (fitted > 0).astype(int)
        solution = solution._replace(bias=solution.bias + offset)
        bounded = _bounded(solution.beta, price * lesson.weights, options)
        fits.append(_combined("single", lesson, solution.beta[:, None], bounded, [solution], fitted))
    return fits


def training_predictions(lesson: Lesson, fit: Fit, crew: Crew) -> np.ndarray | None:
    """`fit.fitted`, complete."""
    if fit.fitted is None or fit.machine.scheme != "ovo":
        return fit.fitted
    fitted, unsettled = fit.fitted.copy(), np.flatnonzero(fit.fitted < 0)
    step = 2**22 // len(fit.machine.bias) + 1
    try:
        for rows in np.split(unsettled, range(step, len(unsettled), step)) if len(unsettled) else []:
            (decided,) = decisions([fit.machine], lesson.gram.sums_at(rows, crew))
            fitted[rows] = class_scores("ovo", decided).argmax(axis=1)
    except Stopped:
        return None
    return fitted


def _two_sided(rows: np.ndarray, positive: np.ndarray, weights: np.ndarray, penalized: bool) -> Dual:
    upper = weights * positive
    return Dual(rows, 2.0 * positive - 1.0, upper - weights, upper, 0.0, penalized)


def _solve(
    gram: Gram,
    dual: Dual,
    options: Options,
    prices: Sequence[float],
    tol: float,
    crew: Crew,
    progress: Progress | None,
) -> list[Solution]:
    if options.formulation == "hard":
        return [methods.solve_hard(gram, dual, tol, crew, progress)] * len(prices)
    if options.formulation == "least-squares":
        from copt.solvers.svm.least_squares import solve_least_squares

        return [solve_least_squares(gram, dual.scaled(price), tol, crew, progress) for price in prices]
    return methods.solve_soft(gram, dual, prices, tol, crew, progress)


def _bounded(beta: np.ndarray, limit: np.ndarray, options: Options) -> np.ndarray:
    return (np.abs(beta) >= limit) & (options.formulation in ("soft", "mangasarian"))


def _machine(
    scheme: Scheme, lesson: Lesson, coefficients: np.ndarray, bounded: np.ndarray, bias: np.ndarray
) -> Machine:
    support = np.flatnonzero(coefficients.any(axis=1) if coefficients.shape[1] > 1 else coefficients[:, 0])
    labels = lesson.target[support] if lesson.task == "classify" else np.zeros(len(support), int)
    return Machine(scheme, support, coefficients[support], bias, labels, bounded[support])


def _combined(
    scheme: Scheme, lesson: Lesson, coefficients: np.ndarray, bounded: np.ndarray, solutions: Sequence[Solution],
    fitted: np.ndarray | None,
) -> Fit:  # fmt: skip
    return Fit(
        _machine(scheme, lesson, coefficients, bounded, np.array([solution.bias for solution in solutions])),
        min((solution.status for solution in solutions), key=_WORST_FIRST.index),
        sum(solution.dual_objective for solution in solutions),
        sum(solution.primal_objective for solution in solutions),
        float(np.max([solution.violation for solution in solutions])),
        sum(solution.steps for solution in solutions),
        fitted,
    )


class _Tally:
    """Gathers the solutions of the pairs, or of each class against the rest, for one value of C."""

    def __init__(self, lesson: Lesson, options: Options, classes: int, price: float) -> None:
        self.lesson, self.options, self.price = lesson, options, price
        self.by_pairs, size = options.multiclass == "ovo", len(lesson.target)
        self.coefficients = np.zeros((classes - self.by_pairs, size))
        self.lost = np.zeros(size, bool)
        self.scores = np.zeros((0 if self.by_pairs else classes, size))
        self.solutions: dict[tuple[int, int], Solution] = {}
        self.complete = True

    def add(self, a: int, b: int, dual: Dual, solution: Solution) -> None:
        """Class b is the positive one, against class a or, if that is -1, the rest."""
        support = np.flatnonzero(solution.beta)
        columns = np.where(dual.target[support] > 0, a, b - 1) if self.by_pairs else b
        self.coefficients[columns, dual.rows[support]] = solution.beta[support]
        if solution.residual is None:
            self.complete = False
        elif self.by_pairs:
            self.lost[dual.rows[dual.target * (solution.residual - solution.bias) >= 1]] = True
        else:
            self.scores[b] = dual.target - solution.residual + solution.bias
        self.solutions[a, b] = solution._replace(beta=np.zeros(0), residual=None)

    def fit(self, pairs: list[tuple[int, int]]) -> Fit:
        fitted = np.where(self.lost, -1, self.lesson.target) if self.by_pairs else self.scores.argmax(axis=0)
        bounded = _bounded(
            np.abs(self.coefficients).max(axis=0), self.price * self.lesson.weights, self.options
        )
        untried = Solution("limit", np.zeros(0), None, 0.0, np.nan, 0, 0.0, np.nan)
        solutions = [self.solutions.get(pair, untried) for pair in pairs]
        complete = self.complete and len(self.solutions) == len(pairs)
        scheme: Scheme = "ovo" if self.by_pairs else "ovr"
        return _combined(
            scheme, self.lesson, self.coefficients.T, bounded, solutions, fitted if complete else None
        )


def _fit_classes(
    lesson: Lesson,
    options: Options,
    classes: int,
    prices: Sequence[float],
    crew: Crew,
    progress: Progress | None,
) -> list[Fit]:
    tallies = [_Tally(lesson, options, classes, price) for price in prices]
    members = [np.flatnonzero(lesson.target == label) for label in range(classes)]
    by_pairs = options.multiclass == "ovo"
    pairs = list(itertools.combinations(range(classes), 2)) if by_pairs else [(-1, b) for b in range(classes)]
    lock, steps, objective = threading.Lock(), 0, 0.0

    def solve(job: tuple[int, int], share: Crew) -> None:
        nonlocal steps, objective
        share.check()
        a, b = job
        rows = np.arange(len(lesson.target)) if a < 0 else np.concatenate([members[a], members[b]])
        dual = _two_sided(
            rows, lesson.target[rows] == b, lesson.weights[rows], options.formulation == "mangasarian"
        )
        solutions = _solve(lesson.gram, dual, options, prices, options.tol, share, None)
        with lock:
            for tally, solution in zip(tallies, solutions, strict=True):
                tally.add(a, b, dual, solution)
            steps, objective = steps + solutions[-1].steps, objective + solutions[-1].dual_objective
            if progress:
                progress(steps, objective, solutions[-1].violation)

    with suppress(Stopped):
        crew.map(
            solve, sorted(pairs, key=lambda pair: -len(members[pair[0]]) - len(members[pair[1]]))
        )  # largest first
    return [tally.fit(pairs) for tally in tallies]


def _fit_joint(lesson: Lesson, options: Options, price: float, crew: Crew, progress: Progress | None) -> Fit:
    from copt.solvers.svm.joint import solve_joint

    limits, penalized = price * lesson.weights, options.formulation == "mangasarian"
    solved = solve_joint(lesson.gram, lesson.target, limits, penalized, options.tol, crew, progress)
    machine = _machine(
        "joint", lesson, solved.beta, (solved.beta <= -limits[:, None]).any(axis=1), solved.bias
    )
    fitted = (solved.scores + solved.bias).argmax(axis=1)
    return Fit(
        machine,
        solved.status,
        solved.dual_objective,
        solved.primal_objective,
        solved.violation,
        solved.steps,
        fitted,
    )


def _fit_sphere(lesson: Lesson, options: Options, crew: Crew, progress: Progress | None) -> Fit:
    rows, nu = np.arange(len(lesson.target)), options.nu or NU
    solution = methods.solve_sphere(lesson.gram, rows, lesson.weights, nu, options.tol, crew, progress)
    fitted = None if solution.residual is None else solution.bias - 2 * solution.residual
    bounded = solution.beta >= lesson.weights / lesson.weights.sum() / nu
    return _combined("sphere", lesson, solution.beta[:, None], bounded, [solution], fitted)
