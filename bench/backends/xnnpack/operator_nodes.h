/* Creates and sets up the XNNPACK operators of one node. operators_old.c has those of the API
 * before XNNPACK_RESHAPES, and operators_current.c those of the later ones. */
#ifndef BENCH_BACKENDS_XNNPACK_OPERATOR_NODES_H
#define BENCH_BACKENDS_XNNPACK_OPERATOR_NODES_H

#include "bench/backends/xnnpack/api.h"

/* The handles run in order. Only a concatenation has several. */
struct step {
    xnn_operator_t handles[CB_MAX_INPUTS];
    void *workspace;
};

/* An operator with its buffers. A constant operand is among the inputs. */
struct node {
    const struct cb_op *op;
    enum cb_dtype dtype; /* of the output */
    const void *inputs[CB_MAX_INPUTS];
    void *output;
    pthreadpool_t pool;
};

typedef enum xnn_status create_function(const struct node *node, struct step *step);

/* nullptr if the API does not run `op`. */
create_function *find_create_function(const struct cb_op *op);

/* The part of a convolution that all generations share. */
enum xnn_status create_conv_handle(const struct node *node, xnn_operator_t *handle);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        enum xnn_status status = (call);                                                           \
        if (status != xnn_status_success)                                                          \
            return status;                                                                         \
    } while (0)

#if !XNNPACK_RESHAPES
#define CONV_FLAGS                             0
#define xnn_create_convolution2d_nhwc_qs8_qc8w xnn_create_convolution2d_nhwc_qc8
#define xnn_setup_convolution2d_nhwc_qs8_qc8w  xnn_setup_convolution2d_nhwc_qc8
#elif XNNPACK_CODE_CACHE
#define CONV_FLAGS 0, nullptr, nullptr
#else
#define CONV_FLAGS 0, nullptr
#endif

/* The function of a family for the node's type. Their parameters differ in type only. */
#define BY_FLOAT(node, family, ...)                                                                \
    ((node)->dtype == CB_F16 ? family##_f16(__VA_ARGS__) : family##_f32(__VA_ARGS__))
#define BY_TYPE(node, family, ...)                                                                 \
    ((node)->dtype == CB_U8               ? family##_qu8(__VA_ARGS__)                              \
     : (node)->dtype == CB_S8             ? family##_qs8(__VA_ARGS__)                              \
     : (node)->dtype == CB_S8_PER_CHANNEL ? family##_qs8_qc8w(__VA_ARGS__)                         \
                                          : BY_FLOAT(node, family, __VA_ARGS__))

#endif
