#include "models/operators/kinds.h"

#include "models/names.h"
#include "models/operators/definition.h"
#include "tensor.h"

#include <string.h>

static_assert(CB_CONV == 0, "the kinds of convolution come first");

const char *kind_names[KIND_COUNT + 1] = {
    [KIND_DENSE] = "dense",     [KIND_POINTWISE] = "pointwise", [KIND_DEPTHWISE] = "depthwise",
    [KIND_GROUPED] = "grouped", [KIND_ONE_PIXEL] = "one-pixel", [KIND_NETWORK] = "network",
};

/* Of each type but CB_CONV. */
static enum layer_kind type_kinds[CB_OP_TYPE_COUNT];

/* Static option tables point to kind_names, so it is completed before main. */
[[gnu::constructor]] static void add_operator_names(void)
{
    for (enum cb_op_type type = CB_CONV + 1; type < CB_OP_TYPE_COUNT; type++) {
        enum layer_kind kind = KIND_ONE_PIXEL + 1;
        while (kind_names[kind] && strcmp(kind_names[kind], op_type_get_name(type)) != 0)
            kind++;
        kind_names[kind] = op_type_get_name(type);
        type_kinds[type] = kind;
    }
}

static kind_mask get_kind_bit(enum layer_kind kind)
{
    return (kind_mask)1 << kind;
}

static kind_mask get_type_mask(enum cb_op_type type)
{
    return type == CB_CONV ? get_kind_bit(KIND_ONE_PIXEL + 1) - 1 : get_kind_bit(type_kinds[type]);
}

kind_mask kind_mask_get_all(void)
{
    return get_kind_bit(KIND_COUNT) - 1;
}

kind_mask kind_mask_get_default(void)
{
    kind_mask mask = get_kind_bit(KIND_NETWORK);
    for (enum cb_op_type type = 0; type < CB_OP_TYPE_COUNT; type++)
        if (op_type_get_definition(type)->selected_by_default)
            mask |= get_type_mask(type);
    return mask;
}

bool kind_mask_add(kind_mask *mask, const char *word, struct cb_error *error)
{
    enum { CONV_INDEX = KIND_COUNT, ALL_INDEX };
    const char *choices[ALL_INDEX + 2] = {[CONV_INDEX] = op_type_get_name(CB_CONV),
                                          [ALL_INDEX] = "all"};
    memcpy((void *)choices, (const void *)kind_names, KIND_COUNT * sizeof *kind_names);
    int index = name_find(choices, word, "kind", error);
    if (index < 0)
        return false;
    *mask |= index == ALL_INDEX    ? kind_mask_get_all()
             : index == CONV_INDEX ? get_type_mask(CB_CONV)
                                   : get_kind_bit((enum layer_kind)index);
    return true;
}

enum layer_kind op_get_kind(const struct cb_op *op)
{
    const struct op_definition *definition = op_type_get_definition(op->type);
    return definition->get_kind ? definition->get_kind(op) : type_kinds[op->type];
}

void op_format_class(const struct cb_op *op, char *text, size_t size)
{
    const struct op_definition *definition = op_type_get_definition(op->type);
    snprintf(text, size, "%s", kind_names[op_get_kind(op)]);
    if (definition->append_class)
        definition->append_class(op, text, size);
}

void op_append_output_shape(const struct cb_op *op, char *text, size_t size)
{
    buffer_append(text, size, ">");
    if (op->output.n != op->input.n)
        buffer_append(text, size, "%dx", op->output.n);
    buffer_append(text, size, "%dx%dx%d", op->output.h, op->output.w, op->output.c);
}

void op_format_shape(const struct cb_op *op, char *text, size_t size)
{
    const struct op_definition *definition = op_type_get_definition(op->type);
    text[0] = '\0';
    if (op->input.n != 1)
        buffer_append(text, size, "%dx", op->input.n);
    buffer_append(text, size, "%dx%dx%d", op->input.h, op->input.w, op->input.c);
    if (definition->append_shape)
        definition->append_shape(op, text, size);
}
