/* Builds graphs on small integers, and compares `native` with `reference` on them. */
#ifndef TESTS_KERNELS_GRAPH_BUILDER_H
#define TESTS_KERNELS_GRAPH_BUILDER_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernels/driver/plan.h"
#include "kernels/driver/program.h"
#include "tests/kernels/guarded_tensor.h"
#include "tests/kernels/isa_groups.h"

/* A tensor is identified as in cb_op.inputs. SCALE is n,1,1,c, and SECOND_INPUT is like INPUT. */
enum {
    MAX_OPS = 16,
    INPUT = CB_GRAPH_INPUT(0),
    SCALE = CB_GRAPH_INPUT(1),
    SECOND_INPUT = CB_GRAPH_INPUT(2),
};

/* Every convolution clamps to [-3, 3], so that the integers stay small enough to be exact. */
struct builder {
    struct cb_graph graph;
    struct cb_op ops[MAX_OPS];
    const struct cb_op *pointers[MAX_OPS];
    struct guarded_tensor weights[MAX_OPS], bias[MAX_OPS];
    struct cb_shape inputs[CB_MAX_INPUTS];
    int input_count;
    bool is_inexact; /* the graph has an operator whose results are not integers */
};

void begin_graph(struct builder *builder, enum cb_dtype dtype, struct cb_shape input);
void free_graph(struct builder *builder);
struct cb_shape get_shape(const struct builder *builder, int tensor);

/* These return the new tensor. */
int add_input(struct builder *builder, struct cb_shape shape);
/* `second` is ignored unless the operator is binary. */
int add_op(struct builder *builder, enum cb_op_type type, int input, int second);
int add_constant_op(struct builder *builder, enum cb_op_type type, int input,
                    struct cb_shape shape);
int add_clamp(struct builder *builder, int input, float min, float max);
int add_window_op(struct builder *builder, enum cb_op_type type, int input, int channels,
                  struct cb_conv conv);
int add_conv(struct builder *builder, int input, int channels, struct cb_conv conv);
int add_pointwise(struct builder *builder, int input, int channels);
int add_transposed_conv(struct builder *builder, int input, struct cb_shape output,
                        struct cb_conv conv);
int add_concat(struct builder *builder, enum cb_axis axis, const int *inputs, int input_count);
int add_slice(struct builder *builder, int input, enum cb_axis axis, int begin, int size);
int add_pad(struct builder *builder, int input, struct cb_pad pad);
/* For an operator whose only parameter is its output shape. */
int add_shaped_op(struct builder *builder, enum cb_op_type type, int input, struct cb_shape output);
void add_output(struct builder *builder, int op_index);

struct cb_conv make_square_conv(int kernel_size, int stride, int dilation, int groups);
struct cb_shape replace_size(struct cb_shape shape, enum cb_axis axis, int size);
int draw_in_range(int low, int high);
struct cb_target make_target(uint32_t features, size_t threads);

/* Whether the tested instruction set has a kernel set of its own for `dtype`. */
bool is_dtype_tested(enum cb_dtype dtype);
/* Runs `backend` once. Fills `outputs` with one new tensor per graph output. */
void run_backend(const struct cb_backend *backend, const struct builder *builder,
                 const struct guarded_tensor *inputs, struct cb_target target,
                 struct guarded_tensor *outputs);
/* On the tested instruction set, one thread matches the reference, and several threads match one
 * thread bit for bit. Does nothing if that set has no kernels for the graph's type. */
void check_graph(const struct builder *builder);
/* Returns a program for inspection only: it has no input or output buffers. */
struct program *create_plan(const struct builder *builder, size_t thread_count);

/* The `main` of a test program that takes the name of an instruction set. */
int run_graph_tests(const struct CMUnitTest *tests, size_t test_count, int argc, char **argv);

#endif
