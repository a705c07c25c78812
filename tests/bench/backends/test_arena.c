#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "bench/backends/arena.h"
#include "models/data/workload.h"
#include "models/graph/lifetimes.h"
#include "tensor.h"

static size_t get_output_bytes(const struct cb_graph *graph, size_t index)
{
    return count_elements(graph->ops[index]->output) * dtype_bytes(graph->dtype);
}

static bool outputs_overlap(const struct cb_graph *graph, const struct arena *arena, size_t a,
                            size_t b)
{
    const char *first = arena->outputs[a], *second = arena->outputs[b];
    return first < second + get_output_bytes(graph, b) &&
           second < first + get_output_bytes(graph, a);
}

static void memory_is_reused_only_after_the_last_reader(void **)
{
    struct cb_error error;
    struct network network;
    struct workload workload;
    assert_true(network_load("mobilenet-v3-small", (struct network_resize){}, &network, &error));
    assert_true(workload_create(&network, &(struct data_spec){CB_F16}, &workload, &error));
    const struct cb_graph *graph = &workload.graph;
    char output;
    struct cb_buffers buffers = {sizeof buffers, {workload.inputs[0]}, .output = &output};
    struct arena arena;
    assert_true(arena_create(&arena, graph, &buffers, 16, &error));

    size_t last_readers[128];
    assert_true(graph->op_count <= COUNT_OF(last_readers));
    graph_find_last_steps(graph, last_readers);
    size_t extent = 0, max_live_bytes = 0;
    for (size_t later = 0; later + 1 < graph->op_count; later++) {
        const struct cb_op *op = graph->ops[later];
        size_t live_bytes = get_output_bytes(graph, later);
        for (size_t earlier = 0; earlier < later; earlier++) {
            size_t last_reader = last_readers[earlier];
            if (!outputs_overlap(graph, &arena, earlier, later)) {
                live_bytes += last_reader >= later ? get_output_bytes(graph, earlier) : 0;
                continue;
            }
            bool elementwise = op_is_elementwise(op);
            bool in_place = elementwise && op->inputs[0] == (int32_t)earlier &&
                            arena.outputs[earlier] == arena.outputs[later];
            assert_true(last_reader < later || (last_reader == later && in_place));
        }
        size_t offset = (size_t)((char *)arena.outputs[later] - (char *)arena.memory);
        extent = MAX(extent, offset + get_output_bytes(graph, later));
        max_live_bytes = MAX(max_live_bytes, live_bytes);
        assert_int_equal((uintptr_t)arena.outputs[later] % 64, 0);
    }
    assert_in_range(extent, max_live_bytes, max_live_bytes * 3 / 2);
    assert_ptr_equal(arena.outputs[graph->op_count - 1], &output);
    assert_ptr_equal(arena_get_input(&arena, CB_GRAPH_INPUT(0)), workload.inputs[0]);

    arena_destroy(&arena);
    workload_free(&workload);
    network_free(&network);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_reused_only_after_the_last_reader),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
