/* The kinds of layer that --kind selects, and the labels of a layer in tables and reports. All are
 * derived from the operator table. */
#ifndef MODELS_OPERATORS_KINDS_H
#define MODELS_OPERATORS_KINDS_H

#include "convbench.h"

/* The kinds of convolution, then one kind for each other operator name, then the whole network.
 * "add" and "multiply" each name two types. */
/* NOLINTNEXTLINE(cert-int09-c): the gap before KIND_NETWORK holds the unnamed kinds. */
enum layer_kind {
    KIND_DENSE,
    KIND_POINTWISE,
    KIND_DEPTHWISE,
    KIND_GROUPED,
    KIND_ONE_PIXEL,
    KIND_NETWORK = KIND_ONE_PIXEL + CB_OP_TYPE_COUNT - 2,
    KIND_COUNT
};

/* Indexed by enum layer_kind, terminated by nullptr, and constant once main has started. */
extern const char *kind_names[KIND_COUNT + 1];

/* Bit k selects kind k. */
typedef uint64_t kind_mask;
static_assert(KIND_COUNT < 64, "kind_mask is too narrow");

/* Adds to `mask` the kinds that a value of --kind selects: a kind, all kinds of an operator
 * ("conv"), or "all", in any letter case. */
bool kind_mask_add(kind_mask *mask, const char *word, struct cb_error *error);
kind_mask kind_mask_get_all(void);
/* The selection without --kind. */
kind_mask kind_mask_get_default(void);

enum layer_kind op_get_kind(const struct cb_op *op);

/* The group that totals are given for: the kind, with the kernel size where that can vary, as in
 * "depthwise-5x5". */
void op_format_class(const struct cb_op *op, char *text, size_t size);

/* A short description, as in "56x56x72>72 k5 s2". Omits the padding and the clamp. */
void op_format_shape(const struct cb_op *op, char *text, size_t size);

#endif
