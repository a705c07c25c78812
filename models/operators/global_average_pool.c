/* The mean over the pixels of each image and channel. */
#include "models/operators/definition.h"

static bool infer_shapes(struct layer *layer, struct cb_error *)
{
    struct cb_op *op = &layer->op;
    op->output = (struct cb_shape){op->input.n, 1, 1, op->input.c};
    return true;
}

const struct op_definition global_average_pool_definition = {.infer_shapes = infer_shapes};
