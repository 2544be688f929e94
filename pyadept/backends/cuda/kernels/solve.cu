// Gaussian elimination, for systems that fit in shared memory.
//
// Each thread owns one column of the augmented matrix [a | b], so it can swap and eliminate rows
// without synchronising. A block holds several systems. A wide right-hand side b is cut into
// strips, and each is solved as a system of its own.
//
// Where partial pivoting goes wrong, a second attempt evens out the rows or pivots completely.
// pyadept/reference/growth.py has the same steps, with their reasons.

#include "singularity.cuh"
#include "walk.cuh"

constexpr int HALF_RANGE = 1 - MIN_EXPONENT / 2;

struct Arguments {
    Walk<4> walk;  // a, b, the solution, and a bool that says whether a is singular
    Index n, n_columns, n_strips, strip_width, checks, max_growth;
    Margins margins;
};

// One system, as the thread of its column j sees it. All of a block's threads call these together.
struct System {
    T* entries;
    int n, pitch, j;

    __device__ T& at(int i, int k) const { return entries[i * pitch + k]; }
    __device__ T& mine(int i) const { return at(i, j); }
    __device__ T* spare() const { return entries + n * pitch; }
    __device__ T* sizes() const { return spare() + n; }  // of the columns of a
    __device__ int* shifts() const { return reinterpret_cast<int*>(spare() + 2 * n); }
    // The unknown that each column stands for. It lies after the spare vectors.
    __device__ int* unknowns() const {
        return reinterpret_cast<int*>(spare() + N_SPARE_VECTORS * n);
    }

    // The largest part in some rows of my column. NaN counts as infinite.
    __device__ Real largest_of_mine(int first, int stop) const {
        Real largest = 0;
        for (int i = first; i < stop; ++i)
            largest = fmax(largest, is_nan(mine(i)) ? -log2f(0) : largest_part(mine(i)));
        return largest;
    }

    // The largest value that the threads of columns `first` to n − 1 offer, and its column.
    __device__ Real largest_offer(Real offer, int first, int* column = nullptr) const {
        __syncthreads();
        if (j < n) spare()[j] = T{} + offer;
        __syncthreads();
        int best = first;
        for (int k = first + 1; k < n; ++k)
            if (real_part(spare()[k]) > real_part(spare()[best])) best = k;
        if (column) *column = best;
        return real_part(spare()[best]);
    }

    // Whether the pivots lie so far apart that a multiplier may have underflowed.
    __device__ bool is_uneven() const {
        __syncthreads();
        Real smallest = LARGEST_REAL, largest = 0;
        for (int k = 0; k < n; ++k) {
            smallest = fmin(smallest, size_of(at(k, k)));
            largest = fmax(largest, size_of(at(k, k)));
        }
        return smallest / UNDERFLOW_MARGIN < largest;
    }

    // The power of two that evens out row j of a, or `otherwise` if no row needs that.
    __device__ int shift_of_row(Matrix a, bool is_wanted, int otherwise) const {
        constexpr int FAR = 8 * HALF_RANGE;
        int gap = FAR, lowest = FAR, highest = -FAR;
        __syncthreads();
        for (int k = 0; is_wanted && j < n && k < n; ++k) {
            if (is_zero(sizes()[k])) continue;
            int column = ilogb(real_part(sizes()[k]));
            lowest = min(lowest, column), highest = max(highest, column);
            if (!is_zero(a(j, k))) gap = min(gap, column - ilogb(largest_part(a(j, k))));
        }
        if (gap == FAR) gap = 0;
        if (largest_offer(gap, 0) <= HALF_RANGE) return otherwise;
        return gap - min(highest, max(lowest + HALF_RANGE, 0));
    }

    // Bring to place k the column with the largest entry left, relative to its size in a.
    __device__ void exchange_columns(int k, bool is_wanted) const {
        Real size = j < n ? real_part(sizes()[unknowns()[j]]) : 0;
        int other;
        largest_offer(is_wanted && size > 0 ? largest_of_mine(k, n) / size : 0, k, &other);
        if (j < n) swap(at(j, k), at(j, other));  // for this one step thread j serves row j
        if (j == 0) swap(unknowns()[k], unknowns()[other]);
    }

    // The row, from k down, with the largest entry in column k. NaN wins, to reach the solution.
    __device__ int pivot_row(int k) const {
        int best = k;
        Real best_size = 0;
        for (int i = k; i < n; ++i) {
            if (is_nan(at(i, k))) return i;
            if (size_of(at(i, k)) > best_size) best = i, best_size = size_of(at(i, k));
        }
        return best;
    }

