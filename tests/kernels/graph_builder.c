#include "tests/kernels/graph_builder.h"

#include <math.h>

#include <pthreadpool.h>

#include "bench/backends/backends.h"

static pthreadpool_t pool;

void begin_graph(struct builder *builder, enum cb_dtype dtype, struct cb_shape input)
{
    *builder = (struct builder){{sizeof builder->graph, dtype, CB_NHWC, 0, builder->pointers},
                                .inputs = {input, {input.n, 1, 1, input.c}, input},
                                .input_count = 3};
}

void free_graph(struct builder *builder)
{
    for (size_t i = 0; i < builder->graph.op_count; i++) {
        if (builder->ops[i].weights)
            free_tensor(&builder->weights[i]);
        if (builder->ops[i].bias)
            free_tensor(&builder->bias[i]);
    }
}

struct cb_shape get_shape(const struct builder *builder, int tensor)
{
    return tensor < 0 ? builder->inputs[CB_GRAPH_INPUT(tensor)] : builder->ops[tensor].output;
}

int add_input(struct builder *builder, struct cb_shape shape)
{
    assert_true(builder->input_count < CB_MAX_INPUTS);
    builder->inputs[builder->input_count] = shape;
    return CB_GRAPH_INPUT(builder->input_count++);
}

static struct cb_shape broadcast_shapes(struct cb_shape a, struct cb_shape b)
{
    return (struct cb_shape){MAX(a.n, b.n), MAX(a.h, b.h), MAX(a.w, b.w), MAX(a.c, b.c)};
}

int add_op(struct builder *builder, enum cb_op_type type, int input, int second)
{
    size_t index = builder->graph.op_count++;
    assert_true(index < MAX_OPS);
    struct cb_op *op = &builder->ops[index];
    struct cb_shape shape = get_shape(builder, input);
    *op = (struct cb_op){
        sizeof *op,       type,           {input, second}, .input = shape, .output = shape,
        .min = -INFINITY, .max = INFINITY};
    enum op_category category = op_get_category(op);
    if (category == OP_BINARY) {
        op->input_shapes[1] = get_shape(builder, second);
        op->output = broadcast_shapes(shape, op->input_shapes[1]);
    } else if (category == OP_ACTIVATION) {
        op->activation = (struct cb_activation){0.25f, 0.5f};
    } else if (type == CB_GLOBAL_AVERAGE_POOL) {
        op->output.h = op->output.w = 1;
    }
    builder->is_inexact |= (category == OP_ACTIVATION && type != CB_CLAMP) ||
                           (category == OP_OTHER && type != CB_MAX_POOL);
    op_set_dtype(op, builder->graph.dtype);
    builder->pointers[index] = op;
    return (int)index;
}

int add_constant_op(struct builder *builder, enum cb_op_type type, int input, struct cb_shape shape)
{
    int index = add_op(builder, type, input, input);
    struct cb_op *op = &builder->ops[index];
    op->binary.has_constant = true;
    op->input_shapes[1] = shape;
    op->output = broadcast_shapes(op->input, shape);
    builder->weights[index] = create_random_tensor(builder->graph.dtype, count_elements(shape), 2);
    op->weights = builder->weights[index].data;
    return index;
}

int add_clamp(struct builder *builder, int input, float min, float max)
{
    int index = add_op(builder, CB_CLAMP, input, 0);
    builder->ops[index].min = min;
    builder->ops[index].max = max;
    return index;
}

int add_shaped_op(struct builder *builder, enum cb_op_type type, int input, struct cb_shape output)
{
    int index = add_op(builder, type, input, 0);
    builder->ops[index].output = output;
    return index;
}

