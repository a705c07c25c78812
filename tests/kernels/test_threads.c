/* The scheduler: dependencies, stealing and shares. Usage: test_threads [ISA] */
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "bench/backends/backends.h"
#include "bench/host/emulation.h"
#include "kernels/driver/operators/operator.h"
#include "kernels/driver/schedule.h"
#include "tests/kernels/graph_builder.h"

/* A graph, its output on one thread, and its program for several. */
struct fixture {
    struct builder builder;
    struct guarded_tensor inputs[CB_MAX_INPUTS], expected, output;
    struct program *program;
};

static void create_program(struct fixture *fixture, size_t thread_count)
{
    const struct builder *builder = &fixture->builder;
    enum cb_dtype dtype = builder->graph.dtype;
    struct cb_buffers buffers = {sizeof buffers};
    for (int i = 0; i < builder->input_count; i++) {
        fixture->inputs[i] = create_random_tensor(dtype, count_elements(builder->inputs[i]), 3);
        buffers.inputs[i] = fixture->inputs[i].data;
    }
    struct cb_target target = make_target(get_tested_isa()->features, 1);
    run_backend(&native_backend, builder, fixture->inputs, target, &fixture->expected);
    fixture->output = create_constant_tensor(dtype, fixture->expected.count, SENTINEL);
    buffers.output = fixture->output.data;
    target = make_target(target.features, thread_count);
    fixture->program = program_create(kernel_sets, &builder->graph, &buffers, &target,
                                      &(struct cb_choice){}, &(struct cb_error){});
    assert_non_null(fixture->program);
}

/* Compares the output, and then overwrites it and the arena, so that no later run can pass on their
 * contents. */
static void check_output(const struct fixture *fixture)
{
    const struct program *program = fixture->program;
    size_t output_bytes = fixture->output.count * program->element_bytes;
    assert_memory_equal(fixture->output.data, fixture->expected.data, output_bytes);
    memset(fixture->output.data, 0x55, output_bytes);
    for (const struct tensor *tensor = program->tensors;
         tensor < program->tensors + program->tensor_count; tensor++)
        if (tensor->block_owner)
            memset(tensor->data, 0x55, count_elements(tensor->shape) * program->element_bytes);
}

static void free_fixture(struct fixture *fixture)
{
    program_free(fixture->program);
    for (int i = 0; i < fixture->builder.input_count; i++)
        free_tensor(&fixture->inputs[i]);
    free_tensor(&fixture->expected);
    free_tensor(&fixture->output);
    free_graph(&fixture->builder);
}

enum { MAX_PHASES = 2 * MAX_OPS, MAX_UNITS = 128 };

/* Runs `unit` of phase `index` after only those units that it declares as dependencies. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most MAX_PHASES. */
static void run_unit_early(const struct program *program, size_t index, size_t unit,
                           bool is_complete[MAX_PHASES][MAX_UNITS])
{
    if (is_complete[index][unit])
        return;
    const struct phase *phase = &program->schedule->phases[index];
    for (const struct dependency *dependency = phase->dependencies; dependency;
         dependency = dependency->next)
        for (size_t i = dependency->units[unit].first; i < dependency->units[unit].end; i++)
            run_unit_early(program, dependency->phase, i, is_complete);
    struct task task = init_task(program, phase->steps, (struct range){unit, unit + 1},
                                 draw_index(program->thread_count));
    run_task(program, phase->steps, &task);
    is_complete[index][unit] = true;
}

/* Runs each segment from its last phase to its first, and each phase from a random unit. A missing
 * dependency then reads a value too early, or overwrites one that is still to be read. */
static void run_in_reverse_order(const struct program *program)
{
    const struct schedule *schedule = program->schedule;
    bool is_complete[MAX_PHASES][MAX_UNITS] = {};
    for (size_t first = 0, end = 0; first < schedule->phase_count; first = end) {
        while (end < schedule->phase_count && schedule->phases[end].segment == first)
            end++;
        for (size_t index = end; index-- > first;) {
            size_t count = schedule->phases[index].unit_count, start = draw_index(count);
            assert_true(count <= MAX_UNITS);
            for (size_t i = 0; i < count; i++)
                run_unit_early(program, index, (start + i) % count, is_complete);
        }
    }
}

/* Returns an earlier tensor with the pixels of `tensor`, or with its whole shape. */
static int draw_similar_tensor(const struct builder *builder, int tensor, bool same_channels)
{
    struct cb_shape expected = get_shape(builder, tensor);
    for (int attempt = 0; attempt < 8; attempt++) {
        int other = draw_in_range(INPUT, (int)builder->graph.op_count - 1);
        struct cb_shape shape = get_shape(builder, other);
        if (shapes_are_equal(same_channels ? shape : replace_size(shape, CB_AXIS_C, expected.c),
                             expected))
            return other;
    }
    return tensor;
}

