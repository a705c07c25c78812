/* Tensor lifetimes, the memory planner and graph views. */
#include "models/graph/lifetimes.h"
#include "models/graph/memory_planner.h"
#include "models/graph/views.h"
#include "tensor.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

#define IMAGE {1, 2, 2, 16}
#define NODE(op_type, ...)                                                                         \
    &(const struct cb_op){                                                                         \
        .type = op_type, .inputs = {__VA_ARGS__}, .input_shapes = {IMAGE, IMAGE}, .output = IMAGE}

enum { IMAGE_ELEMENTS = 64 };

/* A residual block on graph inputs 0 and 2. Operator 1 writes an extra output. */
static const struct cb_op *const ops[] = {
    NODE(CB_CONV, CB_GRAPH_INPUT(0)),
    NODE(CB_CONV, 0),
    NODE(CB_HARDSWISH, 1),
    NODE(CB_ADD, 2, 0),
    NODE(CB_HARDSWISH, 3),
    NODE(CB_ADD, 4, CB_GRAPH_INPUT(2)),
};
static const struct cb_graph graph = {.dtype = CB_F32,
                                      .op_count = COUNT_OF(ops),
                                      .ops = ops,
                                      .extra_output_count = 1,
                                      .extra_outputs = {1}};

static void a_tensor_lives_until_its_last_reader(void **)
{
    size_t last_steps[COUNT_OF(ops)];
    graph_find_last_steps(&graph, last_steps);
    const size_t expected[] = {3, LIFETIME_UNBOUNDED, 3, 4, 5, LIFETIME_UNBOUNDED};
    assert_memory_equal(last_steps, expected, sizeof expected);
}

/* First fit by exhaustive search, against the `count` earlier blocks. */
static size_t find_expected_offset(const struct memory_block *blocks, size_t count, size_t bytes,
                                   size_t step)
{
    size_t offset = 0;
    for (size_t i = 0; i < count;) {
        const struct memory_block *other = &blocks[i++];
        if (other->last_step >= step && other->offset < offset + bytes &&
            offset < other->offset + other->bytes) {
            offset = other->offset + other->bytes;
            i = 0;
        }
    }
    return offset;
}

static void each_block_takes_the_lowest_free_offset(void **)
{
    static struct memory_block blocks[1000];
    unsigned short seed[3] = {1, 2, 3};
    for (size_t max_lifetime = 1; max_lifetime <= 64; max_lifetime *= 4) {
        struct memory_planner planner = {};
        size_t step = 0, end = 0;
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            size_t bytes = 1 + (size_t)nrand48(seed) % 1000;
            step += (size_t)nrand48(seed) % 2;
            memory_planner_add(&planner, &blocks[i], bytes, step,
                               step + (size_t)nrand48(seed) % max_lifetime);
            assert_int_equal(blocks[i].bytes, round_up(bytes, MEMORY_BLOCK_ALIGNMENT));
            assert_int_equal(blocks[i].offset, find_expected_offset(blocks, i, bytes, step));
            end = MAX(end, blocks[i].offset + blocks[i].bytes);
        }
        assert_int_equal(planner.arena_bytes, end);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static size_t get_tree_height(const struct memory_block *node)
{
    if (!node)
        return 0;
    size_t left = get_tree_height(node->left), right = get_tree_height(node->right);
    return 1 + MAX(left, right);
}

static void the_search_depth_is_logarithmic_in_the_live_blocks(void **)
{
    enum { LOG2_COUNT = 16 };
    static struct memory_block blocks[1 << LOG2_COUNT];
    struct memory_planner planner = {};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        memory_planner_add(&planner, &blocks[i], 1, i, LIFETIME_UNBOUNDED);
    assert_int_equal(planner.arena_bytes, COUNT_OF(blocks) * MEMORY_BLOCK_ALIGNMENT);
    assert_in_range(get_tree_height(planner.root), LOG2_COUNT, 4 * LOG2_COUNT);
}

static void assert_plan(struct memory_options options, const size_t *expected_slots,
                        size_t slot_count)
{
    struct memory_plan plan;
    size_t slot_bytes = tensor_get_bytes(cb_get_output_tensor(ops[0]));
    assert_true(memory_plan_create(&graph, options, &plan));
    for (size_t i = 0; i < graph.op_count; i++)
        assert_int_equal(plan.offsets[i], expected_slots[i] * slot_bytes);
    assert_int_equal(plan.arena_bytes, slot_count * slot_bytes);
    memory_plan_free(&plan);
}

static void a_plan_reuses_memory_but_never_that_of_an_output(void **)
{
    assert_plan((struct memory_options){}, (size_t[]){0, 0, 1, 2, 0, 0}, 3);
    assert_plan((struct memory_options){.in_place = true}, (size_t[]){0, 0, 1, 1, 1, 0}, 2);
    assert_plan((struct memory_options){.in_place = true, .includes_outputs = true},
                (size_t[]){0, 1, 2, 2, 2, 0}, 3);
}

static void a_view_has_its_own_inputs_and_one_output(void **)
{
    struct cb_tensor inputs[CB_MAX_INPUTS];
    assert_int_equal(graph_get_input_tensors(&graph, inputs), 3);
    assert_int_equal(count_elements(inputs[1].shape), 0);
    assert_int_equal(count_elements(inputs[2].shape), IMAGE_ELEMENTS);

    struct cb_graph prefix = graph_get_prefix(&graph, 4);
    assert_int_equal(graph_get_input_tensors(&prefix, inputs), 1);
    assert_int_equal(cb_get_output_count(&prefix), 1);
    assert_int_equal(cb_get_output_op_index(&prefix, 0), 3);

    struct op_view view;
    op_view_init(&view, &graph, 3);
    assert_int_equal(view.graph.op_count, 1);
    assert_int_equal(view.graph.dtype, CB_F32);
    assert_int_equal(view.graph.ops[0]->type, CB_ADD);
    assert_int_equal(graph_get_input_tensors(&view.graph, inputs), 2);
    assert_int_equal(cb_get_output_count(&view.graph), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_lives_until_its_last_reader),
        cmocka_unit_test(each_block_takes_the_lowest_free_offset),
        cmocka_unit_test(the_search_depth_is_logarithmic_in_the_live_blocks),
        cmocka_unit_test(a_plan_reuses_memory_but_never_that_of_an_output),
        cmocka_unit_test(a_view_has_its_own_inputs_and_one_output),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
