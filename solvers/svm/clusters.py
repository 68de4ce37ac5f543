"""Support vector clustering (Ben-Hur, Horn, Siegelmann and Vapnik, 2001).

Two rows are adjacent if the segment between them stays inside the smallest sphere, and the clusters are the
connected components. Instead of all pairs, only near neighbours are tested, and of those only the ones that
would join two components. Then each component tries its shortest links to the others.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from copt.problems.errors import InputError
from copt.problems.svm.dataset import Dataset, Matrix
from copt.solvers.svm.crew import Crew, Stopped
from copt.solvers.svm.dual import Progress
from copt.solvers.svm.fitting import Fit, Lesson, fit_path
from copt.solvers.svm.gram import Kernel, gram_of
from copt.solvers.svm.model import Members, Model, decide
from copt.solvers.svm.options import Options
from copt.solvers.svm.preparation import prepare
from copt.solvers.svm.run import Run
from copt.solvers.svm.scores import adjusted_rand_index
from copt.solvers.svm.training import finished, model_of

_NEIGHBOURS = 8
_SPACING = 1 / 3  # between the points tested on a segment, in sigmas
_LONGEST = 5.0  # segment tested, in sigmas
_SAMPLE_ROWS = 1500  # on which widths are tried
_NOISE = (0.0, 0.4)  # the values of nu that are tried: clusters that touch come apart only at their cores
# Between two rows on the sphere a segment nearly always leaves it a little, so a dip of this share of
# |centre|^2 is forgiven.
_DIP = 0.02
_FLEETING = 1e-9  # the merit of clusters that do not persist


class Clustering(NamedTuple):
    fit: Fit
    inside: np.ndarray  # whether each row belongs to a cluster by itself, not by being nearest
    labels: np.ndarray  # by falling size


def cluster(data: Dataset, options: Options, run: Run) -> Model:
    prepared = prepare(data, options)
    points, gamma, nu = _dense(prepared.points), options.given_gamma, options.nu or 0.0
    if gamma is None:
        merit, sigma, nu = _steadiest(points, data.weights, options, run.crew)
        if merit < 2 * _FLEETING:
            data.messages.append(
                "No clusters persist as the width changes, so these may be arbitrary; try giving sigma and nu."
            )
        gamma = 0.5 / sigma**2
    run.monitor.end_phase("setup")
    kernel = Kernel("rbf", gamma)
    fit = _sphere(points, data.weights, kernel, nu, options.tol, run.crew, run.progress)
    run.monitor.end_phase("solve")
    model = model_of(
        prepared._replace(data=replace(data, classes=np.zeros(0)), kernel=kernel, points=points), fit, options
    )
    try:
        _, inside, labels = _clustering(points, fit, kernel, run.crew)
    except Stopped:
        inside, labels, model.report["status"] = (
            np.ones(len(data), bool),
            np.zeros(len(data), np.int64),
            "limit",
        )
    run.monitor.end_phase("label")
    model.task, model.members = "cluster", Members(points[inside], labels[inside])
    sizes = np.bincount(labels).tolist()
    model.report |= {
        "task": "cluster",
        "sigma": (2 * gamma) ** -0.5,
        "clusters": len(sizes),
        "sizes": sizes,
        "labels": labels,
    }
    model.report |= {
        "nu": nu,
        "score": adjusted_rand_index(data.target, labels) if len(data.classes) else None,
    }
    return finished(model, run)


def nearest_labels(members: Members, points: Matrix) -> np.ndarray:
    return members.labels[cKDTree(members.points).query(_dense(points))[1]]


def _dense(points: Matrix) -> np.ndarray:
    if isinstance(points, np.ndarray):
        return points
    if points.shape[0] * points.shape[1] > 2**27:
        raise InputError("clustering needs dense points, and these have too many features for that")
    return points.toarray()


def _sphere(
    points: np.ndarray,
    weights: np.ndarray,
    kernel: Kernel,
    nu: float,
    tol: float,
    crew: Crew,
    progress: Progress | None = None,
) -> Fit:
    lesson = Lesson(gram_of(kernel, points), "outliers", np.zeros(len(points)), weights)
    options = Options(nu=nu or 0.5 * float(weights.min() / weights.sum()), tol=tol)
    return fit_path(lesson, options, [1.0], crew, progress)[0]


def _clustering(points: np.ndarray, fit: Fit, kernel: Kernel, crew: Crew) -> Clustering:
    if fit.fitted is None or fit.status == "limit":
        raise Stopped
    sigma, support = (2 * kernel.gamma) ** -0.5, fit.machine.support
    machine = fit.machine._replace(support=np.arange(len(support)))
    allowance = fit.violation + _DIP * (1 - fit.dual_objective)

    def holds(samples: np.ndarray) -> np.ndarray:
        return decide(machine, kernel, points[support], samples, crew)[:, 0] >= -allowance

    inside = fit.fitted >= min(0.0, fit.fitted.max())
    distinct, copy_of = np.unique(points[inside], axis=0, return_inverse=True)
    labels = np.zeros(len(points), np.int64)
    labels[inside] = _components(distinct, sigma, holds, crew)[copy_of]
    # A row on the boundary may see no neighbour along a straight line. It is then no cluster of its own.
    alone = inside & (np.bincount(labels[inside], minlength=1)[labels] == 1)
    if alone.any() and (inside & ~alone).any():
        distance = cKDTree(points[inside & ~alone]).query(points[alone])[0]
        inside[np.flatnonzero(alone)[distance < 2 * sigma]] = False
    if not inside.all():
        labels[~inside] = nearest_labels(Members(points[inside], labels[inside]), points[~inside])
    _, first, labels, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return Clustering(fit, inside, np.argsort(np.lexsort((first, -sizes)))[labels])


def _components(
    points: np.ndarray, sigma: float, holds: Callable[[np.ndarray], np.ndarray], crew: Crew
) -> np.ndarray:
    rows, labels = np.arange(len(points)), np.arange(len(points))

    def join(here: np.ndarray, there: np.ndarray, length: np.ndarray, tries: int) -> np.ndarray:
        """The labels after testing the shortest of these links between each two components."""
        crew.check()
        links = np.flatnonzero(length < _LONGEST * sigma)
        links = links[labels[here[links]] != labels[there[links]]]
        ends = np.sort([labels[here[links]], labels[there[links]]], axis=0).astype(np.int64)
        pairs = ends[0] * len(points) + ends[1]
        order = np.lexsort((length[links], pairs))
        links = links[order][np.arange(len(links)) - np.searchsorted(pairs[order], pairs[order]) < tries]
        if not len(links):
            return labels
        links = links[_stay_inside(points[here[links]], points[there[links]], length[links] / sigma, holds)]
        graph = coo_array(
            (np.ones(len(links)), (labels[here[links]], labels[there[links]])), (labels.max() + 1,) * 2
        )
        return connected_components(graph, directed=False)[1][labels]

    lengths, neighbours = cKDTree(points).query(
        points, range(2, _NEIGHBOURS + 2), workers=crew.threads if len(points) > 5000 else 1
    )
    for rank in range(_NEIGHBOURS):
        labels = join(rows, neighbours[:, rank], lengths[:, rank], 1 + rank // 2)
    count = len(points) + 1
    while 0 < labels.max() < count:
        count = labels.max()
        labels = join(*_nearest_strangers(points, labels, _LONGEST * sigma), tries=4)
    return labels


def _nearest_strangers(
    points: np.ndarray, labels: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Links from points to near points of other components. Two labels differ in some bit, so splitting the
    points by each bit in turn finds every point's nearest stranger."""
    links = []
    for bit in range(int(labels.max()).bit_length()):
        few, many = sorted((np.flatnonzero(labels >> bit & 1 == side) for side in (0, 1)), key=len)
        length, nearest = cKDTree(points[many], balanced_tree=False).query(
            points[few], distance_upper_bound=reach
        )
        links.append((few, many[np.minimum(nearest, len(many) - 1)], length))
    here, there, length = map(np.concatenate, zip(*links, strict=True))
    return here, there, length


