/* The kleidiai backend: one convolution as a matrix multiplication. KleidiAI has microkernels only,
 * so the selection, the blocking, im2col and the threads are here. */
#include <pthreadpool.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/arena.h"
#include "bench/backends/kleidiai/kernels.h"
#include "kernels/reference/reference.h"

/* A block's rows are packed once, and its weights stay in the L2 cache while those rows pass. */
enum { BLOCK_ROW_COUNT = 96, BLOCK_WEIGHT_BYTES = 64 << 10 };

struct layer {
    const struct cb_op *op;
    const struct gemm_kernel *kernel;
    struct gemm gemm;
    const char *input;
    char *output;
    pthreadpool_t pool;
    size_t m, m_step, n_step, block_m, block_n;
    size_t task_count;
    bool splits_columns; /* there are too few rows for the threads */
    bool needs_im2col;
    size_t im2col_bytes, scratch_bytes; /* of one task; the packed rows follow those of im2col */
    char *scratch;
    void *packed_weights, *padding;
    const void **pointers; /* LHS_INDIRECT */
};

static bool is_pointwise(const struct cb_op *op)
{
    return op->conv.kernel_h * op->conv.kernel_w * op->conv.stride_h * op->conv.stride_w == 1 &&
           op->input.h == op->output.h && op->input.w == op->output.w;
}

static size_t count_rows(const struct cb_op *op)
{
    return count_elements(op->output) / (size_t)op->output.c;
}

/* Cortex-A53, Cortex-A55, and the Kryo cores derived from them. */
static bool is_a55(uint32_t midr)
{
    static const uint32_t cores[] = {0x4100d030, 0x4100d050, 0x51008010, 0x51008030, 0x51008050};
    for (size_t i = 0; i < COUNT_OF(cores); i++)
        if ((midr & 0xff00fff0) == cores[i])
            return true;
    return false;
}

static bool is_applicable(const struct gemm_kernel *kernel, const struct cb_graph *graph,
                          const struct cb_target *target)
{
    const struct cb_op *op = graph->ops[0];
    const char *name = kernel->info.name;
    if (kernel->type != get_operand_types(graph->dtype).activation ||
        kernel->info.features & ~target->features || (strstr(name, "gemv") && count_rows(op) > 1))
        return false;
    if (target->kernel)
        return strcmp(target->kernel, name) == 0;
    return (!strstr(name, "a55") || is_a55(target->midr)) &&
           (kernel->lhs_format != LHS_INDIRECT || !is_pointwise(op));
}

/* Returns nullptr if no kernel applies. */
static const struct gemm_kernel *select_kernel(const struct cb_graph *graph,
                                               const struct cb_target *target)
{
    const struct cb_op *op = graph->ops[0];
    const struct gemm_kernel *kernel, *best = nullptr;
    size_t best_cost = SIZE_MAX;
    for (size_t i = 0; (kernel = get_gemm_kernel(i)); i++) {
        if (!is_applicable(kernel, graph, target))
            continue;
        /* Only the kernels that pack their rows compute whole tiles of them. */
        size_t m = round_up(count_rows(op), kernel->pack_lhs ? kernel->get_m_step() : 1);
        size_t cost =
            m * round_up((size_t)op->output.c, kernel->get_n_step()) * (size_t)kernel->cost;
        if (cost < best_cost) {
            best = kernel;
            best_cost = cost;
        }
    }
    return best;
}

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    const struct cb_op *op = graph->ops[0];
    if (graph->op_count > 1)
        return cb_fail(reason, "KleidiAI has microkernels only, and runs no whole network");
    if (op->type != CB_CONV)
        return op_type_decline(op->type, reason);
    if (op->conv.groups > 1 || graph->layout != CB_NHWC)
        return cb_fail(reason, "the kleidiai backend takes convolutions with one group, in NHWC");
    if (graph->dtype == CB_S8 && op->quantisation.weight_zero != 0)
        return cb_fail(reason, "KleidiAI's int8 kernels need weight_zero 0, and this is %d",
                       op->quantisation.weight_zero);
    if (!select_kernel(graph, target))
        return target->kernel
                   ? cb_fail(reason, "kernel '%s' does not fit this case", target->kernel)
                   : cb_fail(reason, "KleidiAI %s has no kernel for this type on this CPU",
                             get_kleidiai_version());
    return graph_check_uniform_dtype(graph, reason);
}

struct window {
    const char *image;
    int32_t top, left;
};

static struct window get_window(const struct layer *layer, size_t row)
{
    const struct cb_op *op = layer->op;
    size_t width = (size_t)op->output.w, height = (size_t)op->output.h;
    size_t image_bytes =
        count_elements(op->input) / (size_t)op->input.n * layer->gemm.element_bytes;
    return (struct window){
        layer->input + row / width / height * image_bytes,
        (int32_t)(row / width % height) * op->conv.stride_h - op->conv.pad_top,
        (int32_t)(row % width) * op->conv.stride_w - op->conv.pad_left,
    };
}

