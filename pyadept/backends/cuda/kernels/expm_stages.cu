// The exponential of matrices too large for one block: the stages between the matrix products.
// exponential.py launches them in the order in which they stand here.

#include "expm_cancellation.cuh"
#include "expm_record.cuh"

struct State {
    Scaling scaling;
    TaylorPlan plan;
    Real peak;
    Lines lines;
    bool needs_refining;  // in the current squaring
};
static_assert(sizeof(State) <= STATE_BYTES && sizeof(Survey) <= SURVEY_BYTES);

// The workspace is contiguous, and holds `n_items` matrices of the batch from `first_item` on.
struct Arguments {
    Walk<3> walk;  // a, t and the result. Without t, its address is null
    EntryRules rules;
    Index method, n;
    Record* records;
    Index first_item, n_items;
    State* states;
    int *squarings, *checked_squarings, *conserved_squarings;  // the host reads these
    int* marks;  // the balancing exponents, or which of a generator's lines are closed
    Real* ones;
    Sizes* row_sizes;
    T *terms[N_POWERS + N_STEPS], *left, *right;
    Index step;  // of the series, or of the squaring
    T *g, *product;
};

// The stages that need a view of the whole matrix give it one block, as one team.
struct Block {
    Team team{SIDE, int(threadIdx.x / SIDE), int(threadIdx.x % SIDE), shared_memory};
    Index n, start;

    __device__ Block(const Arguments& args) : n(args.n), start(blockIdx.x * n * n) {}

    template <class Body> __device__ void for_each_entry(Body body) const {
        for (int i = team.row; i < n; i += SIDE)
            for (int j = team.column; j < n; j += SIDE) body(i, j, start + i * n + j);
    }

    __device__ float one_norm(const T* stack) const {
        float largest = 0;
        for (int j = team.rank(); j < n; j += team.size()) {
            float sum = 0;
            for (int i = 0; i < n; ++i) sum += rough_abs(stack[start + i * n + j]);
            largest = fmaxf(largest, sum);
        }
        return team.all(largest, Larger{});
    }
};

// The other stages give each entry one thread.
struct Entry {
    Index at, item;
    int i, j;

    __device__ Entry(Index n) : at(thread_number()), item(at / (n * n)), i(at / n % n), j(at % n) {}
};

KERNEL(normalise, Arguments) {
    Block block(args);
    Matrices<3> matrices = args.walk[args.first_item + blockIdx.x];
    Matrix a = matrices.operand[0];
    int* balancing = args.marks + blockIdx.x * args.n;
    Survey survey;
    block.for_each_entry([&](int i, int j, Index) { survey.include(a(i, j), i, j); });
    Scaling scaling(block.team, survey, a, matrices.operand[1], args.n, balancing);
    block.for_each_entry([&](int i, int j, Index at) {
        args.terms[0][at] = scaling.normalised(a(i, j), i, j, balancing);
    });
    if (threadIdx.x == 0) args.states[blockIdx.x].scaling = scaling;
}

KERNEL(choose_plan, Arguments) {
    Block block(args);
    State& state = args.states[blockIdx.x];
    const T *x = args.terms[0], *square = args.terms[1], *cube = args.terms[2];
    float norm = block.one_norm(x), norm_of_cube = block.one_norm(cube);
    Extremes of_x, of_terms;
    block.for_each_entry([&](int i, int j, Index at) {
        Real sum = three_terms(x[at], square[at], cube[at], norm, args.rules);
        of_x.include(x[at], largest_part(x[at]), i, j, state.scaling);
        of_terms.include(x[at], sum, i, j, state.scaling);
    });
    Floors floors(block.team.all(of_x, Merged{}), args.n, state.scaling);
    floors.add_powers(block.team.all(of_terms, Merged{}), norm, norm_of_cube, args.rules);
    TaylorPlan plan(args.method, state.scaling.exponent, norm);
    plan.save_squarings(block.one_norm(square), norm_of_cube);
    auto entry = [&](int i, int j) { return x[block.start + i * args.n + j]; };
    plan.has_crowded_sums = has_crowded_sums(block.team, entry, args.n, plan, args.rules, floors);
    raise_plan(plan, args.rules, floors);
    Matrix a = args.walk[args.first_item + blockIdx.x].operand[0];
    int* marks = args.marks + blockIdx.x * args.n;
    Lines lines = conserved_lines(block.team, a, args.n, state.scaling, plan, args.rules, marks);
    if (threadIdx.x > 0) return;
    state.plan = plan, state.peak = 1, state.lines = lines, state.needs_refining = false;
    args.squarings[blockIdx.x] = plan.squarings;
    args.checked_squarings[blockIdx.x] =
        plan.may_have_hump() || plan.has_crowded_sums ? plan.squarings : 0;
    args.conserved_squarings[blockIdx.x] = lines != NO_LINES ? plan.squarings : 0;
}

KERNEL(scale_powers, Arguments) {
    Entry entry(args.n);
    if (entry.item >= args.n_items) return;
    Real scale = args.states[entry.item].plan.scale(), factor = scale;
    for (int k = 0; k < N_POWERS; ++k, factor *= scale)
        args.terms[k][entry.at] = args.terms[k][entry.at] * factor;
    for (int step = 0; step < N_STEPS; ++step) args.terms[N_POWERS + step][entry.at] = T{};
    if (entry.i == entry.j) args.ones[entry.item * args.n + entry.i] = 1;
}

