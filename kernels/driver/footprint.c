#include "kernels/driver/footprint.h"

#include "kernels/driver/operators/operator.h"

static size_t count_access_elements(const struct access *access)
{
    return get_range_size(access->rows) * get_range_size(access->columns);
}

struct access get_access(const struct program *program, size_t tensor, struct region region)
{
    const struct tensor *view = &program->tensors[tensor];
    size_t stride = view->pixel_stride;
    size_t begin = view->offset + region.pixels.first * stride + region.channels.first;
    struct access access = {
        .storage = get_block_id(program, tensor),
        .stride = stride,
        .rows = {begin / stride, begin / stride + get_range_size(region.pixels)},
        .columns = {begin % stride, begin % stride + get_range_size(region.channels)},
    };
    if (access.columns.end > stride && get_range_size(access.rows)) {
        access.rows.end++;
        access.columns = (struct range){0, stride};
    }
    return access;
}

/* From the first element of `access` to its last. */
static struct range get_element_span(const struct access *access)
{
    return (struct range){access->rows.first * access->stride + access->columns.first,
                          (access->rows.end - 1) * access->stride + access->columns.end};
}

size_t count_common_elements(const struct access *a, const struct access *b)
{
    if (a->storage != b->storage)
        return 0;
    if (a->stride == b->stride)
        return count_common_indices(a->rows, b->rows) *
               count_common_indices(a->columns, b->columns);
    size_t limit = MIN(count_access_elements(a), count_access_elements(b));
    return limit ? MIN(count_common_indices(get_element_span(a), get_element_span(b)), limit) : 0;
}

size_t count_read_elements(const struct footprint *footprint, const struct access *access)
{
    size_t count = 0;
    for (size_t i = 0; i < footprint->read_count; i++)
        count += count_common_elements(&footprint->reads[i], access);
    return count;
}

/* Overlapping reads of the same columns become one, so that their elements count once. */
static void add_read(const struct program *program, size_t tensor, struct region region,
                     struct footprint *footprint)
{
    struct access access = get_access(program, tensor, region);
    for (size_t i = 0; i < footprint->read_count; i++) {
        struct access *read = &footprint->reads[i];
        if (read->stride == access.stride && read->columns.first == access.columns.first &&
            read->columns.end == access.columns.end && count_common_elements(read, &access)) {
            read->rows = unite_ranges(read->rows, access.rows);
            return;
        }
    }
    footprint->reads[footprint->read_count++] = access;
}

/* The reads of the operators that are fused into `step`, for `region` of its output. */
static void add_fused_reads(const struct program *program, const struct step *step,
                            struct region region, struct footprint *footprint)
{
    struct cb_shape output = program->tensors[step->output].shape;
    if (step->residual)
        add_read(program, step->residual, region, footprint);
    if (step->scale) {
        struct cb_shape scale = program->tensors[step->scale].shape;
        struct region scale_region = get_broadcast_region(scale, output, region);
        scale_region.channels = get_whole_region(scale).channels;
        add_read(program, step->scale, scale_region, footprint);
    }
    for (const struct stage *stage = step->stages; stage < step->stages + step->stage_count;
         stage++)
        for (size_t i = 0; i < COUNT_OF(stage->operands); i++)
            if (stage->operands[i].tensor)
                add_read(program, stage->operands[i].tensor,
                         get_broadcast_region(stage->operands[i].shape, output, region), footprint);
}

static double get_region_fraction(struct cb_shape shape, struct region region)
{
    return (double)(get_range_size(region.pixels) * get_range_size(region.channels)) /
           (double)count_elements(shape);
}

void get_footprint(const struct program *program, const struct step *steps, size_t group_size,
                   const struct partition *partition, struct range units,
                   struct footprint *footprint)
{
    const struct step *step = steps + group_size - 1;
    struct region region = {};
    if (get_range_size(units))
        region = get_unit_region(partition, program->tensors[step->output].shape, units);
    footprint->write = get_access(program, step->output, region);
    footprint->cycles = 0;
    footprint->read_count = 0;
    for (; get_range_size(region.pixels); step--) {
        footprint->cycles +=
            step->cycles * get_region_fraction(program->tensors[step->output].shape, region);
        add_fused_reads(program, step, region, footprint);
        if (step == steps)
            break;
        region = step->functions->get_input_region(step, 0, region);
    }
    if (partition->is_irregular)
        footprint->cycles *= (double)get_range_size(units) / (double)partition->unit_count;
    for (int i = 0; get_range_size(region.pixels) && i < CB_MAX_INPUTS && step->inputs[i]; i++) {
        add_read(program, step->inputs[i],
                 step->functions->get_input_region
                     ? step->functions->get_input_region(step, i, region)
                     : get_whole_region(program->tensors[step->inputs[i]].shape),
                 footprint);
    }
}