/* The pixel under a tap of the window, or the padding. */
static const void *get_tap(const struct layer *layer, struct window window, int32_t tap_y,
                           int32_t tap_x)
{
    const struct cb_op *op = layer->op;
    int32_t y = window.top + tap_y * op->conv.dilation_h;
    int32_t x = window.left + tap_x * op->conv.dilation_w;
    if (y < 0 || y >= op->input.h || x < 0 || x >= op->input.w)
        return layer->padding;
    size_t pixel = (size_t)y * (size_t)op->input.w + (size_t)x;
    return window.image + pixel * layer->gemm.channel_count * layer->gemm.element_bytes;
}

static void run_im2col(const struct layer *layer, size_t first_row, size_t m, char *destination)
{
    const struct cb_conv *conv = &layer->op->conv;
    size_t pixel_bytes = layer->gemm.channel_count * layer->gemm.element_bytes;
    for (size_t row = first_row; row < first_row + m; row++) {
        struct window window = get_window(layer, row);
        bool is_contiguous = conv->dilation_w == 1 && window.left >= 0 &&
                             window.left + conv->kernel_w <= layer->op->input.w;
        for (int32_t y = 0; y < conv->kernel_h; y++) {
            for (int32_t x = 0, count; x < conv->kernel_w; x += count) {
                const void *source = get_tap(layer, window, y, x);
                count = is_contiguous && source != layer->padding ? conv->kernel_w : 1;
                memcpy(destination, source, (size_t)count * pixel_bytes);
                destination += (size_t)count * pixel_bytes;
            }
        }
    }
}

static void fill_pointers(const struct layer *layer)
{
    const void **pointer = layer->pointers;
    const struct cb_conv *conv = &layer->op->conv;
    for (size_t first_row = 0; first_row < layer->m; first_row += layer->m_step)
        for (int32_t tap = 0; tap < conv->kernel_h * conv->kernel_w; tap++)
            for (size_t row = first_row; row < first_row + layer->m_step; row++)
                *pointer++ = get_tap(layer, get_window(layer, MIN(row, layer->m - 1)),
                                     tap / conv->kernel_w, tap % conv->kernel_w);
}

/* Returns `m` rows from `first_row` in the kernel's format. */
static const void *load_rows(const struct layer *layer, size_t first_row, size_t m, char *scratch)
{
    const struct gemm *gemm = &layer->gemm;
    const void *rows = scratch;
    if (layer->pointers)
        rows = (const void *)(layer->pointers + first_row * gemm->tap_count);
    else if (layer->needs_im2col)
        run_im2col(layer, first_row, m, scratch);
    else
        rows = layer->input + first_row * gemm->k * gemm->element_bytes;
    if (!layer->kernel->pack_lhs)
        return rows;
    layer->kernel->pack_lhs(gemm, m, rows, scratch + layer->im2col_bytes);
    return scratch + layer->im2col_bytes;
}

/* The start of part `index` of `count` parts of `size` elements: a multiple of `step`, or `size`.
 */
static size_t get_part_start(size_t size, size_t step, size_t index, size_t count)
{
    return MIN(divide_up(size, step) * index / count * step, size);
}

static void run_task(void *context, size_t task)
{
    const struct layer *layer = context;
    const struct gemm *gemm = &layer->gemm;
    size_t rows[] = {0, layer->m}, columns[] = {0, gemm->n};
    for (size_t i = 0; i < 2; i++) {
        if (layer->splits_columns)
            columns[i] = get_part_start(gemm->n, layer->n_step, task + i, layer->task_count);
        else
            rows[i] = get_part_start(layer->m, layer->m_step, task + i, layer->task_count);
    }
    struct gemm_block block = {.packed_weights = layer->packed_weights};
    for (size_t row = rows[0]; row < rows[1]; row += block.m) {
        block.m = MIN(layer->block_m, rows[1] - row);
        block.lhs = load_rows(layer, row, block.m, layer->scratch + task * layer->scratch_bytes);
        for (size_t column = columns[0]; column < columns[1]; column += block.n) {
            block.first_column = column;
            block.n = MIN(layer->block_n, columns[1] - column);
            block.output = layer->output + (row * gemm->n + column) * gemm->element_bytes;
            layer->kernel->multiply(gemm, &block);
        }
    }
}

static bool run(void *state)
{
    const struct layer *layer = state;
    if (layer->pool)
        pthreadpool_parallelize_1d(layer->pool, run_task, state, layer->task_count, 0);
    else
        run_task(state, 0);
    return true;
}

static struct gemm describe_gemm(const struct cb_op *op, enum cb_dtype dtype)
{
    struct gemm gemm = {
        .n = (size_t)op->output.c,
        .k = op_get_depth(op),
        .tap_count = op_get_depth(op) / (size_t)op->input.c,
        .channel_count = (size_t)op->input.c,
        .element_bytes = dtype_bytes(dtype),
        .min = op->min,
        .max = op->max,
    };
    if (dtype_is_quantised(dtype)) {
        gemm.min = (float)reference_quantise_bound(op, dtype, op->min);
        gemm.max = (float)reference_quantise_bound(op, dtype, op->max);
        gemm.input_zero = op->quantisation.input_zero;
        gemm.output_zero = op->quantisation.output_zero;
        gemm.input_to_output_scale = op->quantisation.input_scale / op->quantisation.output_scale;
    }
    return gemm;
}

