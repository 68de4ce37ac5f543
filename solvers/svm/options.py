"""The options of training, shared by the Python API and the command line."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from copt.problems.errors import InputError, suggestion
from copt.solvers.options import require_number

NU = 0.05
CHOICES = {
    "task": ("classify", "regress", "outliers"),
    "kernel": ("rbf", "linear", "poly", "precomputed"),
    "formulation": ("soft", "hard", "mangasarian", "least-squares"),
    "multiclass": ("ovo", "ovr", "joint"),
}


@dataclass(frozen=True)
class Options:
    task: str | None = None  # None: as the target suggests
    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | None = None  # None: 1 / (encoded features x variance)
    sigma: float | None = None  # another way to give gamma, as 1 / (2 sigma^2)
    degree: int = 3
    coef0: float = 1.0
    epsilon: float | None = None  # in the target's units; None: a tenth of its standard deviation
    nu: float | None = None  # the most outliers, as a share of the rows; None: NU, or none in clustering
    tol: float = 1e-3
    scale: bool = True
    formulation: str = "soft"
    multiclass: str = "ovo"
    probability: bool = False
    class_weight: str | Mapping[Any, float] | None = None
    cv: int | None = None
    seed: int = 0  # of the folds
    time_limit: float | None = None
    threads: int | None = None
    memory: float = 1024.0  # megabytes for kernel values

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if value not in choices and (name, value) != ("task", None):
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        for name, limits in _RANGES.items():
            if getattr(self, name) is not None or getattr(Options, name) is not None:
                require_number(name, getattr(self, name), **limits)
        if self.nu is not None and self.nu > 1:
            raise InputError(f"nu must be at most 1, not {self.nu}")
        if self.scale not in (True, False) or self.probability not in (True, False):
            raise InputError("scale and probability must be true or false")
        if self.gamma is not None and self.sigma is not None:
            raise InputError("give gamma or sigma, not both: gamma is 1 / (2 sigma^2)")
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                require_number(f"the weight of class {label!r}", weight, at_least=0, below=1e100)
        elif self.class_weight is not None and str(self.class_weight) != "balanced":
            raise InputError(
                f"class_weight must be 'balanced' or a weight for each class, not {self.class_weight!r}"
            )
        if self.multiclass == "joint" and self.formulation not in ("soft", "mangasarian"):
            raise InputError(
                "the joint machine has a soft margin; choose the formulation soft or mangasarian"
            )

    @property
    def given_gamma(self) -> float | None:
        return self.gamma if self.sigma is None else 0.5 / self.sigma**2

    @property
    def implied_task(self) -> str | None:
        """The task as given, or as the options that only one task has suggest."""
        if self.task is not None:
            return self.task
        if self.probability or self.class_weight is not None or self.formulation == "hard":
            return "classify"
        return "regress" if self.epsilon is not None else None

    def check_for(self, task: str) -> None:
        """Refuses options that `task` would otherwise ignore."""
        only_for = {
            "probability": (self.probability, ["classify"]),
            "class_weight": (self.class_weight is not None, ["classify"]),
            "a hard margin": (self.formulation == "hard", ["classify"]),
            f"the formulation {self.formulation}": (self.formulation != "soft", ["classify", "regress"]),
            "cross-validation": (self.cv is not None, ["classify", "regress"]),
        }
        for name, (given, tasks) in only_for.items():
            if given and task not in tasks:
                raise InputError(f"{name} is for the task {' or '.join(tasks)}, but the task is {task}")
        if task == "outliers" and self.kernel == "precomputed":
            raise InputError(
                "outliers need k(x, x) of each new point, which a precomputed kernel does not give"
            )


_RANGES: dict[str, dict[str, Any]] = {
    "C": {"above": 0, "below": 1e100},
    "gamma": {"above": 0, "below": 1e300},
    "sigma": {"above": 1e-150, "below": 1e150},
    "degree": {"at_least": 1, "below": 101, "whole": True},
    "coef0": {"above": -1e100, "below": 1e100},
    "epsilon": {"at_least": 0, "below": 1e150},
    "nu": {"above": 0},
    "tol": {"above": 0, "below": 1},
    "cv": {"at_least": 2, "whole": True},
    "seed": {"at_least": 0, "whole": True},
    "time_limit": {"at_least": 0},
    "threads": {"at_least": 1, "whole": True},
    "memory": {"at_least": 1, "below": math.inf},
}
NAMES = tuple(option.name for option in fields(Options))


def options_from(given: Mapping[str, Any]) -> Options:
    if unknown := sorted(given.keys() - NAMES):
        raise InputError(f"unknown option {unknown[0]!r}{suggestion(unknown[0], NAMES)}")
    return Options(**given)
