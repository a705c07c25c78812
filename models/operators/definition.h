/* What models/ knows about one operator type. Its name and category are in include/tensor.h. */
#ifndef MODELS_OPERATORS_DEFINITION_H
#define MODELS_OPERATORS_DEFINITION_H

#include "models/operators/kinds.h"
#include "models/operators/layer.h"

enum { OP_MAX_KEYS = 16 };

/* Only infer_shapes is required. Without it, a layer of this type is rejected by name. */
struct op_definition {
    /* The keys of a SPEC or a network file, besides those that every layer has. */
    const char *keys[OP_MAX_KEYS];
    void (*set_defaults)(struct layer *layer);
    bool (*read_json)(const json_t *json, struct layer *layer, struct cb_error *error);
    /* Adds the keys to `json`. False if out of memory. */
    bool (*write_json)(const struct layer *layer, json_t *json);

    /* From the inputs' shapes and the parameters, sets op.output. */
    bool (*infer_shapes)(struct layer *layer, struct cb_error *error);
    /* Limits beyond those on the elements of the input and of the output. */
    bool (*check_limits)(const struct cb_op *op, struct cb_error *error);

    /* Without get_kind, the type has one kind, which has the operator's name. */
    enum layer_kind (*get_kind)(const struct cb_op *op);
    bool selected_by_default; /* without --kind */
    /* These append to the kind's name in op_format_class, and to the input's shape in
     * op_format_shape. */
    void (*append_class)(const struct cb_op *op, char *text, size_t size);
    void (*append_shape)(const struct cb_op *op, char *text, size_t size);

    /* Multiply-adds, without those on padding; and the bytes of the weights and the bias. */
    uint64_t (*count_macs)(const struct cb_op *op);
    size_t (*count_constant_bytes)(const struct cb_op *op, enum cb_dtype dtype);
    /* It may skip input elements, so only as many as the output has are certain to be read. */
    bool reads_output_size;
};

/* An append_shape, as in ">28x28x96". */
void op_append_output_shape(const struct cb_op *op, char *text, size_t size);

/* Never nullptr: a type without an entry in the table has an empty definition. */
const struct op_definition *op_type_get_definition(enum cb_op_type type);

#endif