static void plan_blocks(struct layer *layer)
{
    const struct gemm_kernel *kernel = layer->kernel;
    const struct gemm *gemm = &layer->gemm;
    size_t row_bytes = gemm->k * gemm->element_bytes;
    layer->m_step = kernel->get_m_step();
    layer->n_step = kernel->get_n_step();
    layer->block_m = MIN(round_up(BLOCK_ROW_COUNT, layer->m_step), layer->m);
    layer->block_n = round_up(divide_up(BLOCK_WEIGHT_BYTES, row_bytes), layer->n_step);
    layer->splits_columns = divide_up(layer->m, layer->m_step) < layer->task_count;
    layer->needs_im2col = !is_pointwise(layer->op) && kernel->lhs_format != LHS_INDIRECT;
    layer->im2col_bytes = layer->needs_im2col ? round_up(layer->block_m * row_bytes, 64) : 0;
    size_t packed_bytes = kernel->pack_lhs ? kernel->get_packed_lhs_bytes(gemm, layer->block_m) : 0;
    layer->scratch_bytes = layer->im2col_bytes + round_up(packed_bytes, 64);
}

static bool pack_weights(struct layer *layer, enum cb_dtype dtype)
{
    const struct cb_op *op = layer->op;
    const struct gemm *gemm = &layer->gemm;
    bool is_quantised = dtype_is_quantised(dtype);
    void *transposed = tensor_allocate(gemm->n * gemm->k * gemm->element_bytes);
    float *scales = is_quantised ? tensor_allocate(gemm->n * sizeof *scales) : nullptr;
    layer->packed_weights = tensor_allocate(layer->kernel->get_packed_weight_bytes(gemm));
    bool ok = transposed && (scales || !is_quantised) && layer->packed_weights;
    if (ok) {
        reference_transpose(op->weights, transposed, 1, gemm->n, gemm->k, gemm->element_bytes);
        for (size_t i = 0; is_quantised && i < gemm->n; i++)
            scales[i] = op->quantisation.weight_scales[dtype_is_per_channel(dtype) ? i : 0];
        layer->kernel->pack_weights(gemm, &(struct gemm_weights){transposed, op->bias, scales},
                                    layer->packed_weights);
    }
    free(transposed);
    free(scales);
    return ok;
}

static bool allocate_buffers(struct layer *layer)
{
    struct gemm *gemm = &layer->gemm;
    size_t pixel_bytes = gemm->channel_count * gemm->element_bytes;
    gemm->padding = layer->padding = tensor_allocate(pixel_bytes);
    layer->scratch = tensor_allocate(MAX(layer->task_count * layer->scratch_bytes, 1));
    if (!layer->padding || !layer->scratch)
        return false;
    memset(layer->padding, gemm->input_zero, pixel_bytes);
    if (layer->kernel->lhs_format != LHS_INDIRECT)
        return true;
    layer->pointers = (const void **)calloc(round_up(layer->m, layer->m_step) * gemm->tap_count,
                                            sizeof *layer->pointers);
    if (layer->pointers)
        fill_pointers(layer);
    return layer->pointers;
}

static void release(void *state)
{
    struct layer *layer = state;
    free((void *)layer->pointers);
    free(layer->scratch);
    free(layer->padding);
    free(layer->packed_weights);
    free(layer);
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    if (!supports(graph, target, error))
        return nullptr;
    const struct cb_op *op = graph->ops[0];
    struct layer *layer = malloc(sizeof *layer);
    if (!layer) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    *layer = (struct layer){
        .op = op,
        .kernel = select_kernel(graph, target),
        .gemm = describe_gemm(op, graph->dtype),
        .input = buffers->inputs[0],
        .output = buffers->output,
        .pool = target->pool,
        .m = count_rows(op),
        .task_count = target->threads,
    };
    plan_blocks(layer);
    if (!allocate_buffers(layer) || !pack_weights(layer, graph->dtype)) {
        release(layer);
        cb_fail(error, "out of memory");
        return nullptr;
    }
    uint32_t features = layer->kernel->info.features;
    choice->accumulator = layer->kernel->accumulator;
    snprintf(choice->kernel, sizeof choice->kernel, "%s", layer->kernel->info.name);
    snprintf(choice->isa, sizeof choice->isa, "%s",
             features & CB_SME2  ? "sme2"
             : features & CB_SME ? "sme"
             : features & CB_SVE ? "sve"
                                 : "neon");
    return layer;
}

static const struct cb_kernel *get_kernel(size_t index)
{
    const struct gemm_kernel *kernel = get_gemm_kernel(index);
    return kernel ? &kernel->info : nullptr;
}

const struct cb_backend convbench_backend = {
    .size = sizeof convbench_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "kleidiai",
    .role = CB_ROLE_PEER,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
    .library_version = get_kleidiai_version,
    .kernel = get_kernel,
};
