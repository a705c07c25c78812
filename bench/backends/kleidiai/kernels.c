/* KleidiAI appends a kernel's name to each of its functions, so macros write the wrappers: one set
 * for each signature. `matmul`, `rhs` and `lhs` are the names of the kernel and of its packers. */
#include "bench/backends/kleidiai/kernels.h"

#include <string.h>

#include "bench/backends/kleidiai/kernel_list.h"

/* An inline function of the header, which the library need not define. */
extern inline const char *kai_get_version(void);

/* The arguments that depend on the element type. */
#define DIRECT_LHS_F16(gemm, block) (block)->lhs, (gemm)->k *(gemm)->element_bytes
#define DIRECT_LHS_F32              DIRECT_LHS_F16
#define DIRECT_LHS_S8(gemm, block)  (block)->lhs
#define CLAMP_F16(gemm)             (gemm)->min, (gemm)->max
#define CLAMP_F32                   CLAMP_F16
#define CLAMP_S8(gemm)                                                                             \
    &(struct kai_matmul_requantize32_params){(int32_t)(gemm)->min, (int32_t)(gemm)->max,           \
                                             (gemm)->output_zero}
#define PACK_PARAMS_F16(gemm) nullptr
#define PACK_PARAMS_F32       PACK_PARAMS_F16
#define PACK_PARAMS_S8(gemm)                                                                       \
    &(struct kai_rhs_pack_qsi8cx_params){(gemm)->input_zero, (gemm)->input_to_output_scale}
#define INDIRECT_PACK_F16(gemm, weights, packed) packed
#define INDIRECT_PACK_F32                        INDIRECT_PACK_F16
#define INDIRECT_PACK_S8(gemm, weights, packed)  (weights)->scales, packed, PACK_PARAMS_S8(gemm)

#define GET_WEIGHTS(matmul, block, ...)                                                            \
    ((const char *)(block)->packed_weights +                                                       \
     kai_get_rhs_packed_offset_##matmul((block)->first_column, __VA_ARGS__))

#define DEFINE_WEIGHT_PACKER(name, type, matmul, rhs)                                              \
    static size_t get_packed_weight_bytes_##name(const struct gemm *gemm)                          \
    {                                                                                              \
        return kai_get_rhs_packed_size_##rhs(gemm->n, gemm->k);                                    \
    }                                                                                              \
    static void pack_weights_##name(const struct gemm *gemm, const struct gemm_weights *weights,   \
                                    void *packed)                                                  \
    {                                                                                              \
        kai_run_##rhs(1, gemm->n, gemm->k, kai_get_nr_##matmul(), kai_get_kr_##matmul(),           \
                      kai_get_sr_##matmul(), gemm->n * gemm->element_bytes, weights->values,       \
                      weights->bias, weights->scales, packed, 0, PACK_PARAMS_##type(gemm));        \
    }

#define DEFINE_DIRECT(name, type, matmul, rhs)                                                     \
    DEFINE_WEIGHT_PACKER(name, type, matmul, rhs)                                                  \
    static void multiply_##name(const struct gemm *gemm, const struct gemm_block *block)           \
    {                                                                                              \
        size_t bytes = gemm->element_bytes;                                                        \
        kai_run_##matmul(block->m, block->n, gemm->k, DIRECT_LHS_##type(gemm, block),              \
                         GET_WEIGHTS(matmul, block, gemm->k), block->output, gemm->n * bytes,      \
                         bytes, CLAMP_##type(gemm));                                               \
    }

