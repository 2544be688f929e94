// The exponential of a small matrix in one kernel, which reads and writes global memory once.
//
// A team holds its matrix and all the powers in registers, as TILE × TILE tiles. Only the two
// factors of the current product pass through shared memory.

#include "expm_cancellation.cuh"
#include "expm_record.cuh"
#include "tile.cuh"

struct Arguments {
    Walk<3> walk;  // a, t and the result. Without t, its address is null
    EntryRules rules;
    Index method, n;
    Record* records;
    Index side, bytes_per_team;
};

using MyTile = Tile<TILE>;

// Unrolling a product lets its reads run ahead of its arithmetic, if there are registers to spare.
constexpr int UNROLL = ALONE ? TILE : sizeof(MyTile) <= 64 ? 4 : 1;

// One thread's place in its team, and the team's memory.
struct Worker {
    Team team;
    int n, pitch;
    T *left, *right;  // the factors, padded with zeros to side·TILE rows. `right` is scratch too
    Real* ones;
    int* marks;  // the balancing exponents, or which of a generator's lines are closed

    // Where entry (i, j) of this thread's tile is in the matrix, and in a factor.
    __device__ int row(int i) const { return team.row + team.side * i; }
    __device__ int column(int j) const { return team.column + team.side * j; }
    __device__ int place(int i, int j) const { return row(i) * pitch + column(j); }
    __device__ int mirror(int i, int j) const { return column(j) * pitch + row(i); }
    __device__ bool is_inside(int i, int j) const { return row(i) < n && column(j) < n; }
    __device__ bool on_diagonal(int i, int j) const { return i == j && team.row == team.column; }

    __device__ MyTile multiply(const T* x, const T* y) const {
        MyTile sums;
#pragma unroll(UNROLL)
        for (int k = 0; k < n; ++k)
            sums.add_outer_product(&x[row(0) * pitch + k], team.side * pitch,
                                   &y[k * pitch + column(0)], team.side);
        return sums;
    }

    // The product of two matrices, each given as a function from (i, j) to this thread's entries.
    template <class Left, class Right> __device__ MyTile product(Left&& x, Right&& y) const {
        team.sync();
        for_each_entry<TILE>([&](int i, int j) { left[place(i, j)] = x(i, j); });
        for_each_entry<TILE>([&](int i, int j) { right[place(i, j)] = y(i, j); });
        team.sync();
        return multiply(left, right);
    }

    __device__ float one_norm(MyTile& x) const {
        struct Sums {
            float of_column[TILE];
        } sums = {};
        for_each_entry<TILE>([&](int i, int j) { sums.of_column[j] += rough_abs(x(i, j)); });
        sums = team.down(sums, [](Sums total, Sums more) {
            for (int j = 0; j < TILE; ++j) total.of_column[j] += more.of_column[j];
            return total;
        });
        float largest = 0;
        for (int j = 0; j < TILE; ++j) largest = fmaxf(largest, sums.of_column[j]);
        return team.across(largest, Larger{});
    }

    // `measure` is a function from (i, j) to a size.
    template <class Measure>
    __device__ Extremes extremes(MyTile& x, const Scaling& scaling, Measure measure) const {
        Extremes mine;
        for_each_entry<TILE>([&](int i, int j) {
            if (is_inside(i, j)) mine.include(x(i, j), measure(i, j), row(i), column(j), scaling);
        });
        return team.all(mine, Merged{});
    }
};