static int add_random_movement(struct builder *builder, int input)
{
    struct cb_shape shape = get_shape(builder, input);
    enum cb_axis axis = draw_index(3) ? CB_AXIS_C : CB_AXIS_H;
    int size = shape_get_size(shape, axis), begin = draw_in_range(0, size / 3);
    struct cb_pad pad = {};
    switch (draw_index(5)) {
    case 0:
        return add_concat(builder, CB_AXIS_C,
                          (int[]){draw_similar_tensor(builder, input, false), input}, 2);
    case 1:
        return add_slice(builder, input, axis, begin, size - begin);
    case 2:
        pad.before[axis] = draw_in_range(1, 3);
        return add_pad(builder, input, pad);
    case 3:
        return add_shaped_op(builder, CB_RESHAPE, input,
                             (struct cb_shape){shape.n, shape.w, shape.h, shape.c});
    default:
        return add_shaped_op(builder, draw_index(2) ? CB_RESIZE_BILINEAR : CB_RESIZE_NEAREST, input,
                             replace_size(shape, CB_AXIS_H, draw_in_range(9, 30)));
    }
}

/* Adds up to three operators. */
static int add_random_ops(struct builder *builder, int input)
{
    struct cb_shape shape = get_shape(builder, input);
    int stride = shape.h > 12 && draw_index(4) == 0 ? 2 : 1, size = draw_index(2) ? 3 : 5;
    switch (draw_index(12)) {
    case 0:
    case 1:
        return add_pointwise(builder, input, draw_index(2) ? shape.c : draw_in_range(8, 150));
    case 2:
    case 3:
        return add_conv(builder, input, shape.c,
                        make_square_conv(size, stride, draw_in_range(1, 2), shape.c));
    case 4:
        return add_conv(builder, input, 2 * draw_in_range(4, 20),
                        make_square_conv(3, stride, 1, shape.c % 2 ? 1 : draw_in_range(1, 2)));
    case 5:
        return add_op(builder, CB_ADD, input, draw_similar_tensor(builder, input, true));
    case 6:
        return add_op(
            builder, CB_MULTIPLY, input,
            add_pointwise(builder, add_op(builder, CB_GLOBAL_AVERAGE_POOL, input, 0), shape.c));
    case 7:
        return add_window_op(builder, CB_MAX_POOL, input, shape.c,
                             make_square_conv(size, stride, 1, 1));
    case 8:
        stride = shape.h <= 15 ? 2 : 1;
        return add_transposed_conv(
            builder, input,
            (struct cb_shape){shape.n, (shape.h - 1) * stride + 1, (shape.w - 1) * stride + 1, 8},
            make_square_conv(size, stride, 1, 1));
    case 9:
        return add_op(builder, draw_index(2) ? CB_SIGMOID : CB_SOFTMAX, input, 0);
    default:
        return add_random_movement(builder, input);
    }
}

static enum cb_dtype get_tested_dtype(void)
{
    if (!is_dtype_tested(CB_F16) && !is_dtype_tested(CB_F32))
        skip();
    return is_dtype_tested(CB_F16) && (!is_dtype_tested(CB_F32) || draw_index(2)) ? CB_F16 : CB_F32;
}

static void any_order_that_respects_the_dependencies_gives_the_same_bits(void **)
{
    size_t kind_counts[PARTITION_KIND_COUNT] = {};
    /* Emulated arithmetic is over 100 times slower. */
    bool is_emulated = emulation_detect();
    for (int i = 0; i < (is_emulated ? 2 : 150); i++) {
        struct fixture fixture;
        struct builder *builder = &fixture.builder;
        int size = draw_index(4) ? draw_in_range(12, 26) : draw_in_range(3, 7);
        begin_graph(builder, get_tested_dtype(),
                    (struct cb_shape){draw_index(4) ? 1 : 3, size, size + 1, draw_in_range(8, 48)});
        for (int tensor = INPUT; builder->graph.op_count + 3 <= MAX_OPS;)
            tensor = add_random_ops(builder, draw_index(8) ? tensor : draw_in_range(INPUT, tensor));
        create_program(&fixture, (size_t)draw_in_range(2, 9));
        const struct schedule *schedule = fixture.program->schedule;
        for (int run = 0; run < 2; run++) {
            program_run(fixture.program);
            check_output(&fixture);
        }
        if (schedule) {
            run_in_reverse_order(fixture.program);
            check_output(&fixture);
            for (size_t phase = 0; phase < schedule->phase_count; phase++)
                kind_counts[schedule->phases[phase].steps->partition.kind]++;
        }
        free_fixture(&fixture);
    }
    for (size_t kind = 0; kind < PARTITION_KIND_COUNT; kind++)
        assert_true(is_emulated || kind_counts[kind] > 0);
}

