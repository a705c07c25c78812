/* A plug-in for 1x1 convolutions in f32. Each faulty kernel differs from `healthy` in one respect.
 * -DDEFAULT_KERNEL=N chooses the one that runs without --kernel. */
#include <convbench.h>
#include <stdlib.h>
#include <string.h>

#ifndef DEFAULT_KERNEL
#define DEFAULT_KERNEL 0
#endif

#ifdef __aarch64__
enum { LANES = 4 };
#else
enum { LANES = 8 };
#endif
typedef float vector __attribute__((vector_size(LANES * sizeof(float)), aligned(4)));

/* In floats. A row stride of 16 KB maps every row to one set of any L1. */
enum { MAX_VECTORS = 8, CONFLICTING_STRIDE = 4096, PADDED_STRIDE = CONFLICTING_STRIDE + 16 };

struct layer;
typedef void kernel_function(const struct layer *layer);

struct variant {
    struct cb_kernel kernel;
    kernel_function *function;
    size_t vector_count, row_stride;
    size_t weight_stride; /* 0 for packed weights */
};

struct layer {
    const struct cb_op *op;
    const struct variant *variant;
    const float *input;
    float *output, *weights, *rows; /* `rows` is the input, transposed to [k][pixel] */
    size_t pixel_count;
};

#define UNROLL _Pragma("GCC unroll 8")

__attribute__((always_inline)) static inline void multiply(const struct layer *layer,
                                                           size_t vector_count, bool spills)
{
    const struct cb_op *op = layer->op;
    size_t k = op->input.c, n = op->output.c, row_stride = layer->variant->row_stride;
    size_t weight_stride = layer->variant->weight_stride;
    size_t weight_step = weight_stride ? weight_stride / LANES : vector_count;
    for (size_t column = 0; column < n; column += vector_count * LANES) {
        for (size_t pixel = 0; pixel < layer->pixel_count; pixel++) {
            const vector *weights =
                (const vector *)(layer->weights + column * (weight_stride ? 1 : k));
            const vector *bias = (const vector *)((const float *)op->bias + column);
            vector first = bias[0], others[MAX_VECTORS];
            UNROLL for (size_t j = 1; j < vector_count; j++) others[j] = bias[j];
            for (size_t i = 0; i < k; i++, weights += weight_step) {
                float x = layer->rows[i * row_stride + pixel];
                first += x * weights[0];
                if (spills)
                    __asm__ volatile("" : "+m"(first));
                UNROLL for (size_t j = 1; j < vector_count; j++) others[j] += x * weights[j];
            }
            vector *output = (vector *)(layer->output + pixel * n + column);
            output[0] = first;
            UNROLL for (size_t j = 1; j < vector_count; j++) output[j] = others[j];
        }
    }
}

static void multiply_in_registers(const struct layer *layer)
{
    multiply(layer, MAX_VECTORS, false);
}

static void multiply_through_memory(const struct layer *layer)
{
    multiply(layer, MAX_VECTORS, true);
}

static void multiply_one_vector(const struct layer *layer)
{
    multiply(layer, 1, false);
}

static const struct variant variants[] = {
    {{"healthy"}, multiply_in_registers, MAX_VECTORS, PADDED_STRIDE},
    {{"memory-accumulator"}, multiply_through_memory, MAX_VECTORS, PADDED_STRIDE},
    {{"one-accumulator"}, multiply_one_vector, 1, PADDED_STRIDE},
    {{"unpadded-rows"}, multiply_in_registers, MAX_VECTORS, CONFLICTING_STRIDE},
    {{"unpacked-weights"}, multiply_in_registers, MAX_VECTORS, PADDED_STRIDE, CONFLICTING_STRIDE},
};

static const struct cb_kernel *get_kernel(size_t index)
{
    return index < sizeof variants / sizeof *variants ? &variants[index].kernel : NULL;
}

static bool supports(const struct cb_graph *graph, const struct cb_target *,
                     struct cb_error *reason)
{
    return graph->dtype == CB_F32 || cb_fail(reason, "takes f32 only");
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice, struct cb_error *)
{
    const struct cb_op *op = graph->ops[0];
    const struct variant *variant = &variants[target->kernel ? 0 : DEFAULT_KERNEL];
    while (target->kernel && strcmp(variant->kernel.name, target->kernel) != 0)
        variant++;
    size_t k = op->input.c, n = op->output.c, nr = variant->vector_count * LANES;
    size_t weight_stride = variant->weight_stride;
    struct layer *layer = malloc(sizeof *layer);
    *layer = (struct layer){op,
                            variant,
                            buffers->inputs[0],
                            buffers->output,
                            aligned_alloc(64, k * (n + weight_stride) * sizeof(float)),
                            aligned_alloc(64, k * PADDED_STRIDE * sizeof(float)),
                            (size_t)op->output.n * op->output.h * op->output.w};
    for (size_t column = 0; column < n; column++)
        for (size_t i = 0; i < k; i++)
            layer->weights[weight_stride ? i * weight_stride + column
                                         : (column / nr * k + i) * nr + column % nr] =
                ((const float *)op->weights)[column * k + i];
    snprintf(choice->kernel, sizeof choice->kernel, "%s", variant->kernel.name);
    return layer;
}

static bool run(void *state)
{
    const struct layer *layer = state;
    size_t k = layer->op->input.c, row_stride = layer->variant->row_stride;
    for (size_t pixel = 0; pixel < layer->pixel_count; pixel++)
        for (size_t i = 0; i < k; i++)
            layer->rows[i * row_stride + pixel] = layer->input[pixel * k + i];
    layer->variant->function(layer);
    return true;
}

static void release(void *state)
{
    struct layer *layer = state;
    free(layer->weights);
    free(layer->rows);
    free(layer);
}

const struct cb_backend convbench_backend = {
    .size = sizeof(struct cb_backend),
    .version = CB_INTERFACE_VERSION,
    .name = "injected",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
    .kernel = get_kernel,
};