// Form the powers of X = terms[0] that its plan needs, settle the plan, and scale them to it.
__device__ TaylorPlan form_powers(const Worker& me, const Arguments& args, const Scaling& scaling,
                                  Matrix a, MyTile* terms) {
    MyTile &x = terms[0], &square = terms[1], &cube = terms[2];
    float norm = me.one_norm(x);
    TaylorPlan plan(args.method, scaling.exponent, norm);
    Floors floors(me.extremes(x, scaling, [&](int i, int j) { return largest_part(x(i, j)); }),
                  me.n, scaling);
    if (!floors.has_powers_first) raise_degree(plan, args.rules, floors);

    int n_powers = floors.has_powers_first ? N_POWERS : plan.rung().n_powers;
    if (me.team.any_in_block(n_powers > 1)) square = me.product(x, x);
    if (me.team.any_in_block(n_powers > 2)) cube = me.product(square, x);
    if (me.team.any_in_block(floors.has_powers_first || plan.is_on_last_rung())) {
        float norm_of_cube = me.one_norm(cube);
        plan.save_squarings(me.one_norm(square), norm_of_cube);
        Extremes of_terms = me.extremes(x, scaling, [&](int i, int j) {
            return three_terms(x(i, j), square(i, j), cube(i, j), norm, args.rules);
        });
        floors.add_powers(of_terms, norm, norm_of_cube, args.rules);
        auto entry = [&](int i, int j) { return scaling.normalised(a(i, j), i, j, me.marks); };
        plan.has_crowded_sums =
            !ALONE && has_crowded_sums(me.team, entry, me.n, plan, args.rules, floors);
        raise_plan(plan, args.rules, floors);
    }

    Real scale = plan.scale(), factors[] = {scale, scale * scale, scale * scale * scale};
#pragma unroll
    for (int k = 0; k < N_POWERS; ++k)
        for_each_entry<TILE>([&](int i, int j) { terms[k](i, j) = terms[k](i, j) * factors[k]; });
    return plan;
}

// Return G = exp(X) − I, given the powers of X.
__device__ MyTile evaluate(const Worker& me, const Rung& rung, MyTile* terms) {
#pragma unroll
    for (int step = 0; step < N_STEPS; ++step) {
        if (!me.team.any_in_block(step >= rung.first_step)) continue;
        auto combination = [&](const Weights& weights) {
            return [&](int i, int j) {
                return weights.combine(step, me.on_diagonal(i, j),
                                       [&](int k) { return terms[k](i, j); });
            };
        };
        auto addend = combination(rung.steps[step].addend);
        MyTile& y = terms[N_POWERS + step];
        // Nothing else needs the terms after the last step, so using them early frees registers.
        bool is_last = step == N_STEPS - 1;
        if (is_last) for_each_entry<TILE>([&](int i, int j) { y(i, j) = addend(i, j); });
        MyTile product =
            me.product(combination(rung.steps[step].left), combination(rung.steps[step].right));
        for_each_entry<TILE>(
            [&](int i, int j) { y(i, j) = product(i, j) + (is_last ? y(i, j) : addend(i, j)); });
    }
    MyTile g = terms[N_POWERS + N_STEPS - 1];
    for_each_entry<TILE>(
        [&](int i, int j) { g(i, j) = multiply_add(rung.linear, terms[0](i, j), g(i, j)); });
    return g;
}

// Form G·G again if it is crowded, or is checked and has cancelled. G is in the left factor.
__device__ void refine_square(const Worker& me, MyTile& product, bool is_checked, bool is_crowded,
                              Real& peak) {
    for_each_entry<TILE>([&](int i, int j) { me.right[me.place(i, j)] = product(i, j); });
    me.team.sync();
    Sizes sizes;
    if (is_checked)
        for_each_entry<TILE>([&](int i, int j) {
            sizes.include(me.left, me.right, me.place(i, j), me.mirror(i, j));
        });
    sizes = me.team.all(sizes, Merged{});
    peak = fmax(peak, sizes.peak);
    if (!is_crowded && !sizes.show_cancellation()) return;
    for_each_entry<TILE>([&](int i, int j) {
        // An overflow is past refining. The branch also keeps the sums apart, to save registers.
        if (!is_finite(product(i, j))) return;
        product(i, j) =
            compensated_dot(&me.left[me.row(i) * me.pitch], &me.left[me.column(j)], me.pitch, me.n);
    });
}

