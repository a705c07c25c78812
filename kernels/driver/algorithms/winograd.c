/* A 3x3 convolution at stride 1 by Winograd's algorithm; see kernels/winograd.h. For a block of
 * tiles at a time, it transforms the input, runs a GEMM kernel once per point with one row per
 * tile, and transforms the products.
 *
 * The tiles are fixed in the image, so the output bits do not depend on the partitioning. With
 * dilation, a tile covers every dilation-th pixel. Tiles are numbered by image, then by band of
 * tile_h * dilation_h output rows, then by dilation phase, then along x. */
#include <math.h>
#include <string.h>

#include "kernels/core_model.h"
#include "kernels/driver/algorithms/algorithm.h"
#include "kernels/driver/algorithms/winograd_weights.h"
#include "kernels/driver/memory.h"

struct tile_grid {
    size_t band_rows, band_count; /* per image */
    size_t row_tiles, band_tiles; /* the tiles of one phase of a band, and of all its phases */
};

static struct tile_grid get_tile_grid(const struct problem *problem)
{
    const struct cb_op *op = problem->op;
    size_t dilation_h = (size_t)op->conv.dilation_h, dilation_w = (size_t)op->conv.dilation_w;
    struct tile_grid grid = {.band_rows = problem->tile.mr * dilation_h};
    grid.band_count = divide_up((size_t)op->output.h, grid.band_rows);
    grid.row_tiles = divide_up((size_t)op->output.w, problem->tile.width * dilation_w);
    grid.band_tiles = grid.row_tiles * dilation_h * dilation_w;
    return grid;
}

static size_t count_tiles(const struct problem *problem)
{
    struct tile_grid grid = get_tile_grid(problem);
    return (size_t)problem->op->output.n * grid.band_count * grid.band_tiles;
}

/* The stride of a matrix with `channels` columns of `dtype`. */
static size_t get_tile_stride(size_t channels, enum cb_dtype dtype)
{
    return round_up(channels, WINOGRAD_VECTOR_BYTES / dtype_bytes(dtype));
}

/* The scratch has one slot per point and one more. The transformed input of point i is in slot
 * i + 1, and its products replace the input of point i - 1, which is still in the cache. A slot has
 * an odd number of cache lines, so that the points of a tile map to different cache sets. */
static size_t get_slot_bytes(const struct inner_gemm *gemm)
{
    enum cb_dtype dtype = gemm->set->dtype;
    size_t tile_stride = get_tile_stride(MAX(gemm->problem.n, gemm->problem.k), dtype);
    size_t bytes = gemm->problem.m * tile_stride * dtype_bytes(dtype);
    return (divide_up(bytes, CACHE_LINE_BYTES) | 1) * CACHE_LINE_BYTES;
}

static bool supports_winograd(const struct cb_op *op)
{
    return op->conv.stride_h == 1 && op->conv.stride_w == 1 && op->input.c > op->conv.groups;
}

/* Each block reads all the weights, and the transforms access its slots. A larger block has fewer
 * calls and less weight traffic, and a smaller one keeps its slots in a faster cache. */
static double estimate_winograd_cycles(const struct selection *selection)
{
    enum { CALL_CYCLES = 50 };
    const struct inner_gemm *gemm = &selection->gemm;
    const struct core_model *core = get_core_model(selection->problem.midr);
    struct problem block = gemm->problem;
    size_t point_count = count_tile_points(selection->problem.tile);
    size_t element_bytes = dtype_bytes(gemm->set->dtype);
    size_t weight_bytes = point_count * block.n * block.k * element_bytes;
    size_t slot_bytes = point_count * get_slot_bytes(gemm);

    double gemm_cycles =
        (double)point_count * (gemm->kernel->estimate_cycles(gemm->kernel, &block) + CALL_CYCLES);
    double weight_cycles = (double)weight_bytes * get_read_cycles(core, slot_bytes + weight_bytes);
    block.tile = selection->problem.tile;
    double transform_cycles = selection->kernel->estimate_cycles(selection->kernel, &block);
    double slot_cycles = 2 * (double)slot_bytes * get_read_cycles(core, slot_bytes);

    size_t tile_count = count_tiles(&selection->problem);
    double full_blocks = (double)tile_count / (double)block.m;
    /* The previous layer has evicted the slots, which the first block allocates and writes back. */
    double cold_cycles = 2 * (double)slot_bytes / core->read_bytes[LEVEL_L3];
    return cold_cycles +
           (double)selection->group_count *
               (overlap_cycles(core, full_blocks * gemm_cycles, ceil(full_blocks) * weight_cycles) +
                full_blocks * overlap_cycles(core, transform_cycles, slot_cycles));
}

