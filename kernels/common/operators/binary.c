/* The element-wise operators of two operands. */
#include SIMD_HEADER

/* The compile-time parameters of a loop. */
struct variant {
    enum cb_op_type type;
    bool has_addend, a_is_scalar, b_is_scalar;
};

struct source_row {
    const element *data;
    simd scalar;
};

struct row {
    struct source_row a, b, addend;
    element *output;
    simd min, max;
    bool has_clamp;
};

INLINE struct source_row get_source_row(const void *data, size_t offset, bool is_scalar)
{
    const element *src = (const element *)data + offset;
    return (struct source_row){src, is_scalar ? simd_broadcast(src) : simd_set(0)};
}

INLINE simd load_source(struct source_row source, bool is_scalar, size_t index, int v, size_t lanes)
{
    return is_scalar ? source.scalar : simd_load(source.data + index, v, lanes);
}

INLINE simd compute_binary(enum cb_op_type type, simd a, simd b)
{
    return type == CB_ADD        ? a + b
           : type == CB_SUBTRACT ? a - b
           : type == CB_MULTIPLY ? a * b
           : type == CB_MINIMUM  ? simd_min(b, a)
           : type == CB_MAXIMUM  ? simd_max(b, a)
                                 : simd_select_negative(a, a * b, a);
}

INLINE void compute_block(struct variant variant, const struct row *row, size_t index, int vectors,
                          size_t lanes)
{
    simd a[SIMD_UNROLL], b[SIMD_UNROLL], addend[SIMD_UNROLL];
    UNROLL_FOR (v, vectors) {
        a[v] = load_source(row->a, variant.a_is_scalar, index, v, lanes);
        b[v] = load_source(row->b, variant.b_is_scalar, index, v, lanes);
        if (variant.has_addend)
            addend[v] = load_source(row->addend, variant.b_is_scalar, index, v, lanes);
    }
    SIMD_MAP(a, vectors,
             variant.has_addend ? simd_fma(a[v], b[v], addend[v])
                                : compute_binary(variant.type, a[v], b[v]));
    if (row->has_clamp) {
        SIMD_MAP(a, vectors, simd_max(row->min, a[v]));
        SIMD_MAP(a, vectors, simd_min(row->max, a[v]));
    }
    UNROLL_FOR (v, vectors)
        simd_store(row->output + index, v, a[v], lanes);
}

INLINE void compute_rows(const struct elementwise_call *call, struct variant variant)
{
    struct row row = {.min = simd_set(call->min),
                      .max = simd_set(call->max),
                      .has_clamp = call->min > -INFINITY || call->max < INFINITY};
    for (size_t i = 0; i < call->rows; i++) {
        row.a = get_source_row(call->a.data, i * call->a.stride, variant.a_is_scalar);
        row.b = get_source_row(call->b.data, i * call->b.stride, variant.b_is_scalar);
        if (variant.has_addend)
            row.addend = get_source_row(call->addend, i * call->b.stride, variant.b_is_scalar);
        row.output = (element *)call->output + i * call->output_stride;
        FOR_EACH_BLOCK(call->columns, SIMD_UNROLL, compute_block, variant, &row);
    }
}

INLINE void dispatch_variant(const struct elementwise_call *call, enum cb_op_type type,
                             bool has_addend)
{
    if (call->b.is_scalar)
        compute_rows(call, (struct variant){type, has_addend, .b_is_scalar = true});
    else if (call->a.is_scalar)
        compute_rows(call, (struct variant){type, has_addend, .a_is_scalar = true});
    else
        compute_rows(call, (struct variant){type, has_addend});
}

#define DEFINE_BINARY(function, type)                                                              \
    void SYMBOL(function)(const struct elementwise_call *call)                                     \
    {                                                                                              \
        if ((type) == CB_MULTIPLY && call->addend)                                                 \
            dispatch_variant(call, type, true);                                                    \
        else                                                                                       \
            dispatch_variant(call, type, false);                                                   \
    }

DEFINE_BINARY(run_add, CB_ADD)
DEFINE_BINARY(run_subtract, CB_SUBTRACT)
DEFINE_BINARY(run_multiply, CB_MULTIPLY)
DEFINE_BINARY(run_minimum, CB_MINIMUM)
DEFINE_BINARY(run_maximum, CB_MAXIMUM)
DEFINE_BINARY(run_prelu, CB_PRELU)

void SYMBOL(scale_channels)(void *output, const void *input, const void *scale, size_t pixels,
                            size_t channels)
{
    struct elementwise_call call = {
        .rows = pixels,
        .columns = channels,
        .a = {input, channels},
        .b = {scale},
        .output = output,
        .output_stride = channels,
        .min = -INFINITY,
        .max = INFINITY,
    };
    SYMBOL(run_multiply)(&call);
}