    __device__ void clear_column(int k) const {
        T* multipliers = spare();
        __syncthreads();
        int p = pivot_row(k);
        T pivot = at(p, k);
        // For this one step thread j serves row j, as it will be after the swap.
        // Below a zero pivot all is zero already, and must not turn into NaN.
        if (k < j && j < n) multipliers[j] = is_zero(pivot) ? T{} : at(j == p ? k : j, k) / pivot;
        __syncthreads();
        swap(mine(k), mine(p));
        if (j < k) return;
        T top = mine(k);
        for (int i = k + 1; i < n; ++i)  // column k keeps the multipliers, which make L
            mine(i) = j == k ? multipliers[i] : multiply_add(-multipliers[i], top, mine(i));
    }

    template <class Value> static __device__ void swap(Value& x, Value& y) {
        Value kept = x;
        x = y, y = kept;
    }
};

KERNEL(solve, Arguments) {
    int n = args.n, width = n + args.strip_width, pitch = width | 1;
    int slot = threadIdx.x / width, j = threadIdx.x % width;
    T* entries = reinterpret_cast<T*>(shared_memory) + slot * n * (pitch + N_SPARE_VECTORS + 1);
    System system{entries, n, pitch, j};

    Index task = Index(blockIdx.x) * (blockDim.x / width) + slot;
    Index item = task / args.n_strips, strip = task % args.n_strips;
    Index b_column = strip * args.strip_width + j - n;
    // Spare threads repeat the last item, because every thread must reach every barrier.
    auto [a, b, solution, report] = args.walk[min(item, args.walk.n_items - 1)].operand;
    bool has_b = j >= n && b_column < args.n_columns && item < args.walk.n_items;
    auto given = [&, a = a, b = b](int i) { return j < n ? a(i, j) : has_b ? b(i, b_column) : T{}; };
    for (int i = 0; i < n; ++i) system.mine(i) = given(i);
    if (j < n) system.unknowns()[j] = j;

    Real size = system.largest_of_mine(0, n), largest = system.largest_offer(size, 0);
    for (int k = 0; k < n; ++k) system.clear_column(k);
    Real size_in_u = system.largest_of_mine(0, min(j + 1, n));
    bool is_tiny = 0 < largest && largest < UNDERFLOW_MARGIN;
    bool has_grown = !isfinite(size_in_u) || size_in_u > size * args.max_growth;
    bool has_failed = j < n && isfinite(largest) && (is_tiny || has_grown);
    bool is_uneven = system.is_uneven() && isfinite(largest);

    // The block's other systems get the same bits again.
    if (__syncthreads_or(has_failed || is_uneven)) {
        has_failed = system.largest_offer(has_failed, 0) > 0;
        int shift = 0;
        if (has_failed && is_tiny) shift = TINY_SHIFT;
        if (has_failed && !isfinite(ldexp(largest, SUM_BITS))) shift = -SUM_BITS;
        if (j < n) system.sizes()[j] = T{} + size;
        shift = system.shift_of_row(a, has_failed || is_uneven, shift);
        if (j < n) system.shifts()[j] = shift;
        __syncthreads();
        for (int i = 0; i < n; ++i)
            system.mine(i) = times_power_of_two(given(i), system.shifts()[i]);
        if (j < n) system.sizes()[j] = T{} + system.largest_of_mine(0, n);
        for (int k = 0; k < n; ++k) {
            __syncthreads();
            system.exchange_columns(k, has_failed);
            system.clear_column(k);
        }
    }

    // One thread tests for singularity, and shares the answer through the first spare entry.
    __syncthreads();
    T* spare = system.spare();
    if (j == 0) {
        Factors factors{entries, pitch, n};
        spare[0] = T{} + Real(args.checks && factors.is_singular(args.margins, spare));
    }
    __syncthreads();
    bool is_singular = !is_zero(spare[0]);
    if (j == 0 && strip == 0 && item < args.walk.n_items)
        *reinterpret_cast<bool*>(report.first) = is_singular;
    if (!has_b) return;

    for (int i = n - 1; i >= 0; --i) {
        T rest = system.mine(i);
        for (int k = i + 1; k < n; ++k) rest = multiply_add(-system.at(i, k), system.mine(k), rest);
        system.mine(i) = rest / system.at(i, i);
        solution(system.unknowns()[i], b_column) = is_singular ? not_a_number() : system.mine(i);
    }
}