/* Tries the GEMM kernel of `candidate` with blocks of 1, 2, 3, 4, 6, 9... times its mr tiles. */
static void select_block_size(struct selection candidate, struct selection *best)
{
    enum { MAX_BLOCK_TILES = 200 };
    struct problem *block = &candidate.gemm.problem;
    size_t tile_count = count_tiles(&candidate.problem), mr = block->tile.mr;
    for (size_t factor = 1; factor * mr <= MAX_BLOCK_TILES; factor += MAX(factor / 2, 1)) {
        size_t block_count = divide_up(tile_count, factor * mr);
        block->m = MIN(round_up(divide_up(tile_count, block_count), mr), tile_count);
        candidate.cycles = estimate_winograd_cycles(&candidate);
        if (candidate.cycles < best->cycles)
            *best = candidate;
        if (block_count == 1)
            break;
    }
}

static bool select_gemm(struct selection *selection, const struct selector *selector)
{
    struct selection candidate = *selection;
    struct inner_gemm *gemm = &candidate.gemm;
    selection->cycles = INFINITY;
    for (size_t i = 0; (gemm->kernel = get_kernel(selector->sets, i, &gemm->set)); i++) {
        if (gemm->kernel->family != FAMILY_GEMM || gemm->kernel->pack_input ||
            gemm->kernel->enter_thread || gemm->set->dtype != candidate.kernel->winograd->dtype ||
            gemm->set->accumulator != candidate.set->accumulator ||
            !can_execute_kernel(selector->target, gemm->set, gemm->kernel))
            continue;
        gemm->problem = candidate.problem;
        gemm->problem.k /= (size_t)WINOGRAD_KERNEL_SIZE * WINOGRAD_KERNEL_SIZE;
        gemm->problem.tile = gemm->kernel->get_tile();
        candidate.problem.tile.nr = gemm->problem.tile.nr;
        select_block_size(candidate, selection);
    }
    return selection->gemm.kernel;
}

static size_t get_input_row_bytes(const struct conv *conv)
{
    return (size_t)conv->selection.problem.op->input.w * conv->input_stride * conv->element_bytes;
}

/* The input transform reads whole vectors, which could end past the tensor. Returns the number of
 * its last rows that are read from a copy instead. */
static size_t count_copied_rows(const struct conv *conv)
{
    const struct cb_shape *input = &conv->selection.problem.op->input;
    size_t k = conv->selection.gemm.problem.k;
    size_t overread = get_tile_stride(k, conv->selection.gemm.set->dtype) - k;
    return MIN(divide_up(overread * conv->element_bytes, get_input_row_bytes(conv)),
               (size_t)input->n * (size_t)input->h);
}

/* The buffer has the slots, then the copied rows. */
static size_t plan_winograd(struct conv *conv)
{
    const struct problem *problem = &conv->selection.problem;
    const struct inner_gemm *gemm = &conv->selection.gemm;
    plan_winograd_weights(conv);
    conv->row_step = get_tile_grid(problem).band_rows;
    conv->pixel_step = conv->row_step * (size_t)problem->op->output.w;
    conv->padding_bytes = get_input_row_bytes(conv);
    if (gemm->kernel->get_scratch_bytes)
        conv->buffer_offset =
            round_up(gemm->kernel->get_scratch_bytes(&gemm->problem), CACHE_LINE_BYTES);
    return (count_tile_points(problem->tile) + 1) * get_slot_bytes(gemm) +
           count_copied_rows(conv) * get_input_row_bytes(conv) + WINOGRAD_VECTOR_BYTES;
}

/* The state of one call of run_winograd. Row indices run through the whole batch. */
struct winograd_run {
    const struct conv *conv;
    const struct conv_task *task;
    struct tile_grid grid;
    struct range output_rows;
    size_t group;
    struct range channels;
    struct winograd_matrices transformed, products;
    size_t first_copied_row;
    const char *copied_rows;
};

/* Consecutive tiles along x. */
struct tile_row {
    size_t tile_count;
    size_t image, y, x; /* the first output of the first tile, which may be outside the image */
};

/* Returns the tiles from `tiles.first` to the end of their row or of `tiles`. */
static struct tile_row get_tile_row(const struct winograd_run *run, struct range tiles)
{
    const struct problem *problem = &run->conv->selection.problem;
    const struct tile_grid *grid = &run->grid;
    size_t dilation_w = (size_t)problem->op->conv.dilation_w;
    size_t band = tiles.first / grid->band_tiles, index = tiles.first % grid->band_tiles;
    size_t phase = index / grid->row_tiles, column = index % grid->row_tiles;
    return (struct tile_row){
        .tile_count = MIN(get_range_size(tiles), grid->row_tiles - column),
        .image = band / grid->band_count,
        .y = band % grid->band_count * grid->band_rows + phase / dilation_w,
        .x = column * problem->tile.width * dilation_w + phase % dilation_w,
    };
}

