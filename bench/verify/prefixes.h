/* Where verification cuts a graph short. Pooling averages away an early layer's error in a few
 * pixels, and a final softmax or sigmoid flattens the errors of its input. */
#ifndef BENCH_VERIFY_PREFIXES_H
#define BENCH_VERIFY_PREFIXES_H

#include "convbench.h"

enum { MAX_PREFIX_COUNT = 4, MAX_PREFIX_OUTPUT_COUNT = 8 };

/* Each prefix has as outputs all tensors that are live at its end. They borrow the operators. */
struct prefixes {
    size_t count;
    struct cb_graph graphs[MAX_PREFIX_COUNT];
};

/* `last_steps` is from graph_find_last_steps. False if memory runs out. */
bool choose_prefixes(const struct cb_graph *graph, const size_t *last_steps,
                     struct prefixes *prefixes, struct cb_error *error);

#endif
