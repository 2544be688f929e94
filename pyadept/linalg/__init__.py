"""Linear algebra on stacks of matrices."""

# ruff: noqa: I001
# fmt: off
from pyadept.core.errors import (
    FactorRangeError, NotPositiveDefiniteError, SingularMatrixError, UnstableFactorsError,
)
from pyadept.core.roots import NoPrincipalValueError
from pyadept.interop import register_with_torch
from pyadept.linalg.condition import expm_cond
from pyadept.linalg.contractions import (
    cross, diagonal, matrix_transpose, outer, tensordot, trace, vecdot, vector_norm,
)
from pyadept.linalg.derivative import expm_adjoint, expm_frechet
from pyadept.linalg.discretization import discretize
from pyadept.linalg.exponential import expm
from pyadept.linalg.factorizations import (
    cholesky, det, eig, eigh, eigvals, eigvalsh, qr, slogdet, svd, svdvals,
)
from pyadept.linalg.logarithm import fractional_matrix_power, logm, sqrtm
from pyadept.linalg.norms import matrix_norm
from pyadept.linalg.product import cumulative_matmul, matmul
from pyadept.linalg.solvers import (
    cho_solve, inv, lstsq, lu_factor, lu_solve, matrix_rank, pinv, solve, solve_triangular,
)
from pyadept.linalg.whole_powers import matrix_power

__all__ = [
    "FactorRangeError", "NoPrincipalValueError", "NotPositiveDefiniteError",
    "SingularMatrixError", "UnstableFactorsError", "cho_solve",
    "cholesky", "cross", "cumulative_matmul", "det", "diagonal", "discretize", "eig", "eigh",
    "eigvals", "eigvalsh", "expm", "expm_adjoint", "expm_cond", "expm_frechet",
    "fractional_matrix_power", "inv", "logm", "lstsq", "lu_factor", "lu_solve", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr",
    "slogdet", "solve", "solve_triangular", "sqrtm", "svd", "svdvals", "tensordot", "trace",
    "vecdot", "vector_norm",
]

register_with_torch([globals()[name] for name in __all__ if name.islower()])
