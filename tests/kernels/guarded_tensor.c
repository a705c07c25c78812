#include "tests/kernels/guarded_tensor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "include/half.h"

static bool guard_before;

void set_guard_before(bool before)
{
    guard_before = before;
}

size_t draw_index(size_t count)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)((state >> 32) * count >> 32);
}

static struct guarded_tensor map_tensor(enum cb_dtype dtype, size_t count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = count * dtype_bytes(dtype);
    size_t accessible_bytes = round_up(MAX(bytes, 1), page);
    char *mapping =
        mmap(nullptr, accessible_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping + page, accessible_bytes, PROT_READ | PROT_WRITE))
        abort();
    return (struct guarded_tensor){mapping + page + (guard_before ? 0 : accessible_bytes - bytes),
                                   count, dtype, mapping, accessible_bytes + 2 * page};
}

void set_element(const struct guarded_tensor *tensor, size_t index, float value)
{
    if (tensor->dtype == CB_F16)
        ((uint16_t *)tensor->data)[index] = half_from_float(value);
    else if (dtype_is_quantised(tensor->dtype))
        ((uint8_t *)tensor->data)[index] = (uint8_t)(int)value;
    else
        ((float *)tensor->data)[index] = value;
}

double get_element(const struct guarded_tensor *tensor, size_t index)
{
    if (tensor->dtype == CB_F16)
        return half_to_float(((const uint16_t *)tensor->data)[index]);
    if (dtype_is_quantised(tensor->dtype))
        return dtype_is_signed(tensor->dtype) ? ((const int8_t *)tensor->data)[index]
                                              : ((const uint8_t *)tensor->data)[index];
    return ((const float *)tensor->data)[index];
}

struct guarded_tensor create_constant_tensor(enum cb_dtype dtype, size_t count, double value)
{
    struct guarded_tensor tensor = map_tensor(dtype, count);
    for (size_t i = 0; i < count; i++)
        set_element(&tensor, i, (float)value);
    return tensor;
}

struct guarded_tensor create_random_tensor(enum cb_dtype dtype, size_t count, int limit)
{
    struct guarded_tensor tensor = map_tensor(dtype, count);
    for (size_t i = 0; i < count; i++) {
        int value = (int)draw_index(2 * (size_t)limit) - limit;
        set_element(&tensor, i, (float)(value < 0 ? value : value + 1));
    }
    return tensor;
}

struct guarded_tensor create_aligned_buffer(size_t bytes, int fill)
{
    struct guarded_tensor buffer = map_tensor(CB_U8, round_up(bytes, 64));
    memset(buffer.data, fill, buffer.count);
    return buffer;
}

void free_tensor(struct guarded_tensor *tensor)
{
    munmap(tensor->mapping, tensor->mapping_bytes);
}