#define DEFINE_PACKED(name, type, matmul, rhs, packer)                                             \
    DEFINE_WEIGHT_PACKER(name, type, matmul, rhs)                                                  \
    static size_t get_packed_lhs_bytes_##name(const struct gemm *gemm, size_t m)                   \
    {                                                                                              \
        return kai_get_lhs_packed_size_##packer(m, gemm->k, kai_get_mr_##matmul(),                 \
                                                kai_get_kr_##matmul(), kai_get_sr_##matmul());     \
    }                                                                                              \
    static void pack_lhs_##name(const struct gemm *gemm, size_t m, const void *rows, void *packed) \
    {                                                                                              \
        kai_run_##packer(m, gemm->k, kai_get_mr_##matmul(), kai_get_kr_##matmul(),                 \
                         kai_get_sr_##matmul(), 0, rows, gemm->k * gemm->element_bytes, packed);   \
    }                                                                                              \
    static void multiply_##name(const struct gemm *gemm, const struct gemm_block *block)           \
    {                                                                                              \
        size_t bytes = gemm->element_bytes;                                                        \
        kai_run_##matmul(block->m, block->n, gemm->k, block->lhs,                                  \
                         GET_WEIGHTS(matmul, block, gemm->k), block->output, gemm->n * bytes,      \
                         bytes, CLAMP_##type(gemm));                                               \
    }

#define DEFINE_INDIRECT(name, type, matmul, rhs, packer)                                           \
    static size_t get_packed_weight_bytes_##name(const struct gemm *gemm)                          \
    {                                                                                              \
        return kai_get_rhs_packed_size_##rhs(gemm->n, gemm->tap_count, gemm->channel_count);       \
    }                                                                                              \
    static void pack_weights_##name(const struct gemm *gemm, const struct gemm_weights *weights,   \
                                    void *packed)                                                  \
    {                                                                                              \
        kai_run_##rhs(gemm->n, gemm->tap_count, gemm->channel_count,                               \
                      gemm->n * gemm->element_bytes, weights->values, weights->bias,               \
                      INDIRECT_PACK_##type(gemm, weights, packed));                                \
    }                                                                                              \
    static size_t get_packed_lhs_bytes_##name(const struct gemm *gemm, size_t m)                   \
    {                                                                                              \
        return kai_get_lhs_packed_size_##packer(m, gemm->tap_count, gemm->channel_count);          \
    }                                                                                              \
    static void pack_lhs_##name(const struct gemm *gemm, size_t m, const void *rows, void *packed) \
    {                                                                                              \
        kai_run_##packer(m, gemm->tap_count, gemm->channel_count, rows, 0, gemm->padding, packed); \
    }                                                                                              \
    static void multiply_##name(const struct gemm *gemm, const struct gemm_block *block)           \
    {                                                                                              \
        kai_run_##matmul(block->m, block->n, gemm->tap_count, gemm->channel_count, block->lhs,     \
                         GET_WEIGHTS(matmul, block, gemm->tap_count, gemm->channel_count),         \
                         block->output, gemm->n * gemm->element_bytes, CLAMP_##type(gemm));        \
    }

/* KleidiAI packs the weights of its dot-product kernels only with SME. A panel of 16 columns holds
 * their int32 biases, their weights as [k / 4][16][4], and their FP32 scales. */
enum { DOTPROD_NR = 16, DOTPROD_KR = 4 };

static size_t get_dotprod_panel_bytes(const struct gemm *gemm)
{
    return DOTPROD_NR * (sizeof(int32_t) + round_up(gemm->k, DOTPROD_KR) + sizeof(float));
}

[[maybe_unused]] static size_t get_dotprod_n_step(void)
{
    return DOTPROD_NR;
}

[[maybe_unused]] static size_t get_dotprod_weight_bytes(const struct gemm *gemm)
{
    return divide_up(gemm->n, DOTPROD_NR) * get_dotprod_panel_bytes(gemm);
}

[[maybe_unused]] static void pack_dotprod_weights(const struct gemm *gemm,
                                                  const struct gemm_weights *weights, void *packed)
{
    size_t panel_bytes = get_dotprod_panel_bytes(gemm);
    memset(packed, 0, get_dotprod_weight_bytes(gemm));
    for (size_t column = 0; column < gemm->n; column++) {
        int8_t *panel = (int8_t *)packed + column / DOTPROD_NR * panel_bytes;
        size_t lane = column % DOTPROD_NR;
        int8_t *values = panel + DOTPROD_NR * sizeof(int32_t) + lane * DOTPROD_KR;
        int64_t bias = ((const int32_t *)weights->bias)[column];
        for (size_t i = 0; i < gemm->k; i++) {
            int8_t weight = ((const int8_t *)weights->values)[i * gemm->n + column];
            values[i / DOTPROD_KR * DOTPROD_NR * DOTPROD_KR + i % DOTPROD_KR] = weight;
            bias -= (int64_t)gemm->input_zero * weight;
        }
        ((int32_t *)panel)[lane] = (int32_t)bias;
        float *scales = (float *)(panel + panel_bytes) - DOTPROD_NR;
        scales[lane] = weights->scales[column] * gemm->input_to_output_scale;
    }
}

