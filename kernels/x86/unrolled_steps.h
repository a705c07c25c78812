/* Four k steps of an AVX2 GEMM tile. A step has only 12 multiply-adds, so the instructions of a
 * loop around each would limit a core that shares its front end with a sibling thread. A tile uses
 * all 16 registers, and GCC spills accumulators if it unrolls the loop itself. */
#ifndef KERNELS_X86_UNROLLED_STEPS_H
#define KERNELS_X86_UNROLLED_STEPS_H

#include "kernels/x86/vector.h"

enum { K_UNROLL = 4 };

INLINE bool has_unrolled_steps(int rows, int vectors)
{
    return LANES == 8 && ((vectors == 2 && rows >= 5) || (vectors == 3 && rows >= 3));
}

#define ASM_LOAD_WEIGHTS(vectors, index, dst)                                                      \
    "vmovups (\\step * " #vectors " + " #index ") * 32(%[weights]), %%ymm" #dst "\n"
#define ASM_FMA(weight, acc) "vfmadd231ps %%ymm" #weight ", %%ymm15, %" #acc "\n"
#define ASM_ROW_2(address, a, b)                                                                   \
    "vbroadcastss \\step * 4(" address "), %%ymm15\n" ASM_FMA(12, a) ASM_FMA(13, b)
#define ASM_ROW_3(address, a, b, c) ASM_ROW_2(address, a, b) ASM_FMA(14, c)

/* clang-format off */
#define ASM_TILE_5X2                                                                               \
    ASM_LOAD_WEIGHTS(2, 0, 12) ASM_LOAD_WEIGHTS(2, 1, 13)                                          \
    ASM_ROW_2("%[row_0]", 0, 1)                                                                    \
    ASM_ROW_2("%[row_0], %[stride]", 2, 3)                                                         \
    ASM_ROW_2("%[row_0], %[stride], 2", 4, 5)                                                      \
    ASM_ROW_2("%[row_3]", 6, 7)                                                                    \
    ASM_ROW_2("%[row_3], %[stride]", 8, 9)
#define ASM_TILE_3X3                                                                               \
    ASM_LOAD_WEIGHTS(3, 0, 12) ASM_LOAD_WEIGHTS(3, 1, 13) ASM_LOAD_WEIGHTS(3, 2, 14)               \
    ASM_ROW_3("%[row_0]", 0, 1, 2)                                                                 \
    ASM_ROW_3("%[row_0], %[stride]", 3, 4, 5)                                                      \
    ASM_ROW_3("%[row_0], %[stride], 2", 6, 7, 8)

/* The accumulators are operands 0 to 8, and then the variable arguments. */
#define RUN_STEPS(tile, ...)                                                                       \
    __asm__ volatile(".irp step, 0, 1, 2, 3\n" tile ".endr"                                        \
        : "+x"(acc[0]), "+x"(acc[1]), "+x"(acc[2]), "+x"(acc[3]), "+x"(acc[4]), "+x"(acc[5]),      \
          "+x"(acc[6]), "+x"(acc[7]), "+x"(acc[8]) __VA_OPT__(,) __VA_ARGS__                       \
        : [row_0] "r"(input), [row_3] "r"((uintptr_t)input + 3 * stride_bytes),                    \
          [stride] "r"(stride_bytes), [weights] "r"(weights)                                       \
        : "xmm12", "xmm13", "xmm14", "xmm15", "memory")
/* clang-format on */

/* Adds the products of K_UNROLL steps to acc[rows][vectors]. Requires has_unrolled_steps. */
INLINE void accumulate_unrolled_steps([[maybe_unused]] const float *input,
                                      [[maybe_unused]] size_t stride_bytes,
                                      [[maybe_unused]] const float *weights,
                                      [[maybe_unused]] vec *acc, [[maybe_unused]] int rows)
{
#if LANES == 8
    /* NOLINTBEGIN(bugprone-branch-clone): the assembly text differs. */
    if (rows == 6)
        RUN_STEPS(ASM_TILE_5X2 ASM_ROW_2("%[row_3], %[stride], 2", 10, 11), "+x"(acc[9]),
                  "+x"(acc[10]), "+x"(acc[11]));
    else if (rows == 5)
        RUN_STEPS(ASM_TILE_5X2, "+x"(acc[9]));
    else if (rows == 4)
        RUN_STEPS(ASM_TILE_3X3 ASM_ROW_3("%[row_3]", 9, 10, 11), "+x"(acc[9]), "+x"(acc[10]),
                  "+x"(acc[11]));
    else
        RUN_STEPS(ASM_TILE_3X3);
    /* NOLINTEND(bugprone-branch-clone) */
#endif
}

#endif
