/* An FP16 GEMM on SME's widening FMOPA, for any streaming vector length, without SME2.
 *
 * For each block of 2 * S rows, it transposes the input through ZA and multiplies it by every panel.
 * The accumulators of row tile r and weight vector v are in ZA tile 2 * r + v. A block of at most S
 * rows, or a panel of one vector, omits the other tiles. kernels/arm/sme.h has the layouts. */
#include "kernels/arm/sme.h"

    .arch armv9-a+sme

rows_left       .req x1
n               .req x2
k               .req x3
input           .req x4
input_stride    .req x5
weights         .req x6
panel_bytes     .req x7
output          .req x8
residual_offset .req x9  /* from the output */
output_stride   .req x10
packed_input    .req x11
/* w12 is the index of a ZA slice, and w13 its limit. */
lanes           .req x14 /* S */
column          .req x15
src             .req x16
dst             .req x17
panel           .req x19
count           .req x20
first_rows      .req x21 /* of the two row tiles of a block */
second_rows     .req x22
flags           .req x23
pair_count      .req x24
panel_src       .req x25

/* p0 is all true. p1 selects the valid FP16 columns, and p2 those of a one-vector panel.
 * z24 and z25 are the clamp in FP16; z26 to z30 are the five floats of the call; z31 is 1. */

/* Expands `body offset, arguments` for `slice_count` slices that are `step` apart, with the slice at
 * w12 + offset. */
.macro for_each_slice slice_count, step, body, arguments:vararg
    mov     w12, #0
    ands    x13, \slice_count, #~3
    b.eq    .Lremainder\@
    lsl     w13, w13, #(\step - 1)
.Lfour_slices\@:
    \body   0, \arguments
    \body   (\step), \arguments
    \body   (2*\step), \arguments
    \body   (3*\step), \arguments
    add     w12, w12, #(4 * \step)
    cmp     w12, w13
    b.lo    .Lfour_slices\@
.Lremainder\@:
    ands    x13, \slice_count, #3
    b.eq    .Lend\@
.Lone_slice\@:
    \body   0, \arguments
    add     w12, w12, #\step
    subs    x13, x13, #1
    b.ne    .Lone_slice\@
.Lend\@:
.endm

