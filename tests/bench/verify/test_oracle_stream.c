/* A convolution that is computed in bands equals the one that is computed as a whole. */
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "bench/verify/oracle_stream.h"
#include "tests/models/helpers.h"

static void compare_bands_with_whole(const char *spec, struct data_spec data)
{
    struct cb_error error;
    struct network network = load_spec(spec);
    struct workload workload = create_workload(&network, data);
    const struct cb_op *op = workload.graph.ops[0];
    assert_true(can_compute_in_bands(op));
    bool with_magnitudes = !dtype_is_quantised(data.dtype);
    struct oracle_result whole, chunk;
    assert_ok(oracle_compute(&workload, 0, (const void *const *)workload.inputs, nullptr,
                             with_magnitudes, &whole, &error),
              &error);

    struct oracle_stream stream = {{}, &workload, workload.inputs[0], with_magnitudes};
    size_t element_count = count_elements(op->output);
    /* The second pass is that of a comparison with the user's tensor. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t start = 0, count; start < element_count; start += count) {
            count = MIN(500, element_count - start);
            assert_ok(oracle_stream_read(&stream, start, &count, &chunk, &error), &error);
            assert_true(stream.end - stream.begin < element_count);
            for (size_t i = 0; i < count; i++) {
                assert_true(chunk.values[i] == whole.values[start + i]);
                assert_true(!with_magnitudes || chunk.magnitudes[i] == whole.magnitudes[start + i]);
            }
        }
    }
    oracle_stream_close(&stream);
    oracle_result_free(&whole);
    workload_free(&workload);
    network_free(&network);
}

static void bands_equal_the_whole_result_in_every_type_and_layout(void **)
{
    static const char *const specs[] = {
        "in=2x45x50x3,out=9,k=3",
        "in=1x101x90x8,out=8,groups=8,k=5,s=2",
        "in=2x40x60x4,out=6,groups=2,k=3,dilation=3,pad=valid",
        "in=1x2x1100x2,out=3,k=1,pad=3", /* some bands read only padding */
    };
    static const struct data_spec data[] = {{CB_F16}, {CB_F32, CB_NCHW}, {CB_U8_PER_CHANNEL}};
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        for (size_t j = 0; j < COUNT_OF(data); j++)
            compare_bands_with_whole(specs[i], data[j]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bands_equal_the_whole_result_in_every_type_and_layout),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
