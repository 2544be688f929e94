// Gaussian elimination, for systems that fit in shared memory.
//
// Each thread owns one column of the augmented matrix [a | b], so it can swap and eliminate rows
// without synchronising. A block holds several systems. A wide right-hand side b is cut into
// strips, and each is solved as a system of its own.
//
// Where partial pivoting goes wrong, a second attempt evens out the rows or pivots completely.
// growth.py and uneven_rows.py in pyadept/reference have the same steps, with their reasons.

#include "singularity.cuh"
#include "walk.cuh"

struct Arguments {
    Walk<4> walk;  // a, b, the solution, and a bool that says whether a is singular
    Index n, n_columns, n_strips, strip_width, checks, max_growth;
    Margins margins;
};

__device__ Real deviation(Matrix a, int k) { return sqrt(size_of(a(k, k))); }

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

    // The sum of what the threads of all n columns offer.
    __device__ Real total_offer(Real offer) const {
        largest_offer(offer, 0);
        Real total = 0;
        for (int k = 0; k < n; ++k) total += real_part(spare()[k]);
        return total;
    }

    // The largest part in row j.
    __device__ Real size_of_row() const {
        Real largest = 0;
        for (int k = 0; j < n && k < n; ++k) largest = fmax(largest, largest_part(at(j, k)));
        return largest;
    }

    // Whether the correlations of a are at most 1 and symmetric. Thread j checks row j.
    __device__ bool is_covariance(Matrix a) const {
        auto correlation = [&](int i, int k) {
            return rough_abs(a(i, k) * (1 / deviation(a, i)) * (1 / deviation(a, k)));
        };
        bool fits = true;
        for (int k = 0; j < n && k < n; ++k)
            fits &= correlation(j, k) <= fminf(correlation(k, j), 1) + COVARIANCE_SLACK;
        return largest_offer(!fits, 0) == 0;
    }

    // The largest entry that row i has held during the elimination, where column k is in unit(k).
    template <class Units> __device__ Real reached_by_row(int i, Units unit) const {
        Real reached = 0;
        for (int k = 0; k < n; ++k)
            reached = fmax(reached, size_of(at(i, k)) * (k < i ? size_of(at(k, k)) : 1) / unit(k));
        return reached;
    }

    // Whether row j of a, which has become row i of L·U, lacks an entry that matters.
    __device__ bool has_lost_entry(Matrix a, int i, Real row, Real largest) const {
        for (int k = 0; k < i; ++k) {
            if (size_of(at(i, k)) >= SMALLEST_NORMAL) continue;
            T rest = a(j, k);
            for (int m = 0; m <= k; ++m) rest = multiply_add(-at(i, m), at(m, k), rest);
            Real pivot = size_of(at(k, k)), own = size_of(at(i, i));
            Real most = fmin(pivot, largest) * SMALLEST_NORMAL;
            Real lost = fmin(size_of(rest) / (2 * n * ROUNDOFF), most);
            if (lost > row || (own > 0 && lost * (size_of(at(k, i)) / pivot) > own)) return true;
        }
        return false;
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

    // One step of the elimination. Returns the row that was exchanged with row k.
    __device__ int clear_column(int k) const {
        T* multipliers = spare();
        __syncthreads();
        int p = pivot_row(k);
        T pivot = at(p, k);
        // For this one step thread j serves row j, as it will be after the swap.
        // Below a zero pivot all is zero already, and must not turn into NaN.
        if (k < j && j < n) multipliers[j] = is_zero(pivot) ? T{} : at(j == p ? k : j, k) / pivot;
        __syncthreads();
        swap(mine(k), mine(p));
        if (j < k) return p;
        T top = mine(k);
        for (int i = k + 1; i < n; ++i)  // column k keeps the multipliers, which make L
            mine(i) = j == k ? multipliers[i] : multiply_add(-multipliers[i], top, mine(i));
        return p;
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
    Real row = system.size_of_row();
    int place = j;  // of row j
    for (int k = 0; k < n; ++k) {
        int p = system.clear_column(k);
        place = place == k ? p : place == p ? k : place;
    }
    __syncthreads();
    Real size_in_u = system.largest_of_mine(0, min(j + 1, n));
    bool is_tiny = 0 < largest && largest < UNDERFLOW_MARGIN;
    bool has_grown = !isfinite(size_in_u) || size_in_u > size * args.max_growth;
    bool has_failed = j < n && isfinite(largest) && (is_tiny || has_grown);
    bool is_small = j < n && isfinite(largest) && row * args.max_growth < largest;
    bool is_covariance = __syncthreads_or(is_small) && system.is_covariance(a);
    auto unit = [&, a = a](int k) { return is_covariance && k < n ? deviation(a, k) : 1; };
    Real scale = is_covariance ? unit(j) : row;
    bool has_swollen = is_small && system.reached_by_row(place, unit) > scale * args.max_growth;
    bool may_underflow = is_small && row / UNDERFLOW_MARGIN < largest;
    bool has_lost = may_underflow && system.has_lost_entry(a, place, row, largest);

    // The block's other systems get the same bits again.
    if (__syncthreads_or(has_failed || has_swollen || has_lost)) {
        auto exponent = [](Real x) { return ilogb(fmax(x, SMALLEST_NORMAL)); };
        bool blames_rows = system.total_offer(Real(exponent(size)) - exponent(row)) > 0;
        blames_rows |= is_covariance;
        has_lost = system.largest_offer(has_lost || (has_swollen && blames_rows), 0) > 0;
        has_failed = system.largest_offer(has_failed, 0) > 0;
        int shift = 0;
        if (has_failed && is_tiny) shift = TINY_SHIFT;
        if (has_failed && !isfinite(ldexp(largest, SUM_BITS))) shift = -SUM_BITS;
        if (j < n) system.shifts()[j] = has_lost ? -exponent(scale) : shift;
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
