/* The arithmetic and the memory traffic that layers need at least: the inputs of a hardware limit.
 */
#ifndef MODELS_OPERATORS_WORK_H
#define MODELS_OPERATORS_WORK_H

#include "models/operators/layer.h"

struct layer_work {
    uint64_t macs; /* without those on padding */
    size_t bytes;  /* of the inputs, all weights and biases, and the outputs */
    size_t output_bytes;
};

struct layer_work layer_count_work(const struct layer *layer, enum cb_dtype dtype);
/* Of the weights and the bias. */
size_t op_count_constant_bytes(const struct cb_op *op, enum cb_dtype dtype);

/* The multiply-adds of one operator, without those on padding. */
uint64_t op_count_unpadded_macs(const struct cb_op *op);

#endif