// Restore the sums of a generator's lines. Each thread takes whole lines, in the left factor.
__device__ void conserve_lines(const Worker& me, MyTile& g, Lines lines) {
    if (!me.team.any_in_block(lines != NO_LINES)) return;
    for_each_entry<TILE>([&](int i, int j) { me.left[me.place(i, j)] = g(i, j); });
    me.team.sync();
#pragma unroll(ALONE ? TILE : 1)
    for (int k = me.team.rank(); k < me.n; k += me.team.size()) {
        if (me.marks[k] != CLOSED) continue;
        if (lines == ROWS) conserve(&me.left[k * me.pitch], 1, me.n, k, me.ones[k]);
        if (lines == COLUMNS) conserve(&me.left[k], me.pitch, me.n, k, me.ones[k]);
    }
    me.team.sync();
    for_each_entry<TILE>([&](int i, int j) { g(i, j) = me.left[me.place(i, j)]; });
}

// Whether a generator's result has piled up too much rounding.
__device__ bool has_drifted(const Worker& me, Matrix a, MyTile& p, const Scaling& scaling,
                            const TaylorPlan& plan, Lines lines) {
    if (!me.team.any_in_block(lines != NO_LINES)) return false;
    for_each_entry<TILE>([&](int i, int j) { me.left[me.place(i, j)] = p(i, j); });
    me.team.sync();
    Drift drift;
#pragma unroll(ALONE ? TILE : 1)
    for (int k = me.team.rank(); k < me.n; k += me.team.size()) {
        if (lines == NO_LINES) continue;
        drift.include_step(a, k);
        if (me.marks[k] == CLOSED) drift.include(me.left, me.pitch, me.n, k);
    }
    drift = me.team.all(drift, Merged{});
    return lines != NO_LINES && drift.is_too_much(me.n, plan.squarings, scaling.is_triangular());
}

// Replace G by (I + G)^(2^squarings), and return the largest entry met on the way, if it is
// checked. A team that is done waits for the others in its block.
__device__ Real square_repeatedly(const Worker& me, MyTile& g, const TaylorPlan& plan,
                                  const EntryRules& rules, Lines lines) {
    Real peak = 1;
    for_each_entry<TILE>([&](int i, int j) {
        if (me.on_diagonal(i, j)) me.ones[me.row(i)] = 1;
    });
    for (int done = 0; me.team.any_in_block(done < plan.squarings); ++done) {
        bool is_active = done < plan.squarings, is_checked = is_active && plan.may_have_hump();
        if (is_active)
            for_each_entry<TILE>([&](int i, int j) {
                if (me.on_diagonal(i, j)) settle_diagonal(g(i, j), me.ones[me.row(i)]);
                me.left[me.place(i, j)] = g(i, j);
            });
        bool is_crowded = !ALONE && is_active && plan.is_crowded(done, rules.crowded_halvings);
        bool is_large = false;
        if (is_checked)
            for_each_entry<TILE>(
                [&](int i, int j) { is_large |= largest_part(g(i, j)) > CANCELLATION; });
        // This is also the barrier before the product.
        bool may_refine = me.team.any_in_block(is_large || is_crowded);
        if (is_active) g = me.multiply(me.left, me.left);
        if (may_refine) refine_square(me, g, is_checked, is_crowded, peak);
        if (is_active)  // (G + D)² = G² + D·G + G·D + D
            for_each_entry<TILE>([&](int i, int j) {
                Real ones = me.ones[me.row(i)] + me.ones[me.column(j)];
                g(i, j) = multiply_add(ones, me.left[me.place(i, j)], g(i, j));
            });
        conserve_lines(me, g, is_active ? lines : NO_LINES);
    }
    for_each_entry<TILE>([&](int i, int j) {
        if (me.on_diagonal(i, j)) g(i, j) = g(i, j) + me.ones[me.row(i)];
    });
    return peak;
}

