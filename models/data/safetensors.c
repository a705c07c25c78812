#include "models/data/safetensors.h"

#include "models/names.h"
#include "models/size_limits.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors files are little-endian");

static const char *const type_names[] = {
    [SCALAR_F16] = "F16", [SCALAR_F32] = "F32", [SCALAR_U8] = "U8",
    [SCALAR_S8] = "I8",   [SCALAR_S32] = "I32", nullptr,
};

static bool read_offsets(const json_t *entry, size_t *begin, size_t *end, struct cb_error *error)
{
    json_int_t first = 0, last = 0;
    bool ok = json_unpack((json_t *)entry, "{s[II!]}", "data_offsets", &first, &last) == 0 &&
              first >= 0 && first <= last;
    *begin = (size_t)first;
    *end = (size_t)last;
    return ok || cb_fail(error, "data_offsets: must be two byte offsets, in ascending order");
}

static bool check_offsets(const struct safetensors *file, struct cb_error *error)
{
    const char *name, *last_name = nullptr, *cut_name = nullptr;
    size_t last_end = 0, cut_end = SIZE_MAX, total_bytes = 0;
    json_t *entry;
    json_object_foreach (file->header, name, entry) {
        size_t begin, end;
        if (strcmp(name, "__metadata__") == 0)
            continue;
        if (!read_offsets(entry, &begin, &end, error))
            return error_add_context(error, "tensor", name);
        if (end > file->data_bytes && end < cut_end) {
            cut_name = name;
            cut_end = end;
        }
        if (end >= last_end) {
            last_name = name;
            last_end = end;
        }
        total_bytes += end - begin;
    }
    if (cut_name) {
        cb_fail(error, "the file is cut short: the tensor ends at byte %zu of %zu bytes of data",
                cut_end, file->data_bytes);
        return error_add_context(error, "tensor", cut_name);
    }
    if (!last_name)
        return cb_fail(error, "it has no tensors");
    if (last_end < file->data_bytes) {
        cb_fail(error, "the file is too long: %zu bytes follow this tensor, which is the last",
                file->data_bytes - last_end);
        return error_add_context(error, "tensor", last_name);
    }
    return total_bytes == file->data_bytes ||
           cb_fail(error, "its tensors overlap or leave gaps: they have %zu of %zu bytes of data",
                   total_bytes, file->data_bytes);
}

bool safetensors_parse(const void *bytes, size_t length, struct safetensors *file,
                       struct cb_error *error)
{
    static const char lfs_magic[] = "version https://git-lfs";
    uint64_t header_bytes;
    *file = (struct safetensors){};
    if (length >= strlen(lfs_magic) && memcmp(bytes, lfs_magic, strlen(lfs_magic)) == 0)
        return cb_fail(error, "it is a Git LFS pointer; `git lfs pull` fetches the weights");
    if (length <= sizeof header_bytes)
        return cb_fail(error, "it is cut short within its header");
    memcpy(&header_bytes, bytes, sizeof header_bytes);
    const char *header = (const char *)bytes + sizeof header_bytes;
    length -= sizeof header_bytes;
    if (header[0] != '{')
        return cb_fail(error, "it is not a safetensors file");
    if (header_bytes > LIMIT_FILE_BYTES)
        return cb_fail(error, "its header of %" PRIu64 " bytes is past the limit of %d MiB",
                       header_bytes, LIMIT_FILE_BYTES >> 20);
    if (header_bytes > length)
        return cb_fail(error, "it is cut short within its header");
    json_error_t cause;
    *file =
        (struct safetensors){json_loadb(header, header_bytes, JSON_REJECT_DUPLICATES, &cause),
                             (const unsigned char *)header + header_bytes, length - header_bytes};
    if (!file->header)
        return cb_fail(error, "its header is not valid JSON (byte %d: %s)", cause.position,
                       cause.text);
    if (check_offsets(file, error))
        return true;
    safetensors_free(file);
    return false;
}

void safetensors_free(struct safetensors *file)
{
    json_decref(file->header);
    *file = (struct safetensors){};
}

/* Sets `*bytes` to the size that the shape and the type imply. */
static bool read_shape(const json_t *shape, struct stored_tensor *tensor, size_t *bytes)
{
    if (!json_is_array(shape) || json_array_size(shape) > SAFETENSORS_MAX_RANK)
        return false;
    *bytes = get_scalar_bytes(tensor->type);
    for (; (size_t)tensor->rank < json_array_size(shape); tensor->rank++) {
        const json_t *size = json_array_get(shape, (size_t)tensor->rank);
        if (!json_is_integer(size) || json_integer_value(size) < 0 ||
            ckd_mul(bytes, *bytes, json_integer_value(size)))
            return false;
        tensor->shape[tensor->rank] = (size_t)json_integer_value(size);
    }
    return true;
}

bool safetensors_find(const struct safetensors *file, const char *name,
                      struct stored_tensor *tensor, struct cb_error *error)
{
    const json_t *entry = json_object_get(file->header, name);
    size_t begin, end, bytes;
    if (!entry || strcmp(name, "__metadata__") == 0)
        return cb_fail(error, "is missing");
    const char *type_name = json_string_value(json_object_get(entry, "dtype"));
    int type = name_find_exact(type_names, type_name ? type_name : "", "dtype", error);
    if (type < 0 || !read_offsets(entry, &begin, &end, error))
        return false;
    *tensor = (struct stored_tensor){.type = (enum scalar_type)type, .data = file->data + begin};
    if (!read_shape(json_object_get(entry, "shape"), tensor, &bytes))
        return cb_fail(error, "shape: must be at most %d sizes, whose product is below 2^64",
                       SAFETENSORS_MAX_RANK);
    return bytes == end - begin ||
           cb_fail(error, "its shape and dtype need %zu bytes, but it has %zu", bytes, end - begin);
}
