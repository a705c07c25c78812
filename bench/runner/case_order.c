#include "bench/runner/case_order.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "tensor.h"

struct sort_key {
    size_t parts[6]; /* the last is the case's index */
};

static int compare_keys(const void *a, const void *b)
{
    const struct sort_key *x = a, *y = b;
    size_t i = 0;
    while (i + 1 < COUNT_OF(x->parts) && x->parts[i] == y->parts[i])
        i++;
    return (x->parts[i] > y->parts[i]) - (x->parts[i] < y->parts[i]);
}

static size_t *draw_ranks(size_t count, unsigned short *random_state)
{
    size_t *ranks = allocate(count, sizeof *ranks);
    for (size_t i = 0; i < count; i++)
        ranks[i] = random_state ? (size_t)nrand48(random_state) : i;
    return ranks;
}

void order_cases(const struct plan *plan, unsigned short *random_state, size_t *order)
{
    size_t layers = plan->network->count;
    size_t *layer_ranks = draw_ranks(layers + 1, random_state);
    size_t *variant_ranks = draw_ranks(plan->variant_count, random_state);
    size_t *point_ranks = draw_ranks(count_plan_networks(plan), random_state);
    struct sort_key *keys = allocate(plan->count, sizeof *keys);
    for (size_t i = 0; i < plan->count; i++) {
        const struct variant *variant = plan->cases[i].variant;
        size_t cpu_target = (size_t)(variant->cpu_target - plan->variants[0].cpu_target);
        size_t layer = layer_ranks[MIN(plan->cases[i].layer, layers)];
        size_t point = point_ranks[variant->sweep_index];
        size_t rank = variant_ranks[variant - plan->variants];
        /* The layers of a variant share a layerwise runner; the variants of a layer share data. */
        if (plan->selection->cache == CACHE_NETWORK)
            keys[i] = (struct sort_key){{cpu_target, rank, 0, 0, 0, i}};
        else
            keys[i] = (struct sort_key){{cpu_target, layer, point, variant->dtype, rank, i}};
    }
    qsort(keys, plan->count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < plan->count; i++)
        order[i] = keys[i].parts[COUNT_OF(keys->parts) - 1];
    free(keys);
    free(point_ranks);
    free(variant_ranks);
    free(layer_ranks);
}
