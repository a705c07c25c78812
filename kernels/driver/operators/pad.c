/* CB_PAD. Each axis has three parts: before, at and after the input. Each combination of parts is a
 * strided copy. In constant mode, step->state is one output pixel of the padding value. */
#include <stdlib.h>

#include "include/half.h"
#include "kernels/driver/copy.h"
#include "kernels/driver/operators/operator.h"
#include "kernels/driver/views.h"

extern const struct operator_functions pad_operator;

static bool pads_axis(const struct cb_pad *pad, enum cb_axis axis)
{
    return pad->before[axis] || pad->after[axis];
}

struct step *find_spatial_padding(const struct program *program, const struct step *step)
{
    struct step *producer = find_fusable_producer(program, step->inputs[0]);
    if (!producer || producer->functions != &pad_operator)
        return nullptr;
    const struct cb_pad *pad = &producer->op->pad;
    return pad->mode == CB_PAD_CONSTANT && !pads_axis(pad, CB_AXIS_N) && !pads_axis(pad, CB_AXIS_C)
               ? producer
               : nullptr;
}

struct cb_conv get_padded_window(const struct step *step, const struct step *pad)
{
    struct cb_conv window = step->op->conv;
    window.pad_top += pad->op->pad.before[CB_AXIS_H];
    window.pad_bottom += pad->op->pad.after[CB_AXIS_H];
    window.pad_left += pad->op->pad.before[CB_AXIS_W];
    window.pad_right += pad->op->pad.after[CB_AXIS_W];
    return window;
}

struct cb_op *absorb_padding(struct program *program, struct step *step, struct step *pad)
{
    struct cb_op *op = &program->ops[step->op - program->ops];
    op->conv = get_padded_window(step, pad);
    op->input = pad->op->input;
    step->inputs[0] = pad->inputs[0];
    remove_step(pad);
    return op;
}

/* If only one axis is padded with a constant, the producer may write the input into the output. */
static bool create_input_view(struct program *program, const struct step *step)
{
    const struct cb_pad *pad = &step->op->pad;
    enum cb_axis padded_axis = CB_AXIS_N;
    size_t padded_count = 0;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        padded_axis = pads_axis(pad, axis) ? axis : padded_axis;
        padded_count += pads_axis(pad, axis);
    }
    if (padded_count == 1 && pad->mode == CB_PAD_CONSTANT)
        create_axis_view(program, step->inputs[0], step->output, padded_axis,
                         (size_t)pad->before[padded_axis]);
    return false;
}

static bool prepare_pad(struct program *program, struct step *step, const struct selector *)
{
    const struct cb_op *op = step->op;
    step->state = calloc((size_t)op->output.c, program->element_bytes);
    for (int32_t i = 0; step->state && i < op->output.c; i++) {
        if (op->output_dtype == CB_F16)
            ((uint16_t *)step->state)[i] = half_from_float(op->pad.value);
        else if (op->output_dtype == CB_F32)
            ((float *)step->state)[i] = op->pad.value;
        else
            quantise_elements(cb_get_output_tensor(op), &op->pad.value, (char *)step->state + i, 1);
    }
    return step->state;
}

enum part { PART_BEFORE, PART_INPUT, PART_AFTER, PART_COUNT };

/* Restricts `axis` of `copy`, which covers the input, to `part`. Returns false if that is empty. */
static bool select_part(struct copy *copy, const struct cb_pad *pad, enum cb_axis axis,
                        enum part part, ptrdiff_t element_bytes)
{
    struct copy_axis *copy_axis = &copy->axes[axis];
    ptrdiff_t size = (ptrdiff_t)copy_axis->size, before = pad->before[axis];
    bool reflects = pad->mode == CB_PAD_REFLECT;
    const ptrdiff_t sizes[] = {before, size, pad->after[axis]};
    const ptrdiff_t first_outputs[] = {0, before, before + size};
    const ptrdiff_t first_inputs[] = {reflects ? before : 0, 0, size - 1 - reflects};
    if (!sizes[part])
        return false;
    copy->src += first_inputs[part] * copy_axis->src_stride * element_bytes;
    copy->dst += first_outputs[part] * copy_axis->dst_stride * element_bytes;
    copy_axis->size = (size_t)sizes[part];
    if (part != PART_INPUT)
        copy_axis->src_stride *= reflects ? -1 : 0;
    return true;
}

static void read_padding_value(struct copy *copy, const struct step *step)
{
    copy->src = step->state;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        copy->axes[axis].src_stride = axis == CB_AXIS_C;
}

/* Copies every combination of the parts of `axis` and of the later axes. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is CB_AXIS_COUNT. */
static void copy_parts(const struct program *program, const struct step *step,
                       const struct copy *outer, enum cb_axis axis, bool is_padding,
                       const struct task *task)
{
    const struct cb_pad *pad = &step->op->pad;
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct copy copy = *outer;
        if (!select_part(&copy, pad, axis, part, (ptrdiff_t)program->element_bytes))
            continue;
        bool part_is_padding = is_padding || part != PART_INPUT;
        if (axis < CB_AXIS_C) {
            copy_parts(program, step, &copy, axis + 1, part_is_padding, task);
            continue;
        }
        if (part_is_padding && pad->mode == CB_PAD_CONSTANT)
            read_padding_value(&copy, step);
        run_copy_task(program, step, copy, task);
    }
}

static void run_pad(const struct program *program, const struct step *step, const struct task *task)
{
    struct copy copy = init_copy(program, step, 0, step->op->input);
    copy_parts(program, step, &copy, CB_AXIS_N, false, task);
}

const struct operator_functions pad_operator = {
    .select_kernel = select_operator_kernel,
    .create_views = create_input_view,
    .prepare = prepare_pad,
    .get_partition = get_copy_partition,
    .get_input_region = get_copy_input_region,
    .run = run_pad,
};
