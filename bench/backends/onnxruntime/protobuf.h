/* The part of the Protocol Buffers wire format that ONNX files use. */
#ifndef BENCH_BACKENDS_ONNXRUNTIME_PROTOBUF_H
#define BENCH_BACKENDS_ONNXRUNTIME_PROTOBUF_H

#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. The owner frees `data`. */
struct protobuf_writer {
    uint8_t *data;
    size_t length, capacity;
    bool has_failed; /* out of memory, or over the format's 2 GiB; later writes are ignored */
};

void protobuf_write_integer(struct protobuf_writer *writer, int field, int64_t value);
void protobuf_write_float(struct protobuf_writer *writer, int field, float value);
void protobuf_write_bytes(struct protobuf_writer *writer, int field, const void *data,
                          size_t length);
void protobuf_write_string(struct protobuf_writer *writer, int field, const char *text);

/* Returns the offset of the nested message's first field. */
size_t protobuf_begin_message(struct protobuf_writer *writer, int field);
/* Sets the length of the message at offset `start`. A later call extends the message. */
void protobuf_end_message(struct protobuf_writer *writer, size_t start);

struct protobuf_span {
    const uint8_t *start, *end;
};

/* Advances `message` past its next length-delimited field with the number `field`, and stores that
 * field's bytes in `contents`. Returns false if there is none. */
bool protobuf_find_field(struct protobuf_span *message, int field, struct protobuf_span *contents);

#endif
