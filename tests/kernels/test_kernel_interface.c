/* The parts of kernels/kernel.h that no shipped kernel uses, tested with scalar CB_S8 kernels: tile
 * sizes that are known only at run time, an input packer, thread hooks, feature sets that do not
 * include each other, an int32 bias and a non-zero padding value.
 *
 * The kernels compute modulo 256 and do not requantise, so every result is exact. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <pthreadpool.h>

#include "kernels/common/pack.h"
#include "kernels/driver/operators/quantised.h"
#include "kernels/driver/program.h"
#include "tests/kernels/guarded_tensor.h"

enum { ZERO_POINT = -77 };

static struct tile runtime_tile;
static pthreadpool_t pool;

/* Kernels run on pool threads, where a cmocka assertion cannot be used. */
static thread_local bool is_entered;
static atomic_int enter_count, exit_count, violation_count;

static void enter_thread(void)
{
    violation_count += is_entered;
    is_entered = true;
    enter_count++;
}

static void exit_thread(void)
{
    violation_count += !is_entered;
    is_entered = false;
    exit_count++;
}

static struct tile get_tile(void)
{
    return runtime_tile;
}

static double estimate_cycles(const struct kernel *kernel, const struct problem *)
{
    /* Large enough for several tasks. */
    return kernel->family == FAMILY_DEPTHWISE ? 1e5 : 1e9;
}

static size_t pack_weights(const struct filter *filter, struct tile tile, size_t first, void *panel)
{
    return pack_panel(&(struct panel_layout){SCALAR_S32, SCALAR_S8, tile.nr, tile.kr}, filter,
                      first, panel);
}

/* A bias contributes all of its bytes, so a bias of the wrong size changes the result. */
static int fold_bias(int32_t bias)
{
    return bias % 251;
}

static int read_bias(const void *weights, size_t panel_bytes, size_t channel)
{
    int32_t bias;
    const char *panel = (const char *)weights + channel / runtime_tile.nr * panel_bytes;
    memcpy(&bias, panel + channel % runtime_tile.nr * sizeof bias, sizeof bias);
    return fold_bias(bias);
}

static int8_t read_weight(const void *weights, size_t panel_bytes, size_t channel, size_t index)
{
    size_t nr = runtime_tile.nr, kr = runtime_tile.kr;
    const int8_t *panel =
        (const int8_t *)weights + channel / nr * panel_bytes + nr * sizeof(int32_t);
    return panel[(index / kr * nr + channel % nr) * kr + index % kr];
}

/* Transposes the input to int16_t[k][m]. */
static size_t pack_input(const struct gemm_call *call, void *packed)
{
    if (packed) {
        violation_count += !is_entered || (uintptr_t)packed % 64;
        const int8_t *input = call->input;
        for (size_t row = 0; row < call->m; row++)
            for (size_t i = 0; i < call->k; i++)
                ((int16_t *)packed)[i * call->m + row] =
                    (int16_t)input[row * call->input_stride + i];
    }
    return call->m * call->k * sizeof(int16_t);
}

static void run_gemm(const struct gemm_call *call)
{
    violation_count += !is_entered;
    const int16_t *input = call->input;
    for (size_t row = 0; row < call->m; row++) {
        for (size_t column = 0; column < call->n; column++) {
            int sum = read_bias(call->weights, call->panel_bytes, column);
            for (size_t i = 0; i < call->k; i++)
                sum += input[i * call->m + row] *
                       read_weight(call->weights, call->panel_bytes, column, i);
            ((int8_t *)call->output)[row * call->output_stride + column] = (int8_t)sum;
        }
    }
}

static void compute_depthwise_pixel(const struct window_call *call, size_t row, size_t column)
{
    const struct axis *y = &call->y, *x = &call->x;
    int8_t *output = (int8_t *)call->output + row * y->output_step + column * x->output_step;
    for (size_t channel = 0; channel < call->channels; channel++) {
        int sum = read_bias(call->weights, call->panel_bytes, channel);
        for (size_t tap = 0; tap < y->kernel_size * x->kernel_size; tap++) {
            size_t input_y = row * y->stride + tap / x->kernel_size - y->padding;
            size_t input_x = column * x->stride + tap % x->kernel_size - x->padding;
            const int8_t *pixel = call->padding_pixel;
            if (input_y < y->input_size && input_x < x->input_size)
                pixel =
                    (const int8_t *)call->input + input_y * y->input_step + input_x * x->input_step;
            sum += pixel[channel] * read_weight(call->weights, call->panel_bytes, channel, tap);
        }
        output[channel] = (int8_t)sum;
    }
}

