"""How kernels are compiled and cached.

Every kernel also runs as plain Python under NUMBA_DISABLE_JIT=1. In a kernel, an index that is computed
must not be negative: only a literal such as `a[-1]` counts from the end.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import numba
from numba.core import compiler, compiler_machinery, ir, typed_passes, types

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorize. NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_KERNEL_IMPORT = re.compile(r"^from copt\.kernels([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class Decorator(Protocol):
    def __call__(self, function: F, /) -> F: ...


@cache
def _imports(source: Path) -> list[Path]:
    """The files of this package that `source` imports from."""
    found = []
    for module, names in _KERNEL_IMPORT.findall(source.read_text("utf-8")):
        base = Path(__file__).parent.joinpath(*module.split("."))
        found += [base.with_suffix(".py"), *(base / f"{name}.py" for name in re.findall(r"\w+", names))]
    return [path for path in found if path.is_file()]


@cache
def _source_stamp(source: Path) -> str:
    """A hash of `source` and all that it imports. Numba's own stamp misses a callee in another file."""
    files = [source]
    for file in files:
        files += [path for path in dict.fromkeys(_imports(file)) if path not in files]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.Tuple([_unsigned(part) for part in index])
    return types.uintp if isinstance(index, types.Integer) else index


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):
    """Types computed array indices as unsigned. The test for a negative one would keep loops scalar."""

    _name = "copt_unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            indexes = isinstance(node, ir.SetItem) or (isinstance(node, ir.Expr) and node.op == "getitem")
            if indexes and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                del state.calltypes[node]
                state.calltypes[node] = signature.replace(args=(array, _unsigned(index), *value))
        return True


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_UnsignedIndices, typed_passes.NopythonRewrites)
        passes.finalize()
        return [passes]


def _compiler(**options: Any) -> Decorator:
    def decorate(function: F, /) -> F:
        compiled = numba.njit(
            function, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=_Pipeline, **options
        )
        if options.get("cache") and not numba.config.DISABLE_JIT:
            compiled._cache._cache_file._source_stamp = _source_stamp(Path(function.__code__.co_filename))
        return cast(F, compiled)

    return decorate


# Called from Python (or from another kernel): cached on disk, and runs without the GIL.
kernel = _compiler(cache=True, nogil=True)
# The same, for a kernel whose sums should vectorize.
vector_kernel = _compiler(cache=True, nogil=True, fastmath=_REORDER)
# A loop that neither allocates nor returns an array. It counts no references, so it compiles sooner, and
# slices and tuples of arrays cost nothing in it. Callable from Python and from kernels.
loop = _compiler(cache=True, nogil=True, _nrt=False)
vector_loop = _compiler(cache=True, nogil=True, _nrt=False, fastmath=_REORDER)
# Such a loop that only kernels call (from Python it raises no error but may crash): the quickest to compile.
inner = _compiler(no_cpython_wrapper=True, _nrt=False)
vector_inner = _compiler(no_cpython_wrapper=True, _nrt=False, fastmath=_REORDER)
