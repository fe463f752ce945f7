"""The host's target, and the loading of compiled kernels into the process."""

import threading
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import _cffi_backend
import llvmlite.binding as llvm

from adjointfem.kernels import disk_cache

if TYPE_CHECKING:
    from adjointfem.kernels.template import Template

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_FEATURES = llvm.get_host_cpu_features()

LANES = 8 if _FEATURES.get("avx512f") else 4
BATCH_COLUMNS = 4
TEST_SPACE = -1
"""Stands for the test space where a slot's number is expected."""

# CFFI's compiled core: its Python wrapper would double the cost of each call.
ffi = _cffi_backend.FFI()
_SIGNATURE = "void(*)(void *, int64_t, int64_t, int64_t, double *, double *, double **)"
_lock = threading.RLock()


class Rows(NamedTuple):
    """The lanes hold rows of a batch, for these slots and the result, instead of cells."""

    slots: tuple[int, ...]
    lanes: int


@dataclass
class Kernel:
    """What the caller of a compiled function must supply; ``driver`` gives the convention."""

    name: str
    regions: list[int]
    slots: list[int]
    tables: list[list[Any]]
    """The numbering of each node table."""
    offsets: list[list[int]]
    """The slot and field of each offset into a mixed function."""
    entries: list[int]
    """The entries of the element matrix, row by row, that are not structurally zero."""
    scratch_bytes: int
    work: int
    """The instructions for one batch, before optimisation."""

    @cached_property
    def function(self) -> Any:
        with _lock:
            address = _engine().get_function_address(self.name)
            return ffi.cast(_SIGNATURE, address)


def target_machine() -> Any:
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=_FEATURES.flatten(), opt=2, jit=True
    )


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


def load_kernels(template: "Template") -> list[Kernel]:
    """The template's kernels, from the disk cache if they are there."""
    with _lock:
        path = disk_cache.path_of(template.key, llvm.get_host_cpu_name() + _FEATURES.flatten())
        if stored := disk_cache.read(path):
            descriptions, code = stored
            kernels = [Kernel(**description) for description in descriptions]
        else:
            from adjointfem.kernels.compiler import compile_template

            kernels, code = compile_template(template)
            disk_cache.write(path, [asdict(kernel) for kernel in kernels], code)
        if kernels:
            _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine().finalize_object()
        return kernels