// The factors of one step. Its addend waits where the step's result will be.
KERNEL(form_factors, Arguments) {
    Entry entry(args.n);
    if (entry.item >= args.n_items) return;
    auto combine = [&](const Weights& weights) {
        return weights.combine(args.step, entry.i == entry.j,
                               [&](int k) { return args.terms[k][entry.at]; });
    };
    const auto& step = args.states[entry.item].plan.rung().steps[args.step];
    args.left[entry.at] = combine(step.left);
    args.right[entry.at] = combine(step.right);
    args.terms[N_POWERS + args.step][entry.at] = combine(step.addend);
}

// After the last step, the result is G = exp(X) − I.
KERNEL(add_product, Arguments) {
    Entry entry(args.n);
    if (entry.item >= args.n_items) return;
    T& y = args.terms[N_POWERS + args.step][entry.at];
    y = args.product[entry.at] + y;
    if (args.step == N_STEPS - 1)
        y = multiply_add(args.states[entry.item].plan.rung().linear, args.terms[0][entry.at], y);
}

KERNEL(begin_squaring, Arguments) {
    Index row = thread_number();  // among the rows of all the matrices
    if (row < args.n_items * args.n && args.step < args.squarings[row / args.n])
        settle_diagonal(args.g[row * args.n + row % args.n], args.ones[row]);
}

// The test for cancellation has two stages, since one block would read a large matrix slowly.
KERNEL(measure_rows, Arguments) {
    Index n = args.n, row = thread_number(), item = row / n, i = row % n;
    if (item >= args.n_items || args.step >= args.checked_squarings[item]) return;
    Sizes sizes;
    for (Index j = 0; j <= i; ++j)
        sizes.include(args.g + item * n * n, args.product + item * n * n, i * n + j, j * n + i);
    args.row_sizes[row] = sizes;
}

KERNEL(judge_cancellation, Arguments) {
    if (args.step >= args.checked_squarings[blockIdx.x]) return;
    Block block(args);
    Sizes sizes;
    for (int i = block.team.rank(); i < args.n; i += block.team.size())
        sizes = Sizes::merged(sizes, args.row_sizes[blockIdx.x * args.n + i]);
    sizes = block.team.all(sizes, Merged{});
    if (threadIdx.x > 0) return;
    State& state = args.states[blockIdx.x];
    state.needs_refining =
        sizes.show_cancellation() || state.plan.is_crowded(args.step, args.rules.crowded_halvings);
    state.peak = fmax(state.peak, sizes.peak);
}

// Turn G·G into the next G. A matrix that has had all its squarings keeps the one it has.
KERNEL(end_squaring, Arguments) {
    Entry entry(args.n);
    if (entry.item >= args.n_items) return;
    T& next = args.product[entry.at];
    if (args.step >= args.squarings[entry.item]) {
        next = args.g[entry.at];
        return;
    }
    Index n = args.n;
    const T* g = args.g + entry.item * n * n;
    if (args.states[entry.item].needs_refining)
        next = compensated_dot(&g[entry.i * n], &g[entry.j], n, n);
    const Real* ones = args.ones + entry.item * n;
    next = multiply_add(ones[entry.i] + ones[entry.j], args.g[entry.at], next);
}

KERNEL(conserve_lines, Arguments) {
    Index n = args.n, line = thread_number(), item = line / n, k = line % n;
    if (item >= args.n_items || args.step >= args.conserved_squarings[item]) return;
    if (args.marks[line] != CLOSED) return;
    bool is_row = args.states[item].lines == ROWS;
    conserve(args.g + item * n * n + (is_row ? k * n : k), is_row ? 1 : n, n, k, args.ones[line]);
}

KERNEL(check_range, Arguments) {
    Block block(args);
    const State& state = args.states[blockIdx.x];
    RangeCheck check;
    block.for_each_entry([&](int i, int j, Index at) {
        if (i == j) args.g[at] = args.g[at] + args.ones[blockIdx.x * args.n + i];
        check.include(args.g[at]);
    });
    check = block.team.all(check, Merged{});
    Drift drift;
    Index n = args.n;
    for (int k = block.team.rank(); state.lines != NO_LINES && k < n; k += block.team.size()) {
        drift.include_step(args.walk[args.first_item + blockIdx.x].operand[0], k);
        if (args.marks[blockIdx.x * n + k] == CLOSED) drift.include(args.g + block.start, n, n, k);
    }
    drift = block.team.all(drift, Merged{});
    bool drifted = state.lines != NO_LINES &&
                   drift.is_too_much(n, state.plan.squarings, state.scaling.is_triangular());
    if (threadIdx.x > 0) return;
    args.records[args.first_item + blockIdx.x] =
        check.record(state.scaling, state.plan, args.rules, state.peak, drifted);
}

KERNEL(finish, Arguments) {
    Entry entry(args.n);
    if (entry.item >= args.n_items) return;
    auto [a, t, result] = args.walk[args.first_item + entry.item].operand;
    result(entry.i, entry.j) = args.states[entry.item].scaling.finished(
        args.g[entry.at], entry.i, entry.j, a, t, args.marks + entry.item * args.n);
}