/* The number of indices i >= 0 with origin + i * step < limit. */
static size_t count_steps_below(size_t origin, size_t step, size_t limit)
{
    return limit > origin ? divide_up(limit - origin, step) : 0;
}

/* Returns `matrices` from the tile at `index` of the block. */
static struct winograd_matrices skip_tiles(const struct winograd_run *run,
                                           struct winograd_matrices matrices, size_t index)
{
    size_t element_bytes = dtype_bytes(run->conv->selection.gemm.set->dtype);
    matrices.data = (char *)matrices.data + index * matrices.tile_stride * element_bytes;
    return matrices;
}

static void transform_input_row(const struct winograd_run *run, struct tile_row tiles, size_t index)
{
    const struct conv *conv = run->conv;
    const struct selection *selection = &conv->selection;
    const struct cb_op *op = selection->problem.op;
    size_t dilation = (size_t)op->conv.dilation_w, padding = (size_t)op->conv.pad_left;
    struct winograd_input_call call = {
        .tile_count = tiles.tile_count,
        .channels = selection->gemm.problem.k,
        .first_column = count_steps_below(tiles.x, dilation, padding),
        .column_step = dilation * conv->input_stride,
        .transformed = skip_tiles(run, run->transformed, index),
    };
    size_t x = tiles.x + call.first_column * dilation - padding;
    call.column_count = count_steps_below(x, dilation, (size_t)op->input.w);
    size_t offset = (x * conv->input_stride + run->group * call.channels) * conv->element_bytes;
    size_t row_bytes = get_input_row_bytes(conv), height = (size_t)op->input.h;
    /* An index in the leading padding wraps around and exceeds the height. */
    size_t y = tiles.y - (size_t)op->conv.pad_top;
    for (int i = 0; i < count_winograd_points((int)selection->problem.tile.mr); i++) {
        size_t row = tiles.image * height + y;
        if (y >= height || !call.column_count)
            call.rows[i] = conv->padding_pixel;
        else if (row < run->first_copied_row)
            call.rows[i] = run->task->input + row * row_bytes + offset;
        else
            call.rows[i] = run->copied_rows + (row - run->first_copied_row) * row_bytes + offset;
        y += (size_t)op->conv.dilation_h;
    }
    selection->kernel->winograd->transform_input(&call);
}

static void transform_output_row(const struct winograd_run *run, struct tile_row tiles,
                                 size_t index)
{
    const struct conv *conv = run->conv;
    const struct selection *selection = &conv->selection;
    const struct cb_op *op = selection->problem.op;
    size_t dilation_h = (size_t)op->conv.dilation_h, dilation_w = (size_t)op->conv.dilation_w;
    size_t height = (size_t)op->output.h, width = (size_t)op->output.w;
    size_t top = tiles.image * height + tiles.y;
    size_t first_row = count_steps_below(top, dilation_h, run->output_rows.first);
    size_t end_row =
        count_steps_below(top, dilation_h, MIN(run->output_rows.end, (tiles.image + 1) * height));
    end_row = MIN(end_row, selection->problem.tile.mr);
    if (first_row >= end_row || tiles.x >= width)
        return;
    size_t column_count = count_steps_below(tiles.x, dilation_w, width);
    size_t offset = (((top + first_row * dilation_h) * width + tiles.x) * conv->output_stride +
                     run->group * selection->problem.n + run->channels.first) *
                    conv->element_bytes;
    selection->kernel->winograd->transform_output(&(struct winograd_output_call){
        .tile_count = MIN(tiles.tile_count, divide_up(column_count, selection->problem.tile.width)),
        .channels = get_range_size(run->channels),
        .products = skip_tiles(run, run->products, index),
        .bias = conv->weights + run->group * conv->group_bytes + conv->winograd.bias_offset +
                run->channels.first * dtype_bytes(selection->gemm.set->dtype),
        .scale = conv->winograd.output_scale,
        .first_row = first_row,
        .row_count = end_row - first_row,
        .column_count = column_count,
        .output = run->task->output + offset,
        .residual = run->task->residual ? run->task->residual + offset : nullptr,
        .row_step = dilation_h * width * conv->output_stride,
        .column_step = dilation_w * conv->output_stride,
        .epilogue = conv->epilogue,
    });
}