__device__ void exponentiate(const Arguments& args, const Worker& me, Index item) {
    // Spare teams repeat the last item, because every thread must reach every barrier.
    auto find_matrices = [&] { return args.walk[min(item, args.walk.n_items - 1)]; };
    Matrices<3> matrices = find_matrices();
    Matrix a = matrices.operand[0];

    MyTile terms[N_POWERS + N_STEPS];
    MyTile& x = terms[0];
    Survey survey;
    for_each_entry<TILE>([&](int i, int j) {
        if (me.is_inside(i, j)) x(i, j) = a(me.row(i), me.column(j));
    });
    for_each_entry<TILE>([&](int i, int j) { survey.include(x(i, j), me.row(i), me.column(j)); });
    Scaling scaling(me.team, survey, a, matrices.operand[1], me.n, me.marks);
    for_each_entry<TILE>([&](int i, int j) {
        if (me.is_inside(i, j))
            x(i, j) = scaling.normalised(x(i, j), me.row(i), me.column(j), me.marks);
    });

    TaylorPlan plan = form_powers(me, args, scaling, a, terms);
    // Before the series or after it, whichever leaves this shape of team enough registers.
    auto find_lines = [&] {
        return conserved_lines(me.team, a, me.n, scaling, plan, args.rules, me.marks);
    };
    Lines lines = ALONE ? find_lines() : NO_LINES;
    MyTile g = evaluate(me, plan.rung(), terms);
    if (!ALONE) lines = find_lines();
    Real peak = square_repeatedly(me, g, plan, args.rules, lines);
    matrices = find_matrices();  // cheaper to find again than to hold in registers
    bool drifted = has_drifted(me, matrices.operand[0], g, scaling, plan, lines);
    RangeCheck check;
    bool may_grow = plan.log2_norm + plan.exponent > LOG2_GROWTH_NORM;
    if (me.team.any_in_block(may_grow || scaling.is_balanced)) {
        for_each_entry<TILE>([&](int i, int j) {
            if (me.is_inside(i, j)) check.include(g(i, j));
        });
        check = me.team.all(check, Merged{});
    }

    if (item >= args.walk.n_items) return;
    if (me.team.rank() == 0)
        args.records[item] = check.record(scaling, plan, args.rules, peak, drifted);
    Matrix result = matrices.operand[2];
    for_each_entry<TILE>([&](int i, int j) {
        if (me.is_inside(i, j)) result(me.row(i), me.column(j)) = g(i, j);
    });
    if (!scaling.needs_finish()) return;
    // The special cases amend what was written, so that their code is not unrolled with the tile.
#pragma unroll 1
    for (int i = me.row(0); i < me.n; i += me.team.side)
#pragma unroll 1
        for (int j = me.column(0); j < me.n; j += me.team.side)
            result(i, j) = scaling.finished(result(i, j), i, j, matrices.operand[0],
                                            matrices.operand[1], me.marks);
}

KERNEL(expm, Arguments) {
    if constexpr (ALONE) {
        // Every index is now a constant, so the compiler keeps even the factors in registers.
        T left[TILE * TILE], right[TILE * TILE];
        Real ones[TILE];
        int marks[TILE];
        Worker me{{1, 0, 0, nullptr}, TILE, TILE, left, right, ones, marks};
        exponentiate(args, me, thread_number());
    } else {
        int side = args.side, slot = threadIdx.x / (side * side),
            rank = threadIdx.x % (side * side);
        int padded = side * TILE, pitch = padded + 1;  // odd: a column lies in different banks
        T* left = reinterpret_cast<T*>(shared_memory + slot * args.bytes_per_team);
        T* right = left + padded * pitch;
        Real* ones = reinterpret_cast<Real*>(right + padded * pitch);
        Team team{side, rank / side, rank % side, right};
        int* marks = reinterpret_cast<int*>(ones + padded);
        Worker me{team, int(args.n), pitch, left, right, ones, marks};
        Index item = Index(blockIdx.x) * (blockDim.x / (side * side)) + slot;
        exponentiate(args, me, item);
    }
}