static void run_depthwise(const struct window_call *call)
{
    violation_count += !is_entered;
    for (size_t row = 0; row < call->y.output_size; row++)
        for (size_t column = 0; column < call->x.output_size; column++)
            compute_depthwise_pixel(call, row, column);
}

static void run_multiply(void *output, const void *a, const void *b, size_t pixels, size_t channels)
{
    for (size_t i = 0; i < pixels * channels; i++)
        ((int8_t *)output)[i] =
            (int8_t)(((const int8_t *)a)[i] * ((const int8_t *)b)[i % channels]);
}

#define SHARED_FIELDS                                                                              \
    .get_tile = get_tile, .pack_weights = pack_weights, .estimate_cycles = estimate_cycles,        \
    .enter_thread = enter_thread, .exit_thread = exit_thread

static const struct kernel gemm_kernel = {
    {"s8-gemm-test"}, FAMILY_GEMM, SHARED_FIELDS, .pack_input = pack_input, .run_gemm = run_gemm};
static const struct kernel depthwise_kernel = {
    {"s8-depthwise-test"}, FAMILY_DEPTHWISE, SHARED_FIELDS, .run_window = run_depthwise};
static const struct kernel *const gemm_kernels[] = {&gemm_kernel, nullptr};
static const struct kernel *const depthwise_kernels[] = {&depthwise_kernel, nullptr};
static const struct kernel *const no_kernels[] = {nullptr};
static const struct operator_kernel operator_kernels[CB_OP_TYPE_COUNT] = {
    [CB_MULTIPLY] = {"multiply", CB_ACCUMULATE_I32, .run_broadcast = run_multiply},
};

static const struct isa base_isa = {"base", CB_NEON}, dot_isa = {"dot", CB_NEON | CB_NEON_DOT},
                        sme_isa = {"sme", CB_NEON | CB_SME};
static const struct kernel_set base_set = {&base_isa, CB_S8, CB_ACCUMULATE_I32, no_kernels,
                                           operator_kernels};
/* dot_set precedes base_set, which must supply the operator kernels that this table lacks. */
static const struct operator_kernel no_operator_kernels[CB_OP_TYPE_COUNT];
static const struct kernel_set dot_set = {&dot_isa, CB_S8, CB_ACCUMULATE_I32, depthwise_kernels,
                                          no_operator_kernels};
static const struct kernel_set sme_set = {&sme_isa, CB_S8, CB_ACCUMULATE_I32, gemm_kernels};
static const struct kernel_set *const sets[] = {&sme_set, &dot_set, &base_set, nullptr};

enum { ALL_FEATURES = CB_NEON | CB_NEON_DOT | CB_SME };

struct layer {
    struct cb_shape input;
    int32_t channels, kernel_size, dilation, groups;
    bool is_scaled; /* preceded by a CB_MULTIPLY */
};

static const struct layer depthwise_layer = {{1, 9, 8, 6}, 6, 3, 1, 6};

/* Stride 1, with padding that preserves the image size. */
static struct cb_op make_conv(const struct layer *layer)
{
    static const float weight_scale = 1;
    int32_t size = layer->kernel_size, dilation = layer->dilation, padding = size / 2 * dilation;
    struct cb_op op = {
        .type = CB_CONV,
        .inputs = {layer->is_scaled ? 0 : CB_GRAPH_INPUT(0)},
        .input = layer->input,
        .output = {layer->input.n, layer->input.h, layer->input.w, layer->channels},
        .conv = {size, size, 1, 1, dilation, dilation, padding, padding, padding, padding,
                 layer->groups},
        .quantisation = {.input_scale = 1,
                         .output_scale = 1,
                         .input_zero = ZERO_POINT,
                         .weight_scales = &weight_scale},
    };
    op_set_dtype(&op, CB_S8);
    return op;
}

