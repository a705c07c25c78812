#include "models/data/npy.h"

#include "half.h"
#include "models/size_limits.h"

#include <stdckdint.h>
#include <stdlib.h>

enum { MAX_HEADER_BYTES = 1024 };

static uint64_t load_integer(const unsigned char *bytes, size_t count, bool big_endian)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits = bits << 8 | bytes[big_endian ? i : count - 1 - i];
    return bits;
}

/* The header is a Python dictionary, and is not JSON: its shape is a tuple. */
static const char *find_value(const char *header, const char *key)
{
    const char *position = strstr(header, key);
    return position ? position + strlen(key) + strspn(position + strlen(key), "'\": ") : "";
}

static bool parse_type(const char *text, struct npy *array)
{
    if (strnlen(text, 4) < 4 || !strchr("<>|=", text[0]) || !strchr("fiu", text[1]) ||
        !strchr(text[1] == 'f' ? "248" : "1248", text[2]) || !strchr("'\"", text[3]))
        return false;
    array->big_endian = text[0] == '>';
    array->kind = text[1];
    array->item_bytes = (size_t)(text[2] - '0');
    return true;
}

static bool parse_shape(const char *text, struct npy *array)
{
    if (*text++ != '(')
        return false;
    for (; *(text += strspn(text, " ,")) != ')'; array->rank++) {
        if (*text < '0' || *text > '9' || array->rank == NPY_MAX_RANK)
            return false;
        char *end;
        array->shape[array->rank] = strtoul(text, &end, 10);
        text = end;
    }
    return true;
}

static bool parse_header(const char *header, size_t data_bytes, struct npy *array,
                         struct cb_error *error)
{
    if (!parse_type(find_value(header, "descr"), array))
        return cb_fail(error, "its elements are not plain integers or floats");
    if (!parse_shape(find_value(header, "shape"), array))
        return cb_fail(error, "its header has no shape of up to %d axes", NPY_MAX_RANK);
    bool fortran_order = find_value(header, "fortran_order")[0] == 'T';
    size_t count = 1;
    for (int i = 0; i < array->rank; i++) {
        int axis = fortran_order ? i : array->rank - 1 - i;
        array->strides[axis] = count;
        if (ckd_mul(&count, count, array->shape[axis]) || count > LIMIT_ELEMENTS)
            return cb_fail(error, "its size is past the limit of %d elements", LIMIT_ELEMENTS);
    }
    if (data_bytes / array->item_bytes < count)
        return cb_fail(error, "it is cut short: it has %zu of %zu elements",
                       data_bytes / array->item_bytes, count);
    return true;
}

bool npy_parse(const void *bytes, size_t length, struct npy *array, struct cb_error *error)
{
    static const char magic[] = "\x93NUMPY";
    enum { VERSION_OFFSET = sizeof magic - 1, LENGTH_OFFSET = VERSION_OFFSET + 2 };
    const unsigned char *file = bytes;
    *array = (struct npy){};
    if (length < LENGTH_OFFSET + 4 || memcmp(file, magic, VERSION_OFFSET) != 0)
        return cb_fail(error, "it is not a .npy file; write it with numpy.save");
    if (file[VERSION_OFFSET] < 1 || file[VERSION_OFFSET] > 3)
        return cb_fail(error, "it has .npy version %d; versions 1 to 3 can be read",
                       file[VERSION_OFFSET]);
    size_t length_bytes = file[VERSION_OFFSET] == 1 ? 2 : 4;
    size_t start = LENGTH_OFFSET + length_bytes,
           header_bytes = load_integer(file + LENGTH_OFFSET, length_bytes, false);
    if (header_bytes > length - start)
        return cb_fail(error, "it is cut short within its header");
    /* The bytes after MAX_HEADER_BYTES are padding. */
    char header[MAX_HEADER_BYTES + 1] = "";
    memcpy(header, file + start, header_bytes < MAX_HEADER_BYTES ? header_bytes : MAX_HEADER_BYTES);
    array->data = file + start + header_bytes;
    return parse_header(header, length - start - header_bytes, array, error);
}

double npy_get_value(const struct npy *array, size_t offset)
{
    union {
        uint64_t bits;
        double f64;
        float f32;
    } item = {load_integer(array->data + offset * array->item_bytes, array->item_bytes,
                           array->big_endian)};
    if (array->kind == 'u')
        return (double)item.bits;
    if (array->kind == 'i') {
        static const uint64_t signs[] = {
            [1] = 0x80, [2] = 0x8000, [4] = 0x80000000, [8] = UINT64_C(1) << 63};
        uint64_t sign = signs[array->item_bytes];
        return (double)(int64_t)((item.bits ^ sign) - sign);
    }
    if (array->item_bytes == 2)
        return half_to_float((uint16_t)item.bits);
    return array->item_bytes == 4 ? item.f32 : item.f64;
}
