/* The parts that requests and replies share. Private to this directory. */
#ifndef BENCH_PROTOCOL_MESSAGE_H
#define BENCH_PROTOCOL_MESSAGE_H

#include "bench/protocol/protocol.h"

/* Returns a new message with `key` set to `value`, and the keys of `body`. Frees `body`, which may
 * be nullptr. */
json_t *create_message(const char *key, const char *value, json_t *body);

/* json_unpack, with a message on failure. */
bool unpack_message(json_t *message, struct cb_error *error, const char *format, ...);
bool reject_message(struct cb_error *error, const char *cause);

/* Returns nullptr if there is no probe. */
json_t *encode_probe(const struct input_probe *probe);
bool decode_probe(json_t *message, struct input_probe *probe, struct cb_error *error);

json_t *encode_hashes(const struct output_hashes *hashes);
bool decode_hashes(json_t *message, struct output_hashes *hashes, struct cb_error *error);

#endif
