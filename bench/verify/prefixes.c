#include "bench/verify/prefixes.h"

#include "bench/verify/allocation.h"
#include "models/graph/views.h"
#include "tensor.h"

/* A cut after an operator. */
struct cut {
    size_t live_count;  /* of tensors that are read later or are outputs */
    size_t dying_count; /* of tensors that the operator reads last */
    bool is_possible;
    bool is_in_head; /* the operator's values reach an output unchanged */
};

static void describe_cuts(const struct cb_graph *graph, const size_t *last_steps, struct cut *cuts)
{
    for (size_t i = 0; i < graph->op_count; i++)
        cuts[i] = (struct cut){.is_in_head = last_steps[i] >= graph->op_count};
    for (size_t i = graph->op_count; i-- > 0;) {
        const struct cb_op *op = graph->ops[i];
        if (last_steps[i] < graph->op_count)
            cuts[last_steps[i]].dying_count++;
        for (int input = 0; op_get_category(op) == OP_MOVEMENT && input < op_count_inputs(op);
             input++)
            if (op->inputs[input] >= 0)
                cuts[op->inputs[input]].is_in_head |= cuts[i].is_in_head;
    }
    unsigned input_mask = 0;
    for (size_t i = 0, live_count = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        for (int input = 0; input < op_count_inputs(op); input++)
            input_mask |= op->inputs[input] < 0 ? 1u << CB_GRAPH_INPUT(op->inputs[input]) : 0;
        cuts[i].live_count = live_count = live_count + 1 - cuts[i].dying_count;
        /* A graph reads its inputs from index 0 on, without a gap. */
        cuts[i].is_possible =
            live_count <= MAX_PREFIX_OUTPUT_COUNT && (input_mask & (input_mask + 1)) == 0;
    }
}

/* The last operator in [begin, end) that writes an image and has the fewest live tensors; else
 * SIZE_MAX. */
static size_t find_image_cut(const struct cb_graph *graph, const struct cut *cuts, size_t begin,
                             size_t end)
{
    size_t found = SIZE_MAX;
    for (size_t i = begin; i < end; i++) {
        struct cb_shape shape = graph->ops[i]->output;
        if (cuts[i].is_possible && (shape.h > 1 || shape.w > 1) &&
            (found == SIZE_MAX || cuts[i].live_count <= cuts[found].live_count))
            found = i;
    }
    return found;
}

/* The operator before the last softmax, sigmoid or tanh that writes an output; else SIZE_MAX. */
static size_t find_logits_cut(const struct cb_graph *graph, const struct cut *cuts)
{
    for (size_t i = graph->op_count - 1; i > 0; i--) {
        enum cb_op_type type = graph->ops[i]->type;
        if (cuts[i].is_in_head && cuts[i - 1].is_possible &&
            (type == CB_SOFTMAX || type == CB_SIGMOID || type == CB_TANH))
            return i - 1;
    }
    return SIZE_MAX;
}

static void append_prefix(const struct cb_graph *graph, const size_t *last_steps, size_t last,
                          struct prefixes *prefixes)
{
    if (last == SIZE_MAX)
        return;
    for (size_t i = 0; i < prefixes->count; i++)
        if (prefixes->graphs[i].op_count == last + 1)
            return;
    struct cb_graph *prefix = &prefixes->graphs[prefixes->count++];
    *prefix = graph_get_prefix(graph, last + 1);
    for (size_t i = 0; i < last; i++)
        if (last_steps[i] > last)
            prefix->extra_outputs[prefix->extra_output_count++] = (int32_t)i;
}

bool choose_prefixes(const struct cb_graph *graph, const size_t *last_steps,
                     struct prefixes *prefixes, struct cb_error *error)
{
    struct cut *cuts = allocate_array(graph->op_count, sizeof *cuts, error);
    if (!cuts)
        return false;
    describe_cuts(graph, last_steps, cuts);
    size_t last = graph->op_count - 1;
    const size_t limits[MAX_PREFIX_COUNT] = {0, last / 8, last / 3, last};
    prefixes->count = 0;
    for (size_t i = 1; i < COUNT_OF(limits); i++)
        append_prefix(graph, last_steps, find_image_cut(graph, cuts, limits[i - 1], limits[i]),
                      prefixes);
    append_prefix(graph, last_steps, find_logits_cut(graph, cuts), prefixes);
    free(cuts);
    return true;
}