static struct guarded_tensor create_random_bytes(size_t count)
{
    struct guarded_tensor buffer = create_aligned_buffer(count, 0);
    for (size_t i = 0; i < buffer.count; i++)
        ((uint8_t *)buffer.data)[i] = (uint8_t)draw_index(256);
    return buffer;
}

/* `scale` is optional. */
static int8_t compute_expected(const struct cb_op *op, const int8_t *input, const int8_t *scale,
                               int index)
{
    struct cb_shape shape = op->input;
    int channel = index % op->output.c, pixel = index / op->output.c;
    int column = pixel % shape.w, row = pixel / shape.w % shape.h,
        image = pixel / shape.w / shape.h;
    int group_channels = shape.c / op->conv.groups, k = (int)op_get_depth(op);
    int sum = fold_bias(((const int32_t *)op->bias)[channel]);
    for (int i = 0; i < k; i++) {
        int tap = i / group_channels;
        int y = row + tap / op->conv.kernel_w * op->conv.dilation_h - op->conv.pad_top;
        int x = column + tap % op->conv.kernel_w * op->conv.dilation_w - op->conv.pad_left;
        int c = channel / (op->output.c / op->conv.groups) * group_channels + i % group_channels;
        int value = ZERO_POINT;
        if (y >= 0 && y < shape.h && x >= 0 && x < shape.w)
            value = input[((image * shape.h + y) * shape.w + x) * shape.c + c] *
                    (scale ? scale[image * shape.c + c] : 1);
        sum += value * ((const int8_t *)op->weights)[channel * k + i];
    }
    return (int8_t)sum;
}

/* Runs `layer`, compares every output, and returns what the driver reports. */
static struct cb_choice check_layer(const struct layer *layer, uint32_t features,
                                    size_t thread_count)
{
    struct cb_op conv = make_conv(layer);
    struct cb_op multiply = {.type = CB_MULTIPLY,
                             .inputs = {CB_GRAPH_INPUT(0), CB_GRAPH_INPUT(1)},
                             .input_shapes = {layer->input, {layer->input.n, 1, 1, layer->input.c}},
                             .output = layer->input,
                             .quantisation = {.input_scales = {1, 1}, .output_scale = 256}};
    op_set_dtype(&multiply, CB_S8);
    enum { INPUT, SCALE, WEIGHTS, BIAS, OUTPUT };
    struct guarded_tensor tensors[] = {
        [INPUT] = create_random_bytes(count_elements(conv.input)),
        [SCALE] = create_random_bytes((size_t)conv.input.n * (size_t)conv.input.c),
        [WEIGHTS] = create_random_bytes(op_count_weights(&conv)),
        [BIAS] = create_random_bytes((size_t)conv.output.c * sizeof(int32_t)),
        [OUTPUT] = create_random_bytes(count_elements(conv.output)),
    };
    conv.weights = tensors[WEIGHTS].data;
    conv.bias = tensors[BIAS].data;
    const struct cb_op *ops[] = {&multiply, &conv};
    struct cb_graph graph = {sizeof graph, CB_S8, CB_NHWC, 1 + layer->is_scaled,
                             ops + !layer->is_scaled};
    struct cb_buffers buffers = {
        sizeof buffers, {tensors[INPUT].data, tensors[SCALE].data}, .output = tensors[OUTPUT].data};
    struct cb_target target = {sizeof target, features, .threads = thread_count,
                               .pool = thread_count > 1 ? pool : nullptr};
    struct cb_choice choice = {sizeof choice};
    struct cb_error error;
    struct program *program = program_create(sets, &graph, &buffers, &target, &choice, &error);
    if (!program)
        fail_msg("program_create: %s", error.text);

    enter_count = exit_count = violation_count = 0;
    program_run(program);
    assert_int_equal(violation_count, 0);
    assert_true(enter_count >= (thread_count > 1 ? 2 : 1));
    assert_int_equal(exit_count, enter_count);

    const int8_t *scale = layer->is_scaled ? tensors[SCALE].data : nullptr;
    for (int i = 0; i < (int)count_elements(conv.output); i++)
        assert_int_equal(((int8_t *)buffers.output)[i],
                         compute_expected(&conv, tensors[INPUT].data, scale, i));
    program_free(program);
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        free_tensor(&tensors[i]);
    return choice;
}

