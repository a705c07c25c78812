/* The data structures of a program, and the passes that build it, in order. */
#ifndef KERNELS_DRIVER_PLAN_H
#define KERNELS_DRIVER_PLAN_H

#include "kernels/driver/conv.h"
#include "kernels/driver/memory.h"
#include "kernels/driver/partition.h"
#include "kernels/driver/stage.h"

/* A tensor ID is NO_TENSOR, a graph input, or FIRST_OP_TENSOR + the index of its operator. The
 * tensors within split operators follow. */
enum { NO_TENSOR = 0, FIRST_OP_TENSOR = 1 + CB_MAX_INPUTS };

enum {
    MAX_GROUP_SIZE = 4,
    MAX_SEGMENT_STEPS = 64, /* bounds the search for dependencies, and the arena's growth */
};

/* `input` is a value of cb_op.inputs. */
static inline size_t get_tensor_id(int32_t input)
{
    return input < 0 ? (size_t)-input : FIRST_OP_TENSOR + (size_t)input;
}

struct tensor {
    struct cb_shape shape;
    size_t reader_count; /* the caller counts as a reader of each graph output */
    bool is_external;    /* it is in cb_buffers */
    bool requires_dense; /* pixel_stride must equal the channel count */

    /* A view is stored `offset` elements into the tensor `parent`; see views.h. */
    size_t parent, offset;
    bool is_channel_view; /* it has the parent's pixel_stride */

    size_t block_owner;  /* the first tensor in its block of the arena, if it has a block */
    size_t pixel_stride; /* in elements */
    char *data;          /* nullptr if it is fused away or only exists in a line buffer */
};

/* One operator, and the operators that are fused into it. */
struct step {
    const struct cb_op *op;
    const struct operator_functions *functions;
    size_t inputs[CB_MAX_INPUTS], output; /* tensor IDs */
    size_t scale, residual;               /* the IDs of a convolution's fused operands */
    struct stage stages[MAX_STAGES];
    size_t stage_count;

    /* Set by select_kernel. Either `conv` or `kernel` is used. */
    struct conv conv;
    const struct operator_kernel *kernel;
    const struct kernel_set *set; /* that provides the kernel */
    enum cb_accumulator accumulator;
    double cycles; /* an estimate */
    void *state;   /* allocated by operator_functions.prepare, and freed with the program */

    /* A fused group is a sequence of convolutions that pass rows through line buffers; any other
     * step is a group of one. The first three fields are valid in the first step of a group. */
    size_t group_size;
    struct partition partition; /* of the output of the group's last step */
    /* A barrier precedes the group. Within a segment, which ends at the next barrier, a thread
     * waits only for the units that it depends on. */
    bool starts_segment;
    size_t line_buffer_rows;   /* the most output rows of this step per iteration */
    size_t line_buffer_offset; /* in the scratch */
};

struct program {
    struct pthreadpool *pool;
    size_t thread_count;       /* 1 if the program is too small for more */
    struct schedule *schedule; /* nullptr for one thread */
    size_t element_bytes;      /* of an activation */
    struct cb_op *ops;         /* copies of the graph's operators, which fusion may change */
    struct tensor *tensors;
    size_t tensor_count;
    struct step *steps;
    size_t step_count;
    size_t scratch_bytes; /* per thread */
    char *scratch;
    struct large_buffer weights, arena;
};

static inline bool is_conv_step(const struct step *step)
{
    return step->conv.selection.kernel;
}

/* The tensor whose memory holds `tensor`. */
static inline size_t get_storage_id(const struct program *program, size_t tensor)
{
    return program->tensors[tensor].parent ? program->tensors[tensor].parent : tensor;
}

/* The first tensor in the memory of `tensor`. Until the arena is planned, that is its storage. */
static inline size_t get_block_id(const struct program *program, size_t tensor)
{
    size_t storage = get_storage_id(program, tensor);
    return program->tensors[storage].block_owner ? program->tensors[storage].block_owner : storage;
}

/* Creates one step per operator, selects its kernel, fuses steps and creates views. `graph` must be
 * supported. */
void plan_steps(struct program *program, const struct cb_graph *graph,
                const struct selector *selector);
/* Forms the groups for one thread. Requires prepared convolutions. */
void plan_fused_groups(struct program *program);
/* Replaces those groups if several threads are faster. Returns false if out of memory. */
bool plan_threads(struct program *program);
/* Lays out the line buffers, and sets scratch_bytes. */
void plan_scratch(struct program *program);
/* Sets the address of every stored tensor. Returns false if out of memory. */
bool plan_arena(struct program *program, const struct cb_graph *graph,
                const struct cb_buffers *buffers);

/* For operator_functions.fuse. Returns the step that writes `tensor`, if `tensor` has exactly one
 * reader. Otherwise returns nullptr. */
struct step *find_fusable_producer(const struct program *program, size_t tensor);
/* Removes a step whose work a later step has taken over. */
void remove_step(struct step *step);
/* Replaces `step` with `producer`, which has taken over its work. */
void fuse_into_producer(struct step *producer, struct step *step);

bool can_fuse_with_next(const struct program *program, const struct step *step);
/* The size of the group that starts at `steps`, if only tensors that exceed L2 are fused. */
size_t count_required_group_steps(const struct program *program, const struct step *steps);

/* Returns `units` of the group that starts at `steps`, with the scratch of `thread`. */
struct task init_task(const struct program *program, const struct step *steps, struct range units,
                      size_t thread);
void run_task(const struct program *program, const struct step *steps, const struct task *task);

/* Calls conv_run, and applies the stages of `step` to its results. */
void run_conv_task(const struct program *program, const struct step *step,
                   const struct conv_task *task);
void run_fused_group(const struct program *program, const struct step *steps,
                     const struct task *task);

/* Returns the whole convolution of `step` on whole tensors. */
static inline struct conv_task init_conv_task(const struct program *program,
                                              const struct step *step, char *scratch)
{
    const struct conv *conv = &step->conv;
    return (struct conv_task){
        .pixels = {0, conv->selection.problem.m},
        .slices = {0, conv->selection.group_count * conv->slice_count},
        .input = program->tensors[step->inputs[0]].data,
        .output = program->tensors[step->output].data,
        .scale = program->tensors[step->scale].data,
        .residual = program->tensors[step->residual].data,
        .scratch = scratch,
    };
}

#endif
