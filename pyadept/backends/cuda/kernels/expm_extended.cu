// The fallback for a matrix whose squarings overflowed, underflowed or drifted: compute it again
// with an exponent and more digits for every entry, as pyadept/reference/extended_range.py does.
//
// This follows every exponential, so that the host need not wait to learn whether it is needed.
// Nearly always it only reads the records. Otherwise one block takes each lost matrix, as a real
// matrix of doubles in global memory. A complex one becomes [[Re A, −Im A], [Im A, Re A]].

#include "expm_cancellation.cuh"
#include "expm_record.cuh"

// The number (mantissa + tail) · 2^exponent. A zero has the exponent −∞.
struct Extended {
    double mantissa, tail, exponent;

    // The exponent stops short of where two of them would overflow.
    __device__ static Extended of(double high, double low, double exponent) {
        double x = high + low;
        if (x == 0) return {0, 0, log2f(0)};
        return {ldexp(x, -ilogb(x)), ldexp(high - x + low, -ilogb(x)),
                fmin(exponent + ilogb(x), LARGEST_DOUBLE / 4)};
    }

    // Round to an ordinary number, with zero or infinity past the ends of its range.
    __device__ double value() const {
        return ldexp(mantissa + tail, int(fmax(-3000.0, fmin(exponent, 3000.0))));
    }
};

// Add the product of x and y to a sum whose unit is 2^top.
__device__ void add_term(CompensatedSum<double>& sum, double top, Extended x, Extended y) {
    if (x.mantissa == 0 || y.mantissa == 0) return;
    double unit = Extended{1, 0, x.exponent + y.exponent - top}.value();
    sum.add_product(x.mantissa, y.mantissa * unit);
    sum.lost += (x.mantissa * y.tail + x.tail * y.mantissa) * unit;
}

struct Arguments {
    Walk<3> walk;  // a, t and the result. Without t, its address is null
    Index n, n_blocks, records_per_turn;
    const Record* records;
    Extended* workspace;  // for each block, two matrices, and a row for its ones and its marks
};

constexpr int PLANES = sizeof(T) / sizeof(Real);

struct Squaring {
    Index n;  // of the real matrix
    Extended *g, *next;
    double* ones;
    int* marks;  // of a generator's lines

    // G ← 2^shift · (G² + D·G + G·D), with each sum in the units of its largest term.
    __device__ void square(double shift) {
        __syncthreads();
        for (Index at = threadIdx.x; at < n * n; at += blockDim.x) {
            const Extended *row = g + at / n * n, *column = g + at % n;
            Extended cross = Extended::of(ones[at / n] + ones[at % n], 0, 0);
            double top = fmax(cross.exponent + g[at].exponent, -LARGEST_DOUBLE / 4);
            for (Index k = 0; k < n; ++k) top = fmax(top, row[k].exponent + column[k * n].exponent);
            CompensatedSum<double> sum;
            add_term(sum, top, cross, g[at]);
            for (Index k = 0; k < n; ++k) add_term(sum, top, row[k], column[k * n]);
            next[at] = Extended::of(sum.sum, sum.lost, top + shift);
        }
        Extended* old = g;
        g = next, next = old;
        __syncthreads();
    }

    // Choose each of the ones, and conserve the closed lines, which do without theirs.
    __device__ void adjust(int lines) {
        for (Index k = threadIdx.x; k < n; k += blockDim.x) {
            Extended& own = g[k * n + k];
            bool is_closed = lines != NO_LINES && marks[k % (n / PLANES)] == CLOSED;
            double kept = own.value() + ones[k] > 0.5 && !is_closed;
            if (kept != ones[k] && fabs(own.value()) <= LARGEST_DOUBLE)
                own = Extended::of(own.value() + (ones[k] - kept), 0, 0);
            ones[k] = kept;
            if (!is_closed) continue;

            // Dividing the line by its sum, 1 + excess, changes only the tails.
            Index stride = lines == ROWS ? 1 : n;
            Extended* line = &own - k * stride;
            CompensatedSum<double> excess{-1};
            for (Index j = 0; j < n; ++j) add_term(excess, 0, {1, 0, 0}, line[j * stride]);
            for (Index j = 0; j < n; ++j)
                line[j * stride].tail -= excess.total() * line[j * stride].mantissa;
        }
    }
};

__device__ void exponentiate(const Arguments& args, Index item) {
    auto [a, time, result] = args.walk[item].operand;
    Record record = args.records[item];
    Index n = args.n, side = PLANES * n;
    Extended* mine = args.workspace + blockIdx.x * (2 * side + 1) * side;
    double* ones = reinterpret_cast<double*>(mine + 2 * side * side);
    Squaring state{side, mine, mine + side * side, ones, reinterpret_cast<int*>(ones + side)};
    Team team{SIDE, int(threadIdx.x / SIDE), int(threadIdx.x % SIDE), shared_memory};
    __syncthreads();
    Lines lines = mark_lines(team, record.may_conserve, a, n, state.marks);

    // Halve until exp(X) − I = X + X²/2 to rounding. That is half of what a squaring makes of X.
    // The norm is below 2^(squarings + 3), a path has up to `side` steps, and √u is 2^-26.5.
    int halvings = int(ceilf(fmaxf(record.squarings + 3, log2f(side)) + 26.5f));
    Time t(time);
    int t_exponent = t.exponent() + 2;  // so that no product or sum can overflow
    double t_re = ldexp(t.re, -t_exponent), t_im = ldexp(t.im, -t_exponent);
    for (Index at = threadIdx.x; at < side * side; at += blockDim.x) {
        Index i = at / side, j = at % side;
        double re = real_part(a(i % n, j % n)), im = imag_part(a(i % n, j % n));
        double x = i / n == j / n ? t_re * re - t_im * im : t_re * im + t_im * re;
        state.g[at] = Extended::of(i / n < j / n ? -x : x, 0, t_exponent - halvings);
        if (i == j) state.ones[i] = 1;
    }
    for (int done = -1; done < halvings; ++done) {
        state.square(done < 0 ? -1 : 0);
        state.adjust(lines);
    }
    __syncthreads();

    for (Index at = threadIdx.x; at < side * n; at += blockDim.x) {
        Index i = at / n, j = at % n;
        if (record.is_triangular && i % n == j) continue;  // that diagonal is exact already
        double x = state.g[i * side + j].value() + (i == j ? state.ones[i] : 0);
        reinterpret_cast<Real*>(&result(i % n, j))[i / n] = Real(x);
    }
}

KERNEL(redo_lost, Arguments) {
    Index turn = args.records_per_turn, n_items = args.walk.n_items;
    for (Index first = blockIdx.x * turn; first < n_items; first += args.n_blocks * turn) {
        Index end = min(first + turn, n_items), mine = first + threadIdx.x;
        if (!__syncthreads_or(mine < end && args.records[mine].is_lost)) continue;
        for (Index item = first; item < end; ++item)
            if (args.records[item].is_lost) exponentiate(args, item);
    }
}
