"""Model files: a NumPy archive of plain arrays, one of which is a JSON header. Nothing in it is pickled."""

import io
import json
import zipfile
import zlib
from typing import Any, get_args

import numpy as np

from copt.problems.errors import InputError
from copt.problems.files import FilePath, atomic_write, read_bytes
from copt.problems.svm.dataset import Column, Role, Schema
from copt.problems.svm.encoding import Encoder
from copt.problems.svm.libsvm import MOST_FEATURES
from copt.solvers.svm.gram import Kernel
from copt.solvers.svm.machine import Machine
from copt.solvers.svm.model import Members, Model
from copt.solvers.svm.options import Options
from copt.solvers.svm.preparation import Units

FORMAT = 1
_SCHEMES = {
    "classify": ("single", "ovo", "ovr", "joint"),
    "regress": ("single",),
    "outliers": ("sphere",),
    "cluster": ("sphere",),
}
_REPORTED = {
    "status",
    "rows",
    "formulation",
    "kinds",
    "dual_objective",
    "primal_objective",
    "duality_gap",
    "violation",
    "iterations",
}
_NOT_STORED = ("iterates", "labels")  # of the report


def save(model: Model, path: FilePath) -> None:
    header = {
        "format": FORMAT,
        "task": model.task,
        "scheme": model.machine.scheme,
        "kernel": model.kernel._asdict(),
        "schema": model.schema._asdict(),
        "levels": model.encoder.levels,
        "units": model.units,
        "sharpness": model.sharpness,
        "report": {name: value for name, value in model.report.items() if name not in _NOT_STORED},
    }
    machine, encoder, vectors = model.machine, model.encoder, model.vectors
    arrays = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        **{name: getattr(encoder, name) for name in ("kept", "fill", "centre", "scale")},
        **{name: getattr(machine, name) for name in ("support", "coefficients", "bias", "labels", "bounded")},
        "rows": model.support,
        "classes": model.classes,
    }
    if isinstance(vectors, np.ndarray):
        arrays["vectors"] = vectors
    else:
        arrays |= {
            "vector_starts": vectors.indptr,
            "vector_columns": vectors.indices,
            "vector_values": vectors.data,
        }
    if model.members is not None:
        arrays |= {"member_points": model.members.points, "member_labels": model.members.labels}
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    with atomic_write(path) as stream:
        stream.write(archive.getbuffer())


def load(path: FilePath) -> Model:
    """Reads a model that `Model.save` or `copt svm train -o` wrote."""
    data = read_bytes(path)
    try:
        _require(data.startswith(b"PK"), "it is not a NumPy archive")
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            _require(sum(entry.file_size for entry in archive.zip.infolist()) <= 100 * len(data), "its size")
            header = json.loads(archive["header"].tobytes())
            if header["format"] <= FORMAT:
                return _model(header, archive)
    except (
        ValueError, KeyError, TypeError, AttributeError, OverflowError, EOFError, OSError, MemoryError,
        RuntimeError, zipfile.BadZipFile, zlib.error,
    ) as error:  # fmt: skip
        raise InputError(
            f"not a copt model, or a damaged one ({str(error)[:100]}); train it again", path
        ) from None
    raise InputError(f"the model has format {header['format']}, which needs a later version of copt", path)


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _array(archive: Any, name: str, dtype: type, *shape: int | None, below: int | None = None) -> np.ndarray:
    """A checked array. None in `shape` is any length."""
    array = archive[name]
    _require(array.dtype.kind == np.dtype(dtype).kind and array.ndim == len(shape), name)
    _require(all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)), name)
    _require(np.isfinite(array).all() and (below is None or ((array >= 0) & (array < below)).all()), name)
    return np.ascontiguousarray(array, dtype)


def _model(header: dict[str, Any], archive: Any) -> Model:
    task, scheme, kernel = header["task"], header["scheme"], Kernel(**header["kernel"])
    Options(kernel=kernel.name, gamma=float(kernel.gamma), degree=kernel.degree, coef0=kernel.coef0)
    schema, classes = _schema(header["schema"]), archive["classes"]
    _require(scheme in _SCHEMES[task] and classes.ndim == 1 and classes.dtype.kind in "biufU", "task")
    count = len(classes)
    _require(task != "classify" or count == 2 or (count > 2 and scheme != "single"), "classes")
    columns, machines = {
        "ovo": (count - 1, count * (count - 1) // 2),
        "ovr": (count, count),
        "joint": (count, count),
    }.get(scheme, (1, 1))

    kept = _array(archive, "kept", np.int64, None, below=schema.width)
    levels = tuple(tuple(map(str, known)) for known in header["levels"])
    fill, centre, scale = (_array(archive, name, float, len(kept)) for name in ("fill", "centre", "scale"))
    encoder = Encoder(kept, fill, centre, scale, levels)
    _require((np.diff(kept) > 0).all() and (encoder.scale > 0).all() and encoder.width, "scaling")
    _require(len(levels) == len(schema.names("category")), "levels")

    is_precomputed = kernel.name == "precomputed"
    support = _array(archive, "support", np.int64, None, below=len(kept) if is_precomputed else None)
    size = len(support)
    machine = Machine(
        scheme,
        support,
        _array(archive, "coefficients", float, size, columns),
        _array(archive, "bias", float, machines),
        _array(archive, "labels", np.int64, size, below=max(count, 1)),
        _array(archive, "bounded", bool, size),
    )
    _require(header["report"].keys() >= _REPORTED, "report")
    members = None
    if task == "cluster":
        points = _array(archive, "member_points", float, None, encoder.width)
        members = Members(points, _array(archive, "member_labels", np.int64, len(points)))
        _require(len(points), "members")
    vectors = _vectors(archive, size, 0 if is_precomputed else encoder.width)
    sharpness = None if header["sharpness"] is None else float(header["sharpness"])
    rows, units = _array(archive, "rows", np.int64, size), Units(*map(float, header["units"]))
    return Model(
        task,
        schema,
        encoder,
        kernel,
        machine,
        vectors,
        rows,
        classes,
        units,
        sharpness,
        members,
        dict(header["report"]),
    )


def _schema(stored: dict[str, Any]) -> Schema:
    columns = tuple(Column(*map(str, column)) for column in stored["columns"])  # type: ignore[arg-type]
    schema = Schema(
        stored["source"], int(stored["width"]), columns, bool(stored["named"]), int(stored["first_index"])
    )
    _require(schema.source in ("table", "matrix", "libsvm") and schema.first_index in (0, 1), "schema")
    _require(
        0 <= schema.width <= MOST_FEATURES + 1 and all(column.role in get_args(Role) for column in columns),
        "columns",
    )
    _require(len(schema.names("number")) == (schema.width if schema.source == "table" else 0), "columns")
    return schema


def _vectors(archive: Any, size: int, width: int) -> Any:
    if "vectors" in archive:
        return _array(archive, "vectors", float, size, width)
    from scipy.sparse import csr_array

    columns = _array(archive, "vector_columns", np.int64, None, below=width)
    starts = _array(archive, "vector_starts", np.int64, size + 1, below=len(columns) + 1)
    _require((np.diff(starts) >= 0).all(), "vector_starts")
    vectors = csr_array(
        (_array(archive, "vector_values", float, len(columns)), columns, starts), shape=(size, width)
    )
    vectors.sum_duplicates()
    return vectors