def _stay_inside(
    starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, holds: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Whether each segment does. An odd number of points is tested, so that the midpoint is one."""
    counts = (lengths / _SPACING / 2).astype(int) * 2 + 1
    firsts = np.cumsum(counts) - counts
    segment = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(segment)) - firsts[segment] + 1) / (counts[segment] + 1)
    return np.logical_and.reduceat(holds(starts[segment] + share[:, None] * (ends - starts)[segment]), firsts)


class _Plateau(NamedTuple):
    merit: float
    sigma: float
    nu: float


def _preference(plateau: _Plateau) -> float:
    """Leaving rows outside the sphere also breaks up thin shapes, so it must be clearly the better."""
    return plateau.merit / 3 if plateau.nu and plateau.merit > 2 * _FLEETING else plateau.merit


def _steadiest(points: np.ndarray, weights: np.ndarray, options: Options, crew: Crew) -> _Plateau:
    """The width, and the share of noise unless that is given, whose clusters persist the longest."""
    if len(points) > _SAMPLE_ROWS:
        some = np.random.default_rng(options.seed).choice(len(points), _SAMPLE_ROWS, replace=False)
        points, weights = points[some], weights[some]

    def search(nu: float, share: Crew) -> _Plateau:
        return _longest_plateau(points, weights, nu, share)

    return max(crew.map(search, _NOISE if options.nu is None else [options.nu]), key=_preference)


def _longest_plateau(points: np.ndarray, weights: np.ndarray, nu: float, crew: Crew) -> _Plateau:
    """Narrows sigma until the clusters crumble. A run of widths that give nearly the same clusters counts by
    its length and by their entropy. Without any run, the first real split is taken."""
    widest = float(np.sqrt(points.var(axis=0).sum())) or 1.0
    run: list[float] = []
    best, first = _Plateau(0.0, widest, nu), np.arange(len(points))
    for sigma in (widest / 1.15 ** np.arange(45)).tolist():
        kernel = Kernel("rbf", 0.5 / sigma**2)
        try:
            labels = _clustering(
                points, _sphere(points, weights, kernel, nu, 0.03, crew), kernel, crew
            ).labels
        except Stopped:
            break
        sizes = np.bincount(labels)
        shares = sizes[sizes >= max(3, 0.01 * len(points))] / len(points)
        if shares.sum() < 0.9 or len(shares) > len(points) ** 0.5:
            break
        if adjusted_rand_index(first, labels) < 0.93:
            run, first = [], labels
        run.append(sigma)
        shares /= shares.sum()
        entropy = float(-shares @ np.log(shares))
        merit = (len(run) - 2) * entropy
        if merit > max(best.merit, 0.3):
            best = _Plateau(merit, run[len(run) // 2], nu)
        elif not best.merit and entropy > 0.5:
            best = _Plateau(_FLEETING * (1 + nu), sigma, nu)
    return best