static void create_inverted_residual_blocks(struct fixture *fixture, size_t thread_count)
{
    struct builder *builder = &fixture->builder;
    begin_graph(builder, get_tested_dtype(), (struct cb_shape){1, 32, 20, 8});
    for (int block = 0, tensor = INPUT; block < 3; block++) {
        int filtered = add_conv(builder, add_pointwise(builder, tensor, 48), 48,
                                make_square_conv(3, 1, 1, 48));
        tensor = add_op(builder, CB_ADD, add_pointwise(builder, filtered, 8), tensor);
    }
    create_program(fixture, thread_count);
}

static void threads_that_own_rows_need_no_barrier(void **)
{
    struct fixture fixture;
    create_inverted_residual_blocks(&fixture, 4);
    const struct schedule *schedule = fixture.program->schedule;
    assert_int_equal(schedule->phases[schedule->phase_count - 1].segment, 0);
    run_in_reverse_order(fixture.program);
    check_output(&fixture);
    free_fixture(&fixture);
}

static void shares_follow_the_speeds_and_change_no_bit(void **)
{
    static const double speeds[][3] = {{4, 1, 3}, {1, 1000, 1000}, {1, 1, 1}};
    struct fixture fixture;
    create_inverted_residual_blocks(&fixture, 3);
    const struct schedule *schedule = fixture.program->schedule;
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        for (size_t thread = 0; thread < 3; thread++)
            schedule->loads[thread] = (struct thread_load){speeds[i][thread], 1};
        for (int run = 0; run < 30; run++)
            update_shares(fixture.program);
        for (size_t thread = 0; thread < 3; thread++) {
            double expected = speeds[i][thread] / (speeds[i][0] + speeds[i][1] + speeds[i][2]);
            assert_true(schedule->shares[thread] > 0.01);
            assert_true(fabs(schedule->shares[thread] - expected) < 0.04);
        }
        program_run(fixture.program);
        check_output(&fixture);
    }
    free_fixture(&fixture);
}

/* The state of run_or_stall, which the pool's threads call. */
static struct {
    const struct operator_functions *functions;
    pthread_t caller;
    time_t deadline;
    atomic_size_t started_units, stalled_units;
} stall;

static void wait_until_reached(const atomic_size_t *counter, size_t count)
{
    while (*counter < count && time(nullptr) < stall.deadline)
        sched_yield();
}

/* The first task of the pool's other thread lasts until the caller has started all other units. */
static void run_or_stall(const struct program *program, const struct step *step,
                         const struct task *task)
{
    stall.started_units += get_range_size(task->units);
    if (pthread_equal(pthread_self(), stall.caller)) {
        wait_until_reached(&stall.stalled_units, 1);
    } else {
        stall.stalled_units += get_range_size(task->units);
        wait_until_reached(&stall.started_units, step->partition.unit_count);
    }
    stall.functions->run(program, step, task);
}

static void the_share_of_a_stalled_thread_is_stolen(void **)
{
    enum { TIMEOUT_S = 60 };
    struct fixture fixture;
    begin_graph(&fixture.builder, get_tested_dtype(), (struct cb_shape){1, 48, 48, 32});
    add_pointwise(&fixture.builder, INPUT, 32);
    create_program(&fixture, 2);
    struct step *step = fixture.program->steps;
    struct operator_functions functions = *step->functions;
    functions.run = run_or_stall;
    stall.functions = step->functions;
    stall.caller = pthread_self();
    stall.deadline = time(nullptr) + TIMEOUT_S;
    stall.started_units = stall.stalled_units = 0;
    step->functions = &functions;
    program_run(fixture.program);
    assert_in_range(stall.stalled_units, 1, step->partition.unit_count / 2 - 1);
    check_output(&fixture);
    free_fixture(&fixture);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_order_that_respects_the_dependencies_gives_the_same_bits),
        cmocka_unit_test(threads_that_own_rows_need_no_barrier),
        cmocka_unit_test(shares_follow_the_speeds_and_change_no_bit),
        cmocka_unit_test(the_share_of_a_stalled_thread_is_stolen),
    };
    return run_graph_tests(tests, COUNT_OF(tests), argc, argv);
}
