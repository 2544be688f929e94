from enum import IntEnum

from pyadept_ext.launch import Kernel

VECTOR_SIZE: int
WINDOW: int
N_SLOTS: int
MAX_TERMS: int
LEFT: int
RIGHT: int
REPORT_FIELDS: tuple[str, ...]

Role = IntEnum("Role", "MATRIX TIME DIRECTION EXPONENTIAL DERIVATIVE REPORT", start=0)

class ExpmKernel(Kernel): ...
