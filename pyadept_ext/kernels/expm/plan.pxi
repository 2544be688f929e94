# The scheme and the number of squarings that each matrix's norm asks for. This is the rule of
# pyadept.reference.planner, written without branches so that every lane decides for itself.

from libc.float cimport FLT_MAX
from libc.math cimport fabs, ilogb, ldexp


cdef inline void set_unit_times(Stats[real]* stats) noexcept nogil:
    stats.t_re, stats.t_im = splat(<real>1), splat(<real>0)
    stats.t_size, stats.t_exponent = splat(<real>1), splat(<real>0)


cdef void read_times(Workspace[real]* space, Py_ssize_t block) noexcept nogil:
    cdef Layout layout = space.layout
    cdef Stats[real]* stats = space.stats + block
    cdef real* times[MAX_WIDTH]
    cdef real parts[3][MAX_WIDTH]
    cdef double t_re, t_im, size
    cdef int lane, shift
    find_matrices(space, TIME, block, 0, times)
    for lane in range(matrices_per_block(layout, space.slots)):
        t_re, t_im = time_part(space, times[lane], 0), time_part(space, times[lane], 1)
        size, shift = max(fabs(t_re), fabs(t_im)), 0
        if real is float and (0 < size < FLT_MIN or FLT_MAX < size < INFINITY):
            shift = ilogb(size)  # bring a double into the range of floats
            t_re, t_im = ldexp(t_re, -shift), ldexp(t_im, -shift)
        parts[0][lane], parts[1][lane], parts[2][lane] = t_re, t_im, shift
    cdef Pack[real] re = get_entry(layout, &parts[0][0], 0, 0)
    cdef Pack[real] im = get_entry(layout, &parts[1][0], 0, 0)
    cdef Pack[real] exponent = exponent_of(maximum(magnitude(re), magnitude(im)))
    stats.t_exponent = exponent + get_entry(layout, &parts[2][0], 0, 0)
    stats.t_re, stats.t_im = re * power_of_two(-exponent), im * power_of_two(-exponent)
    stats.t_size = root(multiply_add(stats.t_re, stats.t_re, stats.t_im * stats.t_im))
    stats.t_size = where(has_finite_time(stats), stats.t_size, splat(<real>0))


cdef inline double time_part(Workspace[real]* space, const real* time, int plane) noexcept nogil:
    """The real or the imaginary part of one of the caller's times, which may be doubles."""
    cdef const Matrices* times = space.operands[<int>TIME]
    if plane == times.planes:
        return 0
    return (<const double*>time)[plane] if times.scalar == b"d" else time[plane]


cdef inline bint has_complex_times(Workspace[real]* space) noexcept nogil:
    return has(space, TIME) and space.operands[<int>TIME].planes == 2


cdef inline Mask[real] has_finite_time(Stats[real]* stats) noexcept nogil:
    return is_finite(stats.t_re) & is_finite(stats.t_im)


cdef inline Pack[real] scaled_norm(Stats[real]* stats, Pack[real] squarings) noexcept nogil:
    """The 1-norm of X = t·A / 2**squarings."""
    return stats.norm * stats.t_size * power_of_two(stats.exponent + stats.t_exponent - squarings)


cdef inline Pack[real] rung_by_norm(const Settings* settings, Stats[real]* stats) noexcept nogil:
    """The index of the cheapest scheme that covers each norm, or else of the last."""
    cdef Pack[real] norm = stats.true_norm, rung = splat(<real>0)
    cdef int k
    for k in range(last_rung(settings)):
        rung = where(norm > <real>settings.rungs[k].theta, rung + <real>1, rung)
    return rung


cdef inline Pack[real] squarings_by_norm(
    const Settings* settings, Stats[real]* stats
) noexcept nogil:
    """ceil(log2(norm / theta)) for the last scheme, and 0 for a norm within theta."""
    cdef real theta = settings.rungs[last_rung(settings)].theta
    # One step down from x, floor(log2) is ceil(log2(x)) − 1, also when x is a power of two.
    cdef real just_below_one = 1 - roundoff(&theta)
    cdef Pack[real] ratio = stats.norm * stats.t_size / theta * just_below_one
    cdef Pack[real] count = exponent_field(ratio) + <real>1 + stats.exponent + stats.t_exponent
    return where(stats.true_norm > theta, count, splat(<real>0))


cdef inline void measure_powers(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Take the norms of Â² and Â³, which must have been formed."""
    cdef Stats[real]* stats = space.stats + block
    cdef const real* a = block_in(space, layout, powers_slot(space), block)
    cdef real* spare = row_of(space, layout, block, SPARE_SUMS)
    if not stats.has_power_norms:
        stats.square_norm = one_norm(layout, a + space.slot_size, spare)
        stats.cube_norm = one_norm(layout, a + 2 * space.slot_size, spare)
        stats.shrinkage = minimum(stats.cube_norm / whole_power(stats.norm, 3), splat(<real>1))
        stats.has_power_norms = True


cdef inline Pack[real] squarings_by_powers(
    const Settings* settings, Stats[real]* stats
) noexcept nogil:
    """Drop squarings for as long as ‖X²‖ ≤ theta² and ‖X³‖ ≤ theta³ still hold."""
    cdef real theta = settings.rungs[last_rung(settings)].theta
    cdef Pack[real] fewer, factor, squarings = stats.squarings_by_norm
    cdef Mask[real] fits
    cdef int saved
    for saved in range(1, settings.max_saved_squarings + 1):
        fewer = stats.squarings_by_norm - <real>saved
        factor = stats.t_size * power_of_two(stats.exponent + stats.t_exponent - fewer)
        fits = stats.square_norm * factor * factor <= theta * theta
        fits = fits & (stats.cube_norm * factor * factor * factor <= theta * theta * theta)
        squarings = where(fits & (fewer >= <real>0), fewer, squarings)
    return squarings
