# Squaring a matrix whose square is far smaller than the terms that make it up.
#
# On the hump of a dense, strongly non-normal matrix, the rounding errors of G·G are far larger
# than those of G itself. There the product is formed again, with about half as many digits
# more, by the splitting of Ozaki, Ogita, Oishi and Rump (Numer. Algorithms 59, 2012).

cdef void refine_if_cancelled(
    Workspace[real]* space, Py_ssize_t block, Pack[real] size, Mask[real] chosen
) noexcept nogil:
    """Refine those of the chosen squares that cancelled. `size` is the largest part of G."""
    cdef Layout layout = space.layout
    cdef const Settings* settings = space.settings
    cdef const real* g = block_in(space, layout, X, block)
    cdef const real* product = block_in(space, layout, LEFT, block)
    chosen = chosen & squares_to_less(settings, size, largest_part(layout, product))
    if any_lane(chosen):  # the sharper test is slower
        chosen = chosen & squares_to_less(
            settings, unit_free_size(layout, g), unit_free_size(layout, product)
        )
    if any_lane(chosen):
        refine_square(space, block, chosen)


cdef void refine_square(Workspace[real]* space, Py_ssize_t block, Mask[real] chosen) noexcept nogil:
    """Replace the chosen G·G in LEFT, and their derivatives, with more accurate ones."""
    cdef Layout layout = space.layout
    cdef const real* g = block_in(space, layout, X, block)
    cdef real* product = block_in(space, layout, LEFT, block)

    # The slots of the powers are free by now. A derivative is the sum of two products.
    cdef int high = X + 1, low = X + 2, refined = X + 3
    cdef Py_ssize_t k, at, n_terms = layout.n_rows * layout.planes
    for k in range(1 + space.n_directions):
        at = k * layout.size
        split(
            layout, g + at, 2 * n_terms if space.n_directions else n_terms,
            block_in(space, layout, high, block) + at, block_in(space, layout, low, block) + at,
        )
    multiply_blocks(space, high, high, refined, 0, block, 1)
    multiply_blocks(space, high, low, refined, 1, block, 1)
    multiply_blocks(space, low, X, refined, 1, block, 1)
    cdef const real* better = block_in(space, layout, refined, block)
    for k in range((1 + space.n_directions) * layout.size // width(g)):
        at = k * width(g)
        store(product + at, where(chosen, load(better + at), load(product + at)))


cdef inline Mask[real] squares_to_less(
    const Settings* settings, Pack[real] size, Pack[real] size_of_square
) noexcept nogil:
    cdef Pack[real] limit = (size_of_square + size) * <real>settings.cancellation
    return (size * size > limit) & is_finite(size * size)


cdef Pack[real] unit_free_size(Layout layout, const real* g) noexcept nogil:
    """The largest √|G[i, j]·G[j, i]|. It ignores a large corner that meets only small factors."""
    cdef Pack[real] largest = splat(<real>0)
    cdef Py_ssize_t i, j
    for i in range(layout.n_rows):
        for j in range(i + 1):
            largest = maximum(largest, entry_size(layout, g, i, j) * entry_size(layout, g, j, i))
    return root(largest)


cdef inline void split(
    Layout layout, const real* g, Py_ssize_t n_terms, real* high, real* low
) noexcept nogil:
    """Split G into high + low, where `high` has so few digits that high·high is exact."""
    cdef Pack[real] large = splitter(largest_part(layout, g), n_terms)
    cdef Py_ssize_t k, at
    for k in range(layout.size // width(g)):
        at = k * width(g)
        store(high + at, load(g + at) + large - large)
        store(low + at, load(g + at) - load(high + at))


cdef inline Pack[real] splitter(Pack[real] size, Py_ssize_t n_terms) noexcept nogil:
    """Return the number to add and take away again, to round off the low digits of a factor.

    If no factor is larger than `size`, a sum of `n_terms` products of what is left is exact.
    """
    cdef double digits = DBL_MANT_DIG if real is double else FLT_MANT_DIG
    cdef int dropped = <int>ceil((digits + log2(n_terms)) / 2)
    return power_of_two(exponent_of(size) + <real>dropped) * <real>1.5
