/* The operators that move elements. Each maps an output position to an input position. */
#include <string.h>

#include "kernels/reference/operators.h"
#include "tensor.h"

/* An element of an operand. `input` is -1 for constant padding. */
struct position {
    int input;
    int32_t indices[CB_AXIS_COUNT];
};

typedef struct position position_map(const struct cb_op *op, struct position position);

static float load_element(const struct reference_args *args, struct position position)
{
    if (position.input < 0)
        return args->op->pad.value;
    size_t offset = 0;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        offset = offset * (size_t)shape_get_size(args->op->input_shapes[position.input], axis) +
                 (size_t)position.indices[axis];
    return ((const float *)args->inputs[position.input])[offset];
}

static inline void gather_row(const struct reference_args *args, size_t row, position_map *map)
{
    struct cb_shape shape = args->op->output;
    float *output = (float *)args->output + row * (size_t)shape.w * (size_t)shape.c;
    int32_t n = (int32_t)(row / (size_t)shape.h), y = (int32_t)(row % (size_t)shape.h);
    for (int32_t x = 0; x < shape.w; x++)
        for (int32_t c = 0; c < shape.c; c++)
            *output++ = load_element(args, map(args->op, (struct position){0, {n, y, x, c}}));
}

static struct position map_concat(const struct cb_op *op, struct position position)
{
    enum cb_axis axis = op->concat.axis;
    while (position.indices[axis] >= shape_get_size(op->input_shapes[position.input], axis))
        position.indices[axis] -= shape_get_size(op->input_shapes[position.input++], axis);
    return position;
}

static struct position map_slice(const struct cb_op *op, struct position position)
{
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        position.indices[axis] =
            op->slice.begin[axis] + position.indices[axis] * op->slice.step[axis];
    return position;
}

static struct position map_channel_shuffle(const struct cb_op *op, struct position position)
{
    int32_t c = position.indices[CB_AXIS_C], groups = op->shuffle_groups;
    position.indices[CB_AXIS_C] = c % groups * (op->input.c / groups) + c / groups;
    return position;
}

static struct position map_pad(const struct cb_op *op, struct position position)
{
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int32_t index = position.indices[axis] - op->pad.before[axis];
        int32_t edge = MIN(MAX(index, 0), shape_get_size(op->input, axis) - 1);
        if (index != edge && op->pad.mode == CB_PAD_CONSTANT)
            position.input = -1;
        position.indices[axis] = op->pad.mode == CB_PAD_REFLECT ? 2 * edge - index : edge;
    }
    return position;
}

static struct position map_depth_to_space(const struct cb_op *op, struct position position)
{
    const int32_t *at = position.indices, size = op->block.size;
    int32_t phase = at[CB_AXIS_H] % size * size + at[CB_AXIS_W] % size;
    return (struct position){0,
                             {at[CB_AXIS_N], at[CB_AXIS_H] / size, at[CB_AXIS_W] / size,
                              phase * op->output.c + at[CB_AXIS_C]}};
}

static struct position map_space_to_depth(const struct cb_op *op, struct position position)
{
    const int32_t *at = position.indices, size = op->block.size;
    int32_t phase = at[CB_AXIS_C] / op->input.c;
    return (struct position){0,
                             {at[CB_AXIS_N], at[CB_AXIS_H] * size + phase / size,
                              at[CB_AXIS_W] * size + phase % size, at[CB_AXIS_C] % op->input.c}};
}

static struct position map_transpose(const struct cb_op *op, struct position position)
{
    struct position source = {};
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        source.indices[op->transpose.axes[axis]] = position.indices[axis];
    return source;
}

#define DEFINE_MOVEMENT(name)                                                                      \
    void reference_move_##name(const struct reference_args *args, size_t row)                      \
    {                                                                                              \
        gather_row(args, row, map_##name);                                                         \
    }

DEFINE_MOVEMENT(channel_shuffle)
DEFINE_MOVEMENT(concat)
DEFINE_MOVEMENT(depth_to_space)
DEFINE_MOVEMENT(pad)
DEFINE_MOVEMENT(slice)
DEFINE_MOVEMENT(space_to_depth)
DEFINE_MOVEMENT(transpose)

void reference_move_reshape(const struct reference_args *args, size_t row)
{
    size_t row_length = (size_t)args->op->output.w * (size_t)args->op->output.c;
    memcpy((float *)args->output + row * row_length,
           (const float *)args->inputs[0] + row * row_length, row_length * sizeof(float));
}
