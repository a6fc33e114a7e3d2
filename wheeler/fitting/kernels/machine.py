"""The memory that the kernels work in: one record, passed as one pointer, so that calls cost nothing."""

import threading
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from wheeler.fitting.kernels.pack import WIDTH
from wheeler.fitting.tape import MAX_INSTRUCTIONS, OPCODES
from wheeler.forms.parser import MAX_CONSTANTS

BLOCK = 256  # Rows run at a time, so that the registers stay in cache.
_REGISTERS = (MAX_INSTRUCTIONS + 1, BLOCK + WIDTH)  # The last pack is for points between rows.
_SQUARE = (MAX_CONSTANTS + 1, MAX_CONSTANTS + 1)
RESIDUAL = MAX_INSTRUCTIONS  # The register that holds weighted residuals.

# Numba's cache notices changes only to the file of the function called. Naming a field after all
# that is compiled in makes any change a new signature.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = f"version_{zlib.crc32(_SOURCES + repr(OPCODES).encode())}"

MACHINE = np.dtype(
    [
        ("values", "f8", _REGISTERS),
        ("slopes", "f8", _REGISTERS),  # d(weighted output)/d(register). A constant's is its Jacobian column.
        # The tape.
        ("code", "i8", (MAX_INSTRUCTIONS, 5)),
        ("numbers", "f8", (MAX_INSTRUCTIONS,)),
        ("rules", "f8", (MAX_CONSTANTS, 5)),
        ("angle", "i8", (MAX_CONSTANTS,)),  # For a phase, the register of the angle that it shifts. Else -1.
        ("low", "f8", (MAX_CONSTANTS,)),
        ("high", "f8", (MAX_CONSTANTS,)),
        ("length", "i8"),
        ("output", "i8"),
        ("size", "i8"),  # Of theta.
        ("linear", "i8"),  # So many constants, the first, are solved for and not searched.
        ("forbid_poles", "i8"),
        # The rows being fitted, and those whose constant-free registers are in place.
        ("first_row", "i8"),
        ("rows", "i8"),
        ("loaded_row", "i8"),
        ("loaded_rows", "i8"),
        # What the last sweep found at `theta`. The column after the Jacobian's is the residual's.
        ("theta", "f8", (MAX_CONSTANTS,)),
        ("gram", "f8", _SQUARE),
        ("fourth_moment", "f8"),
        ("pole", "i8"),
        ("crossed", "i8"),  # A denominator changed sign, but its zero may be cancelled by another.
        ("penalties", "i8"),  # How many the tape has.
        # The solver.
        ("point", "f8", (MAX_CONSTANTS,)),
        ("point_gram", "f8", _SQUARE),
        ("factor", "f8", _SQUARE),
        ("step", "f8", (MAX_CONSTANTS,)),
        ("damping", "f8", (MAX_CONSTANTS,)),
        ("curvature", "f8", (MAX_CONSTANTS,)),
        ("geometric", "i8", (MAX_CONSTANTS,)),
        ("converged", "i8"),
        ("template", "f8", (MAX_CONSTANTS,)),
        ("best", "f8", (MAX_CONSTANTS,)),
        ("beyond", "f8", (MAX_CONSTANTS,)),  # The far end of a bisection.
        ("reach", "f8"),  # In a scan, the most radians that a drawn frequency may turn through. Else 0.
        ("wish", "f8", (MAX_CONSTANTS,)),  # Values that choose among equal fits, or 0.
        ("period", "f8", (MAX_CONSTANTS,)),  # Of each phase.
        ("random", "u8"),
        (_VERSION, "i8"),
    ],
    align=True,
)

Machine = Any  # A record of MACHINE, in compiled code.

# Kernels allocate nothing, so they need no reference counts.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "nogil": True, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True}
kernel = njit(**_INNER)
inlined = njit(forceinline=True, **_INNER)
# Numba optimises all that a function calls once more for that function. A pasted one is spared this.
pasted = njit(inline="always", **_INNER)

_local = threading.local()


def this_threads_machine() -> np.ndarray:
    if not hasattr(_local, "machine"):
        memory = np.zeros(MACHINE.itemsize + 64, np.uint8)
        start = -memory.ctypes.data % 64  # A pack should not straddle cache lines.
        _local.machine = memory[start : start + MACHINE.itemsize].view(MACHINE)
    return _local.machine