#define DEFINE_DOTPROD(name, type, matmul)                                                         \
    static size_t get_m_step_##name(void)                                                          \
    {                                                                                              \
        return kai_##matmul().get_step(&(struct kai_matmul_uker_config){}).m;                      \
    }                                                                                              \
    static void multiply_##name(const struct gemm *gemm, const struct gemm_block *block)           \
    {                                                                                              \
        size_t panel_bytes = get_dotprod_panel_bytes(gemm);                                        \
        const char *weights = block->packed_weights;                                               \
        int32_t min = (int32_t)gemm->min, max = (int32_t)gemm->max;                                \
        struct kai_matmul_uker_args args = {                                                       \
            .flags = KAI_MATMUL_UKER_FLAGS_ARGS_CLAMP,                                             \
            .shape = {block->m, block->n, gemm->k},                                                \
            .operand.dst = {block->output, {gemm->n}},                                             \
            .operand.lhs = {block->lhs, {gemm->k}},                                                \
            .operand.rhs = {weights + block->first_column / DOTPROD_NR * panel_bytes,              \
                            {panel_bytes}},                                                        \
            .operand.bias.scale_bias_global = {&gemm->output_zero},                                \
            .activation.clamp = {&min, &max},                                                      \
        };                                                                                         \
        kai_##matmul().run(&(struct kai_matmul_uker_config){}, &args);                             \
    }

#define DEFINE_KERNEL(signature, name, type, features, accumulator, cost, ...)                     \
    DEFINE_##signature(name, type, __VA_ARGS__)
FOR_EACH_KERNEL(DEFINE_KERNEL)

#define COMMON_FIELDS(name, matmul)                                                                \
    .get_m_step = kai_get_m_step_##matmul, .get_n_step = kai_get_n_step_##matmul,                  \
    .get_packed_weight_bytes = get_packed_weight_bytes_##name, .pack_weights = pack_weights_##name
#define PACKER_FIELDS(name, matmul)                                                                \
    COMMON_FIELDS(name, matmul), .get_packed_lhs_bytes = get_packed_lhs_bytes_##name,              \
        .pack_lhs = pack_lhs_##name
#define FIELDS_DIRECT(name, matmul)   .lhs_format = LHS_DIRECT, COMMON_FIELDS(name, matmul)
#define FIELDS_PACKED(name, matmul)   .lhs_format = LHS_PACKED, PACKER_FIELDS(name, matmul)
#define FIELDS_INDIRECT(name, matmul) .lhs_format = LHS_INDIRECT, PACKER_FIELDS(name, matmul)
#define FIELDS_DOTPROD(name, matmul)                                                               \
    .lhs_format = LHS_DIRECT, .get_m_step = get_m_step_##name, .get_n_step = get_dotprod_n_step,   \
    .get_packed_weight_bytes = get_dotprod_weight_bytes, .pack_weights = pack_dotprod_weights

#define KERNEL_ROW(signature, name, element, features, sum, relative_cost, matmul, ...)            \
    {.info = {#name, "kai_" #matmul, features},                                                    \
     .type = SCALAR_##element,                                                                     \
     .accumulator = CB_ACCUMULATE_##sum,                                                           \
     .cost = (relative_cost),                                                                      \
     .multiply = multiply_##name,                                                                  \
     FIELDS_##signature(name, matmul)},

static const struct gemm_kernel kernels[] = {FOR_EACH_KERNEL(KERNEL_ROW)};

const struct gemm_kernel *get_gemm_kernel(size_t index)
{
    return index < COUNT_OF(kernels) ? &kernels[index] : nullptr;
}

const char *get_kleidiai_version(void)
{
    return kai_get_version();
}
