/* The reference backend on a graph with several inputs and outputs. */
#include <math.h>
#include <setjmp.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "half.h"
#include "tensor.h"

#include <cmocka.h>

enum { PIXELS = 4, CHANNELS = 3, ELEMENTS = PIXELS * CHANNELS, OP_COUNT = 5 };

struct fixture {
    struct cb_op ops[OP_COUNT];
    const struct cb_op *op_pointers[OP_COUNT];
    struct cb_graph graph;
};

/* sum = x + y; scaled = sum * s; the outputs are mean(scaled + 2 * x), sum and scaled. */
static void init_fixture(struct fixture *fixture, enum cb_dtype dtype, enum cb_layout layout)
{
    const struct cb_shape image = {1, 2, 2, CHANNELS}, pixel = {1, 1, 1, CHANNELS};
    enum { X = CB_GRAPH_INPUT(0), Y = CB_GRAPH_INPUT(1), S = CB_GRAPH_INPUT(2) };
    *fixture = (struct fixture){
        .ops =
            {
                {.type = CB_ADD, .inputs = {X, Y}, .input_shapes = {image, image}, .output = image},
                {.type = CB_MULTIPLY,
                 .inputs = {0, S},
                 .input_shapes = {image, pixel},
                 .output = image},
                {.type = CB_ADD, .inputs = {1, X}, .input_shapes = {image, image}, .output = image},
                {.type = CB_ADD, .inputs = {2, X}, .input_shapes = {image, image}, .output = image},
                {.type = CB_GLOBAL_AVERAGE_POOL, .inputs = {3}, .input = image, .output = pixel},
            },
        .graph = {sizeof fixture->graph, dtype, layout, OP_COUNT, fixture->op_pointers,
                  .extra_output_count = 2, .extra_outputs = {0, 1}},
    };
    for (size_t i = 0; i < OP_COUNT; i++) {
        op_set_dtype(&fixture->ops[i], dtype);
        fixture->ops[i].min = -INFINITY;
        fixture->ops[i].max = INFINITY;
        fixture->op_pointers[i] = &fixture->ops[i];
    }
}

union buffer {
    float f32[ELEMENTS];
    uint16_t f16[ELEMENTS];
};

static void store_value(enum cb_dtype dtype, union buffer *buffer, size_t index, float value)
{
    if (dtype == CB_F32)
        buffer->f32[index] = value;
    else
        buffer->f16[index] = half_from_float(value);
}

static void check_graph(enum cb_dtype dtype, enum cb_layout layout)
{
    struct fixture fixture;
    init_fixture(&fixture, dtype, layout);
    union buffer inputs[3] = {}, outputs[3] = {}, expected[3] = {};
    struct cb_buffers buffers = {.size = sizeof buffers,
                                 .inputs = {&inputs[0], &inputs[1], &inputs[2]},
                                 .outputs = {&outputs[0], &outputs[1], &outputs[2]}};
    struct cb_target target = {.size = sizeof target, .threads = 1};
    struct cb_error error;
    assert_true(reference_backend.supports(&fixture.graph, &target, &error));
    void *state =
        reference_backend.prepare(&fixture.graph, &buffers, &target, &(struct cb_choice){}, &error);
    assert_non_null(state);

    /* Small integers, so that FP16 is exact. The second call has different inputs. */
    for (int call = 0; call < 2; call++) {
        for (size_t c = 0; c < CHANNELS; c++) {
            float s = (float)c + 2, total = 0;
            store_value(dtype, &inputs[2], c, s);
            for (size_t pixel = 0; pixel < PIXELS; pixel++) {
                size_t index = layout == CB_NHWC ? pixel * CHANNELS + c : c * PIXELS + pixel;
                float x = (float)(pixel * CHANNELS + c) + (float)call, y = 5 - 3 * x;
                store_value(dtype, &inputs[0], index, x);
                store_value(dtype, &inputs[1], index, y);
                store_value(dtype, &expected[1], index, x + y);
                store_value(dtype, &expected[2], index, (x + y) * s);
                total += (x + y) * s + 2 * x;
            }
            store_value(dtype, &expected[0], c, total / PIXELS);
        }
        assert_true(reference_backend.run(state));
        assert_memory_equal(outputs, expected, sizeof expected);
    }
    reference_backend.release(state);
}

static void three_inputs_give_three_outputs_in_each_type_and_layout(void **)
{
    for (enum cb_dtype dtype = CB_F16; dtype <= CB_F32; dtype++)
        for (enum cb_layout layout = CB_NHWC; layout <= CB_NCHW; layout++)
            check_graph(dtype, layout);
}

static void a_graph_of_mixed_types_is_declined(void **)
{
    struct fixture fixture;
    struct cb_error reason;
    init_fixture(&fixture, CB_F32, CB_NHWC);
    fixture.ops[1].input_dtypes[1] = CB_F16;
    assert_false(reference_backend.supports(&fixture.graph, &(struct cb_target){}, &reason));
    assert_non_null(strstr(reason.text, "operator 1 ('multiply')"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_inputs_give_three_outputs_in_each_type_and_layout),
        cmocka_unit_test(a_graph_of_mixed_types_is_declined),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