static void every_algorithm_is_exact_for_any_tile_and_thread_count(void **)
{
    static const struct tile tiles[] = {{1, 1, 1}, {3, 5, 4}, {16, 16, 2}};
    static const struct layer layers[] = {
        {{2, 21, 13, 7}, 11, 1, 1, 1},      /* gemm, in several blocks */
        {{2, 9, 13, 7}, 11, 1, 1, 1, true}, /* gemm with a fused scale */
        {{1, 5, 6, 9}, 21, 1, 1, 3},        /* gemm with groups */
        {{2, 11, 9, 3}, 7, 3, 1, 1},        /* im2col */
        {{1, 7, 9, 1}, 7, 3, 2, 1},         /* one channel, dilated */
        {{1, 7, 9, 6}, 10, 3, 2, 2},        /* im2col with groups */
        {{2, 9, 8, 19}, 19, 3, 1, 19},      /* depthwise */
        {{1, 9, 8, 5}, 15, 3, 2, 5},        /* depthwise with a depth multiplier */
    };
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        runtime_tile = tiles[i];
        for (size_t j = 0; j < COUNT_OF(layers); j++) {
            check_layer(&layers[j], ALL_FEATURES, 1);
            check_layer(&layers[j], ALL_FEATURES, 3);
            check_layer(&layers[j], sme_isa.features, 2);
        }
    }
}

static void each_feature_set_enables_only_its_own_kernels(void **)
{
    runtime_tile = (struct tile){2, 4, 1};
    struct cb_choice choice = check_layer(&depthwise_layer, dot_isa.features, 1);
    assert_string_equal(choice.kernel, depthwise_kernel.info.name);
    assert_string_equal(choice.isa, dot_isa.name);
    assert_int_equal(choice.accumulator, CB_ACCUMULATE_I32);
    choice = check_layer(&depthwise_layer, sme_isa.features, 1);
    assert_string_equal(choice.kernel, gemm_kernel.info.name);
    assert_string_equal(choice.isa, sme_isa.name);
}

static void assert_declined(const struct cb_op *op, struct cb_target target, const char *expected)
{
    struct cb_graph graph = {sizeof graph, CB_S8, CB_NHWC, 1, &op};
    struct cb_error reason;
    assert_false(program_supports(sets, &graph, &target, &reason));
    assert_string_equal(reason.text, expected);
}

static void a_requested_kernel_is_declined_without_its_features(void **)
{
    struct cb_op op = make_conv(&depthwise_layer);
    assert_declined(
        &op, (struct cb_target){.features = sme_isa.features, .kernel = depthwise_kernel.info.name},
        "s8-depthwise-test needs dot, which this CPU lacks");
}

static void an_operator_without_a_kernel_is_declined_by_name(void **)
{
    for (enum cb_op_type type = 0; type < CB_OP_TYPE_COUNT; type++) {
        if (type == CB_CONV || operator_kernels[type].name)
            continue;
        struct cb_op op = {.type = type,
                           .input_shapes = {{1, 1, 1, 1}, {1, 1, 1, 1}},
                           .output = {1, 1, 1, 1},
                           .quantisation = {.input_scales = {1, 1}, .output_scale = 1}};
        op_set_dtype(&op, CB_S8);
        if (!has_int8_kernel(&op) || is_table_lookup(&op))
            continue;
        char expected[64];
        snprintf(expected, sizeof expected, "operator '%s' is not implemented",
                 op_type_get_name(type));
        assert_declined(&op, (struct cb_target){.features = ALL_FEATURES}, expected);
    }
}

int main(void)
{
    pool = pthreadpool_create(2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_is_exact_for_any_tile_and_thread_count),
        cmocka_unit_test(each_feature_set_enables_only_its_own_kernels),
        cmocka_unit_test(a_requested_kernel_is_declined_without_its_features),
        cmocka_unit_test(an_operator_without_a_kernel_is_declined_by_name),
    };
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
    pthreadpool_destroy(pool);
    return failure_count;
}