/* Slice 2 * i of the 16-bit tile t is slice i of the 32-bit tile t. */
.macro load_input_row offset, tile
    ld1h    {za\tile\()h.h[w12, \offset]}, p1/z, [src, column, lsl #1]
    add     src, src, input_stride
.endm

.macro store_input_pair offset, predicate
    st1w    {za0v.s[w12, \offset]}, \predicate, [dst]
    st1w    {za1v.s[w12, \offset]}, \predicate, [dst, lanes, lsl #2]
    addvl   dst, dst, #2
.endm

/* Rows past the block's keep stale values, whose products are never stored. */
.macro pack_input_block
    mov     column, #0
    mov     dst, packed_input
.Lpack_columns\@:
    whilelt p1.h, column, k
    mov     src, input
    for_each_slice first_rows, 2, load_input_row, 0
    for_each_slice second_rows, 2, load_input_row, 1
    cntp    count, p0, p1.s
    for_each_slice count, 1, store_input_pair, p0
    inch    column
    cmp     column, k
    b.lo    .Lpack_columns\@
.endm

.macro load_step index, row_tiles, vectors, a0, a1, b0, b1
    ld1h    {\a0\().h}, p0/z, [src, #(2 * \index), mul vl]
    ld1h    {\b0\().h}, p0/z, [panel_src, #(\vectors * \index), mul vl]
    .if \vectors == 2
    ld1h    {\b1\().h}, p0/z, [panel_src, #(2 * \index + 1), mul vl]
    .endif
    .if \row_tiles == 2
    ld1h    {\a1\().h}, p0/z, [src, #(2 * \index + 1), mul vl]
    .endif
.endm

.macro multiply_step row_tiles, vectors, a0, a1, b0, b1
    fmopa   za0.s, p0/m, p0/m, \a0\().h, \b0\().h
    .if \vectors == 2
    fmopa   za1.s, p0/m, p0/m, \a0\().h, \b1\().h
    .endif
    .if \row_tiles == 2
    fmopa   za2.s, p0/m, p0/m, \a1\().h, \b0\().h
    .if \vectors == 2
    fmopa   za3.s, p0/m, p0/m, \a1\().h, \b1\().h
    .endif
    .endif
.endm

/* Adds `bias` to every row, as its outer product with ones: ADDHA is for integers only. */
.macro add_bias row_tiles, bias, first_tile, second_tile
    fmopa   \first_tile\().s, p0/m, p0/m, z31.s, \bias\().s
    .if \row_tiles == 2
    fmopa   \second_tile\().s, p0/m, p0/m, z31.s, \bias\().s
    .endif
.endm

.macro multiply_panel row_tiles, vectors
    zero    {za}
    ld1w    {z0.s}, p0/z, [panel]
    add_bias \row_tiles, z0, za0, za2
    .if \vectors == 2
    ld1w    {z1.s}, p0/z, [panel, #1, mul vl]
    add_bias \row_tiles, z1, za1, za3
    .endif
    mov     src, packed_input
    addvl   panel_src, panel, #\vectors
    ands    count, pair_count, #~3
    b.eq    .Lpair_remainder\@
.Lfour_pairs\@:
    load_step 0, \row_tiles, \vectors, z0, z1, z2, z3
    load_step 1, \row_tiles, \vectors, z4, z5, z6, z7
    load_step 2, \row_tiles, \vectors, z8, z9, z10, z11
    load_step 3, \row_tiles, \vectors, z12, z13, z14, z15
    multiply_step \row_tiles, \vectors, z0, z1, z2, z3
    multiply_step \row_tiles, \vectors, z4, z5, z6, z7
    multiply_step \row_tiles, \vectors, z8, z9, z10, z11
    multiply_step \row_tiles, \vectors, z12, z13, z14, z15
    addvl   src, src, #8
    addvl   panel_src, panel_src, #(4 * \vectors)
    subs    count, count, #4
    b.ne    .Lfour_pairs\@
.Lpair_remainder\@:
    ands    count, pair_count, #3
    b.eq    .Lmultiplied\@
.Lone_pair\@:
    load_step 0, \row_tiles, \vectors, z0, z1, z2, z3
    multiply_step \row_tiles, \vectors, z0, z1, z2, z3
    addvl   src, src, #2
    addvl   panel_src, panel_src, #\vectors
    subs    count, count, #1
    b.ne    .Lone_pair\@
.Lmultiplied\@:
.endm

.macro clamp value, min, max
    fmax    \value, p0/m, \value, \min
    fmin    \value, p0/m, \value, \max
.endm

/* Applies the clamp, and hard-swish if its flag is set, to an FP32 vector. */
.macro apply_activation value
    clamp   \value, z26.s, z27.s
    tbz     flags, #SME_HARDSWISH_BIT, .Lactivated\@
    fmul    z2.s, \value, z30.s
    fadd    z2.s, p0/m, z2.s, #0.5
    clamp   z2.s, #0.0, #1.0
    fmul    \value, \value, z2.s
.Lactivated\@:
.endm

/* Adds the FP16 values of z3 that `widen` selects. */
.macro add_residual value, widen
    \widen  z2.s, p0/m, z3.h
    fadd    \value, \value, z2.s
    clamp   \value, z28.s, z29.s
.endm

/* Without flags, the clamp follows the rounding, which gives the same result. */
.macro store_output_row offset, vectors, has_flags, even_tile, odd_tile
    mova    z0.s, p0/m, \even_tile\()h.s[w12, \offset]
    .if \vectors == 2
    mova    z1.s, p0/m, \odd_tile\()h.s[w12, \offset]
    .endif
    .if \has_flags
    apply_activation z0.s
    .if \vectors == 2
    apply_activation z1.s
    .endif
    tbz     flags, #SME_RESIDUAL_BIT, .Lnarrow\@
    add     src, dst, residual_offset
    .if \vectors == 2
    ld1h    {z3.h}, p1/z, [src]
    add_residual z1.s, fcvtlt
    .else
    ld1h    {z3.s}, p2/z, [src]
    .endif
    add_residual z0.s, fcvt
.Lnarrow\@:
    .endif
    fcvt    z0.h, p0/m, z0.s
    .if \vectors == 2
    fcvtnt  z0.h, p0/m, z1.s
    .endif
    .if \has_flags == 0
    clamp   z0.h, z24.h, z25.h
    .endif
    .if \vectors == 2
    st1h    {z0.h}, p1, [dst]
    .else
    st1h    {z0.s}, p2, [dst]
    .endif
    add     dst, dst, output_stride
.endm

.macro store_output_block vectors, has_flags
    for_each_slice first_rows, 1, store_output_row, \vectors, \has_flags, za0, za1
    for_each_slice second_rows, 1, store_output_row, \vectors, \has_flags, za2, za3
    b       .Lnext_panel
.endm

.macro compute_panel vectors
    cbz     second_rows, .Lone_row_tile\@
    multiply_panel 2, \vectors
    b       .Lstore\@
.Lone_row_tile\@:
    multiply_panel 1, \vectors
.Lstore\@:
    add     dst, output, column, lsl #1
    cbnz    flags, .Lstore_with_flags\@
    store_output_block \vectors, 0
.Lstore_with_flags\@:
    store_output_block \vectors, 1
.endm

.macro begin_function name
    .text
    .global \name
    .type   \name, %function
    .balign 64
\name:
    .cfi_startproc
.endm

.macro end_function name
    ret
    .cfi_endproc
    .size   \name, . - \name
.endm

/* `operation` is stp or ldp. Changing the streaming mode clears every vector register. */
.macro transfer_callee_saved operation
    \operation x19, x20, [sp]
    \operation x21, x22, [sp, #16]
    \operation x23, x24, [sp, #32]
    \operation x25, x26, [sp, #48]
    \operation d8, d9, [sp, #64]
    \operation d10, d11, [sp, #80]
    \operation d12, d13, [sp, #96]
    \operation d14, d15, [sp, #112]
.endm

begin_function sme_run_gemm
    sub     sp, sp, #128
    .cfi_adjust_cfa_offset 128
    transfer_callee_saved stp
    ldp     rows_left, n, [x0], #16
    ldp     k, input, [x0], #16
    ldp     input_stride, weights, [x0], #16
    ldp     panel_bytes, output, [x0], #16
    ldp     residual_offset, output_stride, [x0], #16
    ldp     packed_input, flags, [x0], #16
    sub     residual_offset, residual_offset, output
    add     pair_count, k, #1
    lsr     pair_count, pair_count, #1

    smstart
    ptrue   p0.b
    cntw    lanes
    ld1rw   {z26.s}, p0/z, [x0]
    ld1rw   {z27.s}, p0/z, [x0, #4]
    ld1rw   {z28.s}, p0/z, [x0, #8]
    ld1rw   {z29.s}, p0/z, [x0, #12]
    ld1rw   {z30.s}, p0/z, [x0, #16]
    fmov    z31.s, #1.0
    fcvt    z24.h, p0/m, z26.s
    fcvtnt  z24.h, p0/m, z26.s
    fcvt    z25.h, p0/m, z27.s
    fcvtnt  z25.h, p0/m, z27.s

.Lblock:
    cmp     rows_left, lanes
    csel    first_rows, rows_left, lanes, lo
    sub     rows_left, rows_left, first_rows
    cmp     rows_left, lanes
    csel    second_rows, rows_left, lanes, lo
    sub     rows_left, rows_left, second_rows
    pack_input_block
    mov     input, src
    mov     column, #0
    mov     panel, weights
.Lpanel:
    sub     count, n, column
    cmp     count, lanes
    b.ls    .Lone_vector
    whilelt p1.h, column, n
    compute_panel 2
.Lone_vector:
    whilelt p2.s, column, n
    compute_panel 1
.Lnext_panel:
    add     panel, panel, panel_bytes
    inch    column
    cmp     column, n
    b.lo    .Lpanel
    add     count, first_rows, second_rows
    madd    output, count, output_stride, output
    cbnz    rows_left, .Lblock

    smstop
    transfer_callee_saved ldp
    add     sp, sp, #128
    .cfi_adjust_cfa_offset -128
end_function sme_run_gemm

begin_function sme_get_vector_bytes
    rdsvl   x0, #1
end_function sme_get_vector_bytes

    /* The code occupies whole pages, as include/whole_pages.h arranges for C files. */
    .balign 4096
    .section .note.GNU-stack, "", %progbits
