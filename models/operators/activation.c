/* The activations and softmax: operators whose output has the shape of their one input. */
#include "models/operators/clamp.h"
#include "models/operators/definition.h"
#include "models/operators/fields.h"

static bool infer_shapes(struct layer *layer, struct cb_error *)
{
    layer->op.output = layer->op.input;
    return true;
}

const struct op_definition parameterless_definition = {.infer_shapes = infer_shapes};

const struct op_definition clamp_definition = {
    .keys = {CLAMP_KEYS},
    .read_json = clamp_read_json,
    .write_json = clamp_write_json,
    .infer_shapes = infer_shapes,
};

/* The defaults are PyTorch's. */
static void set_defaults(struct layer *layer)
{
    static const struct cb_activation defaults[CB_OP_TYPE_COUNT] = {
        [CB_LEAKY_RELU] = {0.01f}, [CB_ELU] = {1}, [CB_HARDSIGMOID] = {1.0f / 6, 0.5f}};
    layer->op.activation = defaults[layer->op.type];
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    return field_read_real(json, "alpha", &layer->op.activation.alpha, error) &&
           field_read_real(json, "beta", &layer->op.activation.beta, error);
}

static bool write_json(const struct layer *layer, json_t *json)
{
    const struct cb_op *op = &layer->op;
    json_t *beta = op->type == CB_HARDSIGMOID ? json_real(op->activation.beta) : nullptr;
    return field_add_all(json, json_pack("{sf so*}", "alpha", op->activation.alpha, "beta", beta));
}

const struct op_definition alpha_activation_definition = {
    .keys = {"alpha"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
};

const struct op_definition hardsigmoid_definition = {
    .keys = {"alpha", "beta"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
};
