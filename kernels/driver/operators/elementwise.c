/* The activations and the binary operators. Each becomes part of the step that produces one of its
 * inputs if possible, and is otherwise the first stage of a step of its own. */
#include <math.h>

#include "kernels/driver/algorithms/algorithm.h"
#include "kernels/driver/operators/quantised.h"

static bool is_sum(const struct cb_op *op)
{
    return op->type == CB_ADD || op->type == CB_BROADCAST_ADD;
}

static struct stage create_stage(const struct step *step)
{
    const struct cb_op *op = step->op;
    bool has_clamp = op->type == CB_CLAMP || (op_get_category(op) == OP_BINARY &&
                                              op->type != CB_ADD && op->type != CB_MULTIPLY);
    struct stage stage = {
        .op = op,
        .kernel = step->kernel,
        .min = has_clamp ? op->min : -INFINITY,
        .max = has_clamp ? op->max : INFINITY,
    };
    if (is_table_lookup(op)) {
        stage.operands[0] = (struct stage_operand){step->inputs[0], .shape = op->input};
        return stage;
    }
    int first = op_has_constant(op) && op->binary.is_reversed;
    stage.operands[first] = (struct stage_operand){step->inputs[0], .shape = op->input};
    stage.operands[!first] = (struct stage_operand){
        step->inputs[1], op_has_constant(op) ? op->weights : nullptr, op->input_shapes[1]};
    return stage;
}

/* Replaces the clamp [*min, *max] with its composition with that of `stage`. */
static void compose_clamps(float *min, float *max, const struct stage *stage)
{
    *min = fminf(fmaxf(*min, stage->min), stage->max);
    *max = fminf(fmaxf(*max, stage->min), stage->max);
}

/* The functions below fuse `stage`, whose operand `index` is the output of `producer`. They return
 * false if they cannot. */
typedef bool fusion_rule(struct step *producer, const struct stage *stage, int index);

/* In a quantised type, every operator but a clamp within one scale has a rounding of its own. */
static bool can_share_rounding(const struct cb_op *op)
{
    return !dtype_is_quantised(op->output_dtype) ||
           (op->type == CB_CLAMP && keeps_quantisation(op, 0));
}

/* The order of the steps is that of struct epilogue. */
static bool fuse_into_epilogue(struct step *producer, const struct stage *stage, int index)
{
    if (!is_conv_step(producer) || producer->stage_count || !can_share_rounding(stage->op))
        return false;
    struct epilogue *epilogue = &producer->conv.epilogue;
    const struct stage_operand *other = &stage->operands[!index];
    bool ends_in_clamp = !producer->residual && !epilogue->hardswish;
    if (stage->op->type == CB_HARDSWISH && ends_in_clamp) {
        epilogue->hardswish = true;
    } else if (stage->op->type == CB_CLAMP && ends_in_clamp) {
        compose_clamps(&epilogue->min, &epilogue->max, stage);
    } else if (stage->op->type == CB_CLAMP && producer->residual) {
        compose_clamps(&epilogue->sum_min, &epilogue->sum_max, stage);
        epilogue->clamps_sum = true;
    } else if (is_sum(stage->op) && other->tensor && !producer->residual &&
               shapes_are_equal(other->shape, stage->op->output) &&
               producer->conv.selection.algorithm->fuses_residual) {
        producer->residual = other->tensor;
        epilogue->sum_min = stage->min;
        epilogue->sum_max = stage->max;
        epilogue->clamps_sum = is_clamped(stage);
    } else {
        return false;
    }
    return true;
}

/* A binary stage absorbs a clamp, and a product with a constant absorbs a sum with a constant. */
static bool fuse_into_last_stage(struct step *producer, const struct stage *stage, int index)
{
    if (!producer->stage_count || !can_share_rounding(stage->op))
        return false;
    struct stage *last = &producer->stages[producer->stage_count - 1];
    const struct stage_operand *factor = &last->operands[1], *addend = &stage->operands[!index];
    if (is_sum(stage->op) && last->op->type == CB_BROADCAST_MULTIPLY && !last->addend &&
        !is_clamped(last) && factor->constant && addend->constant &&
        shapes_are_equal(factor->shape, addend->shape))
        last->addend = addend->constant;
    else if (stage->op->type != CB_CLAMP || op_get_category(last->op) != OP_BINARY ||
             is_table_lookup(last->op))
        return false;
    compose_clamps(&last->min, &last->max, stage);
    return true;
}

static bool append_stage(struct step *producer, const struct stage *stage, int index)
{
    if (!producer->functions->runs_stages || producer->stage_count == MAX_STAGES)
        return false;
    struct stage *last = &producer->stages[producer->stage_count++];
    *last = *stage;
    last->operands[index].tensor = NO_TENSOR;
    return true;
}

/* Tries the cheapest rule first, and for each rule the operand that is computed last. */
static void fuse_elementwise(struct program *program, struct step *step, const struct selector *)
{
    static fusion_rule *const rules[] = {fuse_into_epilogue, fuse_into_last_stage, append_stage};
    struct stage *stage = &step->stages[step->stage_count++];
    *stage = create_stage(step);
    int later = stage->operands[1].tensor > stage->operands[0].tensor;
    for (size_t i = 0; i < 2 * COUNT_OF(rules); i++) {
        int index = i % 2 ? !later : later;
        struct step *producer = find_fusable_producer(program, stage->operands[index].tensor);
        if (!producer || !shapes_are_equal(stage->operands[index].shape, step->op->output) ||
            !rules[i / 2](producer, stage, index))
            continue;
        if (rules[i / 2] == append_stage)
            add_step_cost(producer, step->cycles, step->accumulator);
        fuse_into_producer(producer, step);
        return;
    }
}

static struct partition get_elementwise_partition(const struct program *program,
                                                  const struct step *step, enum partition_kind kind)
{
    enum { ROW_CYCLES = 10 };
    size_t channel_count = (size_t)step->op->output.c;
    if (kind == PARTITION_CHANNELS) {
        struct partition partition = make_partition(1, channel_count, ELEMENT_PARTITION_STEP);
        partition.task_overhead = (double)count_pixels(step->op->output) * ROW_CYCLES;
        return partition;
    }
    if (kind == PARTITION_PIXELS)
        return make_partition(1, count_pixels(step->op->output),
                              divide_up(ELEMENT_PARTITION_STEP, channel_count));
    return get_row_partition(program, step, kind);
}

static struct region get_operand_region(const struct step *step, int input, struct region region)
{
    return get_broadcast_region(step->op->input_shapes[input], step->op->output, region);
}

/* Several stages run on blocks that stay in L1. */
static void run_elementwise(const struct program *program, const struct step *step,
                            const struct task *task)
{
    enum { BLOCK_BYTES = 8 << 10 };
    struct range pixels = task->region.pixels, channels = task->region.channels;
    size_t pixel_bytes = (size_t)step->op->output.c * program->element_bytes;
    size_t block_pixels = step->stage_count > 1 ? divide_up(BLOCK_BYTES, pixel_bytes) : pixels.end;
    for (size_t pixel = pixels.first; pixel < pixels.end; pixel += block_pixels) {
        struct range block = {pixel, MIN(pixel + block_pixels, pixels.end)};
        run_stages(program, step,
                   (struct output_block){block, channels, get_output_pixel(program, step, pixel)});
    }
}

const struct operator_functions elementwise_operator = {
    .runs_stages = true,
    .select_kernel = select_operator_kernel,
    .fuse = fuse_elementwise,
    .get_partition = get_elementwise_partition,
    .get_input_region = get_operand_region,
    .run = run_elementwise,
};
