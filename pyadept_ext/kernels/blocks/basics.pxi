# What every family of kernels starts from. The files of this folder are included rather than
# imported, so that the compiler can inline across them.

from libc.string cimport memcpy

from pyadept_ext.launch cimport Kernel, Matrices, allocate
from pyadept_ext.ranges cimport Ranges


# Each tuning constant, here, in a family or in pyadept/backends/cpu, says what it trades off. One
# that quotes no measurement is an estimate with none on record: run `make bench` if you change it.
cdef enum:
    MAX_ITEMS = 512  # that can be located at once; their addresses lie on the stack
    # A larger tile loads less for each multiply-add, until its sums no longer fit the registers.
    MAX_TILE_ROWS = 8
    MAX_TILE_PACKS = 4
    MAX_TILE_SUMS = 24
    MAX_ROWS_BY_COLUMNS = 64  # down the columns of a taller block, each step would miss the cache
    STACK_PACKS = 192  # a workspace this small lies on the stack, which saves an allocation
    GAP_PACKS = 3  # between slots, so that their entries do not compete for the same cache sets
    POLL_ABOVE = 32  # reading the clock after each product would slow a smaller matrix
    MAX_SUMS = 8  # in a substitution: enough Packs at once to hide a multiply-add's latency
    SHORT_ROW_PACKS = 2  # up to here, offering every row is cheaper than finding those wanted


include "simd.pxi"
include "layout.pxi"
include "transfer.pxi"
include "driver.pxi"
include "tiles.pxi"
include "numbers.pxi"
include "blas.pxi"
include "arithmetic.pxi"
include "slots.pxi"

VECTOR_SIZE = VECTOR_BYTES
