#include "bench/backends/onnxruntime/protobuf.h"

#include <stdlib.h>
#include <string.h>

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

/* A nested message's length is a varint padded to this size, so that it can be set afterwards. */
enum { LENGTH_BYTES = 5 };

static void append_bytes(struct protobuf_writer *writer, const void *data, size_t length)
{
    writer->has_failed |= length > INT32_MAX - writer->length;
    if (writer->has_failed || length == 0)
        return;
    if (writer->length + length > writer->capacity) {
        size_t capacity = 2 * (writer->length + length);
        uint8_t *resized = realloc(writer->data, capacity);
        if (!resized) {
            writer->has_failed = true;
            return;
        }
        writer->data = resized;
        writer->capacity = capacity;
    }
    memcpy(writer->data + writer->length, data, length);
    writer->length += length;
}

static void append_varint(struct protobuf_writer *writer, uint64_t value)
{
    uint8_t bytes[10];
    size_t length = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (uint8_t)(value | 0x80);
    bytes[length++] = (uint8_t)value;
    append_bytes(writer, bytes, length);
}

static void append_tag(struct protobuf_writer *writer, int field, enum wire_type type)
{
    append_varint(writer, (uint64_t)field << 3 | type);
}

void protobuf_write_integer(struct protobuf_writer *writer, int field, int64_t value)
{
    append_tag(writer, field, WIRE_VARINT);
    append_varint(writer, (uint64_t)value);
}

void protobuf_write_float(struct protobuf_writer *writer, int field, float value)
{
    append_tag(writer, field, WIRE_FIXED32);
    append_bytes(writer, &value, sizeof value);
}

void protobuf_write_bytes(struct protobuf_writer *writer, int field, const void *data,
                          size_t length)
{
    append_tag(writer, field, WIRE_BYTES);
    append_varint(writer, length);
    append_bytes(writer, data, length);
}

void protobuf_write_string(struct protobuf_writer *writer, int field, const char *text)
{
    protobuf_write_bytes(writer, field, text, strlen(text));
}

size_t protobuf_begin_message(struct protobuf_writer *writer, int field)
{
    append_tag(writer, field, WIRE_BYTES);
    append_bytes(writer, (uint8_t[LENGTH_BYTES]){}, LENGTH_BYTES);
    return writer->length;
}

void protobuf_end_message(struct protobuf_writer *writer, size_t start)
{
    size_t length = writer->length - start;
    for (size_t i = LENGTH_BYTES; !writer->has_failed && i > 0; i--, length >>= 7)
        writer->data[start - i] = (uint8_t)(i > 1 ? length | 0x80 : length);
}

static uint64_t read_varint(struct protobuf_span *span)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && span->start < span->end; shift += 7) {
        uint8_t byte = *span->start++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

bool protobuf_find_field(struct protobuf_span *message, int field, struct protobuf_span *contents)
{
    while (message->start < message->end) {
        uint64_t tag = read_varint(message), type = tag & 7;
        uint64_t length = type == WIRE_FIXED64   ? 8
                          : type == WIRE_FIXED32 ? 4
                                                 : read_varint(message);
        if (type == WIRE_VARINT)
            continue;
        if (length > (uint64_t)(message->end - message->start))
            break;
        *contents = (struct protobuf_span){message->start, message->start + length};
        message->start = contents->end;
        if (type == WIRE_BYTES && tag >> 3 == (uint64_t)field)
            return true;
    }
    return false;
}