int add_window_op(struct builder *builder, enum cb_op_type type, int input, int channels,
                  struct cb_conv conv)
{
    int index = add_op(builder, type, input, 0);
    struct cb_op *op = &builder->ops[index];
    op->conv = conv;
    int valid_height =
        op->input.h + conv.pad_top + conv.pad_bottom - (conv.kernel_h - 1) * conv.dilation_h;
    int valid_width =
        op->input.w + conv.pad_left + conv.pad_right - (conv.kernel_w - 1) * conv.dilation_w;
    op->output = (struct cb_shape){op->input.n, (valid_height - 1) / conv.stride_h + 1,
                                   (valid_width - 1) / conv.stride_w + 1, channels};
    return index;
}

static int add_weights(struct builder *builder, int index)
{
    struct cb_op *op = &builder->ops[index];
    op->min = -3;
    op->max = 3;
    builder->weights[index] = create_random_tensor(builder->graph.dtype, op_count_weights(op), 1);
    builder->bias[index] = create_random_tensor(builder->graph.dtype, (size_t)op->output.c, 4);
    op->weights = builder->weights[index].data;
    op->bias = builder->bias[index].data;
    return index;
}

int add_conv(struct builder *builder, int input, int channels, struct cb_conv conv)
{
    return add_weights(builder, add_window_op(builder, CB_CONV, input, channels, conv));
}

int add_transposed_conv(struct builder *builder, int input, struct cb_shape output,
                        struct cb_conv conv)
{
    int index = add_shaped_op(builder, CB_TRANSPOSED_CONV, input, output);
    builder->ops[index].conv = conv;
    return add_weights(builder, index);
}

struct cb_shape replace_size(struct cb_shape shape, enum cb_axis axis, int size)
{
    int32_t sizes[] = {shape.n, shape.h, shape.w, shape.c};
    sizes[axis] = size;
    return shape_from_sizes(sizes);
}

int add_concat(struct builder *builder, enum cb_axis axis, const int *inputs, int input_count)
{
    int index = add_op(builder, CB_CONCAT, inputs[0], 0), size = 0;
    struct cb_op *op = &builder->ops[index];
    op->concat = (struct cb_concat){axis, input_count};
    for (int i = 0; i < input_count; i++) {
        op->inputs[i] = inputs[i];
        op->input_shapes[i] = get_shape(builder, inputs[i]);
        size += shape_get_size(op->input_shapes[i], axis);
    }
    op->output = replace_size(op->input, axis, size);
    op_set_dtype(op, builder->graph.dtype);
    return index;
}

int add_slice(struct builder *builder, int input, enum cb_axis axis, int begin, int size)
{
    int index = add_shaped_op(builder, CB_SLICE, input,
                              replace_size(get_shape(builder, input), axis, size));
    builder->ops[index].slice = (struct cb_slice){.step = {1, 1, 1, 1}};
    builder->ops[index].slice.begin[axis] = begin;
    return index;
}

int add_pad(struct builder *builder, int input, struct cb_pad pad)
{
    struct cb_shape shape = get_shape(builder, input);
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        shape = replace_size(shape, axis,
                             pad.before[axis] + shape_get_size(shape, axis) + pad.after[axis]);
    int index = add_shaped_op(builder, CB_PAD, input, shape);
    builder->ops[index].pad = pad;
    return index;
}

struct cb_conv make_square_conv(int kernel_size, int stride, int dilation, int groups)
{
    int pad = kernel_size / 2 * dilation;
    return (struct cb_conv){kernel_size, kernel_size, stride, stride, dilation, dilation,
                            pad,         pad,         pad,    pad,    groups};
}

int add_pointwise(struct builder *builder, int input, int channels)
{
    return add_conv(builder, input, channels, make_square_conv(1, 1, 1, 1));
}

struct cb_target make_target(uint32_t features, size_t threads)
{
    return (struct cb_target){sizeof(struct cb_target), features, .threads = threads,
                              .pool = threads > 1 ? pool : nullptr};
}

bool is_dtype_tested(enum cb_dtype dtype)
{
    for (const struct kernel_set *const *set = kernel_sets; *set; set++)
        if ((*set)->isa == get_tested_isa() && (*set)->dtype == dtype)
            return true;
    return false;
}

