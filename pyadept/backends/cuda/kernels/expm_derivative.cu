// The Fréchet derivative L(A, E) is the upper right corner of exp([[A, E], [0, A]]). These kernels
// form that matrix and take its corner. L is linear in E, so E is scaled down by a power of two
// on the way in, until it adds no squarings, and L is scaled back on the way out.

#include "walk.cuh"

struct Arguments {
    Walk<4> walk;  // A, E, the matrix of twice their size or its exponential, and L
    Index n, conjugates;
    Real* row_sizes;  // the largest entry in each row of each E
};

KERNEL(measure_rows, Arguments) {
    Index item = thread_number() / args.n, i = thread_number() % args.n;
    if (item >= args.walk.n_items) return;
    Matrix e = args.walk[item].operand[1];
    Real largest = 0;
    for (Index j = 0; j < args.n; ++j) largest = fmax(largest, largest_part(e(i, j)));
    args.row_sizes[thread_number()] = largest;
}

// The entry (i, j) of one item that this thread serves.
struct Entry {
    Index item, i, j;

    __device__ explicit Entry(Index n)
        : item(thread_number() / (n * n)), i(thread_number() / n % n), j(thread_number() % n) {}
};

// How often to halve an item's E, for a 1-norm below 1/4.
__device__ int halvings(const Arguments& args, Index item) {
    Real largest = SMALLEST_NORMAL;
    for (Index i = 0; i < args.n; ++i) largest = fmax(largest, args.row_sizes[item * args.n + i]);
    return ilogb(fmin(largest, LARGEST_REAL)) + ilogb(float(args.n)) + 5;
}

KERNEL(form_blocks, Arguments) {
    Index n = args.n;
    auto [item, i, j] = Entry(n);
    if (item >= args.walk.n_items) return;
    auto [a, e, blocks, derivative] = args.walk[item].operand;
    blocks(i, j) = blocks(n + i, n + j) = args.conjugates ? conjugate(a(i, j)) : a(i, j);
    blocks(i, n + j) = times_power_of_two(e(i, j), -halvings(args, item));
    blocks(n + i, j) = T{};
}

KERNEL(take_corner, Arguments) {
    auto [item, i, j] = Entry(args.n);
    if (item >= args.walk.n_items) return;
    auto [a, e, blocks, derivative] = args.walk[item].operand;
    derivative(i, j) = times_power_of_two(blocks(i, args.n + j), halvings(args, item));
}