static void transform_block(const struct winograd_run *run, struct range block,
                            void (*transform)(const struct winograd_run *, struct tile_row, size_t))
{
    for (size_t tile = block.first; tile < block.end;) {
        struct tile_row tiles = get_tile_row(run, (struct range){tile, block.end});
        transform(run, tiles, tile - block.first);
        tile += tiles.tile_count;
    }
}

static void multiply_points(const struct winograd_run *run, size_t tile_count, const char *weights)
{
    const struct conv *conv = run->conv;
    const struct inner_gemm *gemm = &conv->selection.gemm;
    size_t point_count = count_tile_points(conv->selection.problem.tile);
    size_t slot_bytes = run->products.point_stride * dtype_bytes(gemm->set->dtype);
    struct gemm_call call = {
        .m = tile_count,
        .n = get_range_size(run->channels),
        .k = gemm->problem.k,
        .input_stride = run->transformed.tile_stride,
        .panel_bytes = conv->panel_bytes,
        .output_stride = run->products.tile_stride,
        .epilogue = {-INFINITY, INFINITY},
        .scratch = run->task->scratch,
        .next_weights = weights,
        .next_weight_bytes = conv->panel_bytes,
    };
    for (size_t point = 0; point < point_count; point++) {
        call.input = (char *)run->transformed.data + point * slot_bytes;
        call.output = (char *)run->products.data + point * slot_bytes;
        call.weights = call.next_weights;
        call.next_weights = weights + (point + 1) % point_count * conv->winograd.point_bytes;
        gemm->kernel->run_gemm(&call);
    }
}

/* The index of the band that contains output row `row` of the batch. */
static size_t find_band(const struct winograd_run *run, size_t row)
{
    size_t height = (size_t)run->conv->selection.problem.op->output.h;
    return row / height * run->grid.band_count + row % height / run->grid.band_rows;
}

static void copy_last_rows(struct winograd_run *run, char *buffer)
{
    const struct conv *conv = run->conv;
    const struct cb_shape *input = &conv->selection.problem.op->input;
    size_t row_count = count_copied_rows(conv), row_bytes = get_input_row_bytes(conv);
    size_t gap_bytes = (conv->input_stride - (size_t)input->c) * conv->element_bytes;
    run->first_copied_row = (size_t)input->n * (size_t)input->h - row_count;
    run->copied_rows = buffer;
    if (row_count)
        memcpy(buffer, run->task->input + run->first_copied_row * row_bytes,
               row_count * row_bytes - gap_bytes);
}

static void run_winograd(const struct conv *conv, const struct conv_task *task, size_t group,
                         struct range channels, const void *weights)
{
    const struct problem *problem = &conv->selection.problem;
    const struct inner_gemm *gemm = &conv->selection.gemm;
    if (!get_range_size(task->pixels))
        return;
    enum cb_dtype dtype = gemm->set->dtype;
    size_t slot_bytes = get_slot_bytes(gemm), point_stride = slot_bytes / dtype_bytes(dtype);
    size_t width = (size_t)problem->op->output.w;
    char *slots = task->scratch + conv->buffer_offset;
    struct winograd_run run = {
        .conv = conv,
        .task = task,
        .grid = get_tile_grid(problem),
        .output_rows = {task->pixels.first / width, task->pixels.end / width},
        .group = group,
        .channels = channels,
        .transformed = {slots + slot_bytes, point_stride, get_tile_stride(gemm->problem.k, dtype)},
        .products = {slots, point_stride, get_tile_stride(get_range_size(channels), dtype)},
    };
    copy_last_rows(&run, slots + (count_tile_points(problem->tile) + 1) * slot_bytes);

    size_t end = (find_band(&run, run.output_rows.end - 1) + 1) * run.grid.band_tiles;
    for (size_t tile = find_band(&run, run.output_rows.first) * run.grid.band_tiles; tile < end;
         tile += gemm->problem.m) {
        struct range block = {tile, MIN(tile + gemm->problem.m, end)};
        transform_block(&run, block, transform_input_row);
        multiply_points(&run, get_range_size(block), weights);
        transform_block(&run, block, transform_output_row);
    }
}

const struct algorithm winograd_algorithm = {
    .family = FAMILY_WINOGRAD,
    .fuses_residual = true,
    .strides_input = true,
    .is_transformed = true,
    .supports = supports_winograd,
    .select_gemm = select_gemm,
    .estimate_cycles = estimate_winograd_cycles,
    .plan = plan_winograd,
    .pack_weights = pack_winograd_weights,
    .run = run_winograd,
};