void run_backend(const struct cb_backend *backend, const struct builder *builder,
                 const struct guarded_tensor *inputs, struct cb_target target,
                 struct guarded_tensor *outputs)
{
    const struct cb_graph *graph = &builder->graph;
    struct cb_buffers buffers = {sizeof buffers};
    for (int i = 0; i < builder->input_count; i++)
        buffers.inputs[i] = inputs[i].data;
    for (size_t i = 0; i < cb_get_output_count(graph); i++) {
        struct cb_shape shape = graph->ops[cb_get_output_op_index(graph, i)]->output;
        outputs[i] = create_constant_tensor(graph->dtype, count_elements(shape), SENTINEL);
        buffers.outputs[i] = outputs[i].data;
    }
    struct cb_error error;
    void *state = backend->prepare(graph, &buffers, &target,
                                   &(struct cb_choice){sizeof(struct cb_choice)}, &error);
    if (!state)
        fail_msg("%s: %s", backend->name, error.text);
    assert_true(backend->run(state));
    backend->release(state);
}

void check_graph(const struct builder *builder)
{
    enum cb_dtype dtype = builder->graph.dtype;
    if (!is_dtype_tested(dtype))
        return;
    struct cb_target target = make_target(get_tested_isa()->features, 1);
    struct guarded_tensor inputs[CB_MAX_INPUTS];
    for (int i = 0; i < builder->input_count; i++)
        inputs[i] = create_random_tensor(dtype, count_elements(builder->inputs[i]),
                                         CB_GRAPH_INPUT(i) == SCALE ? 2 : 3);
    struct guarded_tensor expected[CB_MAX_OUTPUTS], serial[CB_MAX_OUTPUTS],
        parallel[CB_MAX_OUTPUTS];
    run_backend(&reference_backend, builder, inputs, target, expected);
    run_backend(&native_backend, builder, inputs, target, serial);
    run_backend(&native_backend, builder, inputs, make_target(target.features, 2 + draw_index(4)),
                parallel);
    double tolerance = !builder->is_inexact ? 0 : dtype == CB_F16 ? 0.01 : 0.001;
    for (size_t i = 0; i < cb_get_output_count(&builder->graph); i++) {
        for (size_t j = 0; j < serial[i].count; j++)
            if (!(fabs(get_element(&serial[i], j) - get_element(&expected[i], j)) <= tolerance))
                fail_msg("output %zu, element %zu is %g, expected %g", i, j,
                         get_element(&serial[i], j), get_element(&expected[i], j));
        assert_memory_equal(serial[i].data, parallel[i].data, serial[i].count * dtype_bytes(dtype));
        free_tensor(&expected[i]);
        free_tensor(&serial[i]);
        free_tensor(&parallel[i]);
    }
    for (int i = 0; i < builder->input_count; i++)
        free_tensor(&inputs[i]);
}

struct program *create_plan(const struct builder *builder, size_t thread_count)
{
    struct cb_target target = make_target(get_host_features(), thread_count);
    struct program *program = program_create(
        kernel_sets, &builder->graph, &(struct cb_buffers){sizeof(struct cb_buffers)}, &target,
        &(struct cb_choice){sizeof(struct cb_choice)}, &(struct cb_error){});
    assert_non_null(program);
    return program;
}

void add_output(struct builder *builder, int op_index)
{
    builder->graph.extra_outputs[builder->graph.extra_output_count++] = op_index;
}

int draw_in_range(int low, int high)
{
    return low + (int)draw_index((size_t)high - (size_t)low + 1);
}

int run_graph_tests(const struct CMUnitTest *tests, size_t test_count, int argc, char **argv)
{
    /* Fewer threads than tasks: a thread that spins on a shared core would delay the others. */
    pool = pthreadpool_create(2);
    int status = run_isa_groups(tests, test_count, argc > 1 ? argv[1] : nullptr);
    pthreadpool_destroy(pool);
    return status;
}
