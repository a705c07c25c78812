/* The live blocks form a treap ordered by offset. Each node summarises its subtree, so that both
 * the first gap of a given size and the expired blocks are found without visiting the other nodes.
 */
#include "models/graph/memory_planner.h"

#include "models/graph/lifetimes.h"
#include "tensor.h"

#include <stdlib.h>

static struct memory_block *update_subtree(struct memory_block *node)
{
    const struct memory_block *left = node->left, *right = node->right;
    size_t end = node->offset + node->bytes, max_gap = 0, min_last_step = node->last_step;
    if (left) {
        max_gap = MAX(left->subtree.max_gap, node->offset - left->subtree.end);
        min_last_step = MIN(min_last_step, left->subtree.min_last_step);
    }
    if (right) {
        max_gap = MAX(max_gap, MAX(right->subtree.max_gap, right->subtree.begin - end));
        min_last_step = MIN(min_last_step, right->subtree.min_last_step);
    }
    node->subtree.begin = left ? left->subtree.begin : node->offset;
    node->subtree.end = right ? right->subtree.end : end;
    node->subtree.max_gap = max_gap;
    node->subtree.min_last_step = min_last_step;
    return node;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is the height of the tree, O(log n). */

/* Every block of `low` precedes every block of `high`. */
static struct memory_block *merge_trees(struct memory_block *low, struct memory_block *high)
{
    if (!low || !high)
        return low ? low : high;
    if (low->priority > high->priority) {
        low->right = merge_trees(low->right, high);
        return update_subtree(low);
    }
    high->left = merge_trees(low, high->left);
    return update_subtree(high);
}

/* `low` receives the blocks below `offset`, and `high` the others. */
static void split_tree(struct memory_block *node, size_t offset, struct memory_block **low,
                       struct memory_block **high)
{
    if (!node) {
        *low = *high = nullptr;
        return;
    }
    if (node->offset < offset) {
        *low = node;
        split_tree(node->right, offset, &node->right, high);
    } else {
        *high = node;
        split_tree(node->left, offset, low, &node->left);
    }
    update_subtree(node);
}

static struct memory_block *remove_expired(struct memory_block *node, size_t step)
{
    if (!node || node->subtree.min_last_step >= step)
        return node;
    node->left = remove_expired(node->left, step);
    node->right = remove_expired(node->right, step);
    return node->last_step < step ? merge_trees(node->left, node->right) : update_subtree(node);
}

/* NOLINTEND(misc-no-recursion) */

static size_t find_first_fit(const struct memory_block *node, size_t bytes)
{
    size_t offset = 0; /* the end of the last block before the subtree of `node` */
    while (node) {
        const struct memory_block *left = node->left;
        if (left && MAX(left->subtree.begin - offset, left->subtree.max_gap) >= bytes) {
            node = left;
            continue;
        }
        if (left)
            offset = left->subtree.end;
        if (node->offset - offset >= bytes)
            break;
        offset = node->offset + node->bytes;
        node = node->right;
    }
    return offset;
}

void memory_planner_add(struct memory_planner *planner, struct memory_block *block, size_t bytes,
                        size_t first_step, size_t last_step)
{
    planner->root = remove_expired(planner->root, first_step);
    planner->random_state = planner->random_state * UINT64_C(6364136223846793005) + 1;
    bytes = round_up(bytes, MEMORY_BLOCK_ALIGNMENT);
    *block = (struct memory_block){.offset = find_first_fit(planner->root, bytes),
                                   .bytes = bytes,
                                   .last_step = last_step,
                                   .priority = planner->random_state};
    if (bytes == 0)
        return;
    struct memory_block *low, *high;
    split_tree(planner->root, block->offset, &low, &high);
    planner->root = merge_trees(merge_trees(low, update_subtree(block)), high);
    planner->arena_bytes = MAX(planner->arena_bytes, block->offset + bytes);
}

/* Sets owners[i] to the operator whose block holds the output of operator i, and extends the
 * owner's lifetime to that output's. */
static void assign_owners(const struct cb_graph *graph, bool in_place, size_t *last_steps,
                          size_t *owners)
{
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        int32_t source = op->inputs[0];
        owners[i] = i;
        if (in_place && op_is_elementwise(op) && op->input_dtypes[0] == op->output_dtype &&
            source >= 0 && last_steps[source] == i && last_steps[i] != LIFETIME_UNBOUNDED) {
            owners[i] = owners[source];
            last_steps[owners[i]] = last_steps[i];
        }
    }
}

bool memory_plan_create(const struct cb_graph *graph, struct memory_options options,
                        struct memory_plan *plan)
{
    size_t count = graph->op_count;
    size_t *last_steps = calloc(count, sizeof *last_steps), *owners = calloc(count, sizeof *owners);
    struct memory_block *blocks = calloc(count, sizeof *blocks);
    *plan = (struct memory_plan){.offsets = calloc(count, sizeof *plan->offsets)};
    bool ok = last_steps && owners && blocks && plan->offsets;
    if (ok) {
        graph_find_last_steps(graph, last_steps);
        assign_owners(graph, options.in_place, last_steps, owners);
        struct memory_planner planner = {};
        for (size_t i = 0; i < count; i++) {
            size_t bytes = tensor_get_bytes(cb_get_output_tensor(graph->ops[i]));
            if (owners[i] == i && (options.includes_outputs || last_steps[i] != LIFETIME_UNBOUNDED))
                memory_planner_add(&planner, &blocks[i], bytes, i, last_steps[i]);
            plan->offsets[i] = blocks[owners[i]].offset;
        }
        plan->arena_bytes = planner.arena_bytes;
    } else {
        memory_plan_free(plan);
    }
    free(blocks);
    free(owners);
    free(last_steps);
    return ok;
}

void memory_plan_free(struct memory_plan *plan)
{
    free(plan->offsets);
    *plan = (struct memory_plan){};
}
