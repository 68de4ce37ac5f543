"""The evaluator of a problem whose functions are expressions."""

from collections.abc import Iterator

import numpy as np

from copt.kernels.csr import Csr
from copt.kernels.tape import evaluate
from copt.kernels.tape import operations as op
from copt.problems.model import Problem
from copt.problems.tape import jacobian_pattern, tape_of

_SHOWN = 6  # variables in an explanation
_INFIX = {op.MULTIPLY: "*", op.DIVIDE: "/", op.POWER: "^", op.GENERAL_POWER: "^"}


class TapeEvaluator:
    """An `Evaluator` of any problem. It holds work space, so each thread needs its own.

    Kernels can call the functions of kernels/tape/evaluate.py on `tape` themselves.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.tape = tape = tape_of(problem)
        self.jacobian_pattern = jacobian_pattern(tape)
        columns = tape.hessian_column
        self.hessian_pattern = Csr(tape.hessian_start, columns, np.zeros(len(columns)), problem.n)
        self._sizes = problem.n, problem.m, len(self.jacobian_pattern.data), len(columns)

    def values(self, x: np.ndarray, c: np.ndarray) -> float:
        n, m, _, _ = self._sizes
        _require_sizes((len(x), len(c)) == (n, m))
        return evaluate.values(self.tape, x, c)

    def derivatives(self, x: np.ndarray, gradient: np.ndarray, jacobian: np.ndarray) -> None:
        n, _, entries, _ = self._sizes
        _require_sizes((len(x), len(gradient), len(jacobian)) == (n, n, entries))
        evaluate.derivatives(self.tape, x, gradient, jacobian)

    def hessian(self, x: np.ndarray, weight: float, y: np.ndarray, hessian: np.ndarray) -> None:
        n, m, _, entries = self._sizes
        _require_sizes((len(x), len(y), len(hessian)) == (n, m, entries))
        evaluate.hessian(self.tape, x, float(weight), y, hessian)

    def explain(self, x: np.ndarray) -> str | None:
        tape, (_, m, _, entries) = self.tape, self._sizes
        self.hessian(x, 1.0, np.linspace(1, 2, m), np.empty(entries))
        first_row = 2 * len(tape.operation)
        for forms, culprits, fault in self._faults():
            for i in np.flatnonzero(forms[first_row:])[:1].tolist():
                owner = "the objective" if i == m else f"constraint {self._problem.constraint_names[i]}"
                k = self._culprit(first_row + i, forms, culprits)
                what, involved = (
                    ("it", [first_row + i]) if k is None else (self._spelt(k), [2 * k, 2 * k + 1])
                )
                return f"in {owner}, {what} {fault}{self._point(x, involved)}"
        return None

    def _faults(self) -> Iterator[tuple[np.ndarray, np.ndarray, str]]:
        """For values, slopes and curvatures: the forms in which they are not finite, and the terms."""
        tape = self.tape
        yield ~np.isfinite(tape.u), ~np.isfinite(tape.w[len(tape.row) :]), "is not a finite number"
        forms = np.zeros(len(tape.u), bool)
        forms[
            np.searchsorted(tape.gradient_start, np.flatnonzero(~np.isfinite(tape.gradient)), "right") - 1
        ] = True
        yield forms, ~np.isfinite(tape.slope.reshape(-1, 2)).all(axis=1), "has no finite derivative"
        culprits = ~np.isfinite(tape.curvature.reshape(-1, 3)).all(axis=1)
        for form in tape.nested.tolist() if culprits.any() else []:
            forms[form] = any(culprits[k] or forms[2 * k] or forms[2 * k + 1] for k in self._terms_of(form))
        yield forms, culprits, "has no finite second derivative"

    def _terms_of(self, form: int) -> list[int]:
        """The terms on which a form depends at the point, but not through a branch that is not taken."""
        tape = self.tape
        terms = tape.form_column[tape.term_start[form] : tape.form_start[form + 1]] - len(tape.row)
        return [k for k in terms.tolist() if tape.operation[k] != op.GATE or tape.u[2 * k + 1] != 0]

    def _culprit(self, form: int, forms: np.ndarray, culprits: np.ndarray) -> int | None:
        """The innermost term at fault under a form."""
        found = None
        while suspects := [k for k in self._terms_of(form) if culprits[k] or forms[2 * k : 2 * k + 2].any()]:
            k = next((k for k in suspects if culprits[k]), suspects[0])
            found = k if culprits[k] else found
            if not forms[2 * k : 2 * k + 2].any():
                break
            form = 2 * k if forms[2 * k] else 2 * k + 1
        return found

    def _spelt(self, k: int) -> str:
        operation, (a, b) = int(self.tape.operation[k]), self.tape.u[2 * k : 2 * k + 2]
        if operation == op.SQUARE:
            operation, b = op.POWER, 2
        if operation in _INFIX:
            return _INFIX[operation].join(f"({side:g})" if side < 0 else f"{side:g}" for side in (a, b))
        return f"{op.NAMES[operation]}({a:g}{f', {b:g}' if op.DERIVATIVES[operation] & op.D_B else ''})"

    def _point(self, x: np.ndarray, forms: list[int]) -> str:
        start, names = self.tape.gradient_start, self._problem.variable_names
        used = list(dict.fromkeys(self.tape.gradient_column[start[forms[0]] : start[forms[-1] + 1]].tolist()))
        shown = ", ".join(f"{names[j]} = {x[j]:g}" for j in used[:_SHOWN])
        return (f" at {shown}" if used else "") + (f" and {len(used) - _SHOWN} more" if used[_SHOWN:] else "")


def _require_sizes(fit: bool) -> None:
    if not fit:
        raise ValueError("an array does not have the size that the problem gives it")
