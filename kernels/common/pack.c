#include "kernels/common/pack.h"

#include <assert.h>
#include <string.h>

#include "include/half.h"
#include "kernels/common/macros.h"

INLINE void copy_elements(char *dst, size_t dst_stride, const char *src, size_t src_stride,
                          size_t count, size_t element_bytes)
{
    for (size_t i = 0; i < count; i++)
        memcpy(dst + i * dst_stride * element_bytes, src + i * src_stride * element_bytes,
               element_bytes);
}

/* Strides are in elements. The only supported conversion is FP16 to FP32. */
static void convert_elements(void *dst, enum scalar_type dst_type, size_t dst_stride,
                             const void *src, enum scalar_type src_type, size_t src_stride,
                             size_t count)
{
    if (dst_type != src_type) {
        assert(src_type == SCALAR_F16 && dst_type == SCALAR_F32);
        for (size_t i = 0; i < count; i++)
            ((float *)dst)[i * dst_stride] = half_to_float(((const uint16_t *)src)[i * src_stride]);
    } else if (get_scalar_bytes(src_type) == 4) {
        copy_elements(dst, dst_stride, src, src_stride, count, 4);
    } else if (get_scalar_bytes(src_type) == 2) {
        copy_elements(dst, dst_stride, src, src_stride, count, 2);
    } else {
        copy_elements(dst, dst_stride, src, src_stride, count, 1);
    }
}

size_t pack_panel(const struct panel_layout *layout, const struct filter *filter, size_t first,
                  void *panel)
{
    size_t nr = layout->nr, kr = layout->kr;
    size_t bias_bytes = get_scalar_bytes(layout->bias_type);
    size_t weight_bytes = get_scalar_bytes(layout->weight_type);
    size_t panel_bytes = nr * (bias_bytes + round_up(filter->k, kr) * weight_bytes);
    if (!panel)
        return panel_bytes;

    if (layout->overlap_remainder && first + nr > filter->n && filter->n >= nr)
        first = filter->n - nr;
    size_t n = MIN(nr, filter->n - first);
    if (layout->remainder_step)
        nr = MIN(nr, round_up(n, layout->remainder_step));

    const char *bias = (const char *)filter->bias + first * get_scalar_bytes(filter->bias_type);
    convert_elements(panel, layout->bias_type, 1, bias, filter->bias_type, 1, n);

    size_t src_bytes = get_scalar_bytes(filter->weight_type);
    const char *src = (const char *)filter->weights + first * filter->k * src_bytes;
    char *dst = (char *)panel + nr * bias_bytes;
    for (size_t i = 0; i < filter->k; i++)
        convert_elements(dst + (i / kr * kr * nr + i % kr) * weight_bytes, layout->weight_type, kr,
                         src + i * src_bytes, filter->weight_type, filter->k, n);
    return panel_bytes;
}
