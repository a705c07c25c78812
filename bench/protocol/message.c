#include "bench/protocol/message.h"

#include <string.h>

#include "bench/memory.h"

json_t *create_message(const char *key, const char *value, json_t *body)
{
    json_t *message = json_pack("{ss si}", key, value, "version", PROTOCOL_VERSION);
    if (body)
        json_object_update_new(message, body);
    return message;
}

char *format_message(json_t *message)
{
    /* The size is rounded up so that the number of digits in a time cannot change a worker's heap
     * layout, on which `convbench cycles` simulates cache misses. */
    enum { GRANULE_BYTES = 4096 };
    char *line = allocate(1, GRANULE_BYTES);
    size_t length = json_dumpb(message, line, GRANULE_BYTES, JSON_COMPACT);
    if (length + sizeof "\n" > GRANULE_BYTES) {
        line = reallocate(line, (length + 1) / GRANULE_BYTES + 1, GRANULE_BYTES);
        json_dumpb(message, line, length, JSON_COMPACT);
    }
    memcpy(line + length, "\n", sizeof "\n");
    json_decref(message);
    return line;
}

json_t *parse_message(const char *text, size_t length, struct cb_error *error)
{
    json_t *message = json_loadb(text, length, 0, nullptr);
    json_t *version = json_object_get(message, "version");
    if (json_integer_value(version) == PROTOCOL_VERSION)
        return message;
    if (json_is_integer(version))
        cb_fail(error, "the other process uses version %lld of the worker protocol, expected %d",
                (long long)json_integer_value(version), PROTOCOL_VERSION);
    else
        cb_fail(error, "the other process does not speak the worker protocol");
    json_decref(message);
    return nullptr;
}

bool reject_message(struct cb_error *error, const char *cause)
{
    return cb_fail(error, "malformed message: %s", cause);
}

bool unpack_message(json_t *message, struct cb_error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_error_t json_error;
    int status = json_vunpack_ex(message, &json_error, 0, format, args);
    va_end(args);
    return status == 0 || reject_message(error, json_error.text);
}

json_t *encode_probe(const struct input_probe *probe)
{
    if (!probe->word_count)
        return nullptr;
    return json_pack("{sI sI sI}", "input_word", (json_int_t)probe->input_word, "word_count",
                     (json_int_t)probe->word_count, "output_word",
                     probe->has_output_word ? (json_int_t)probe->output_word : -1);
}

bool decode_probe(json_t *message, struct input_probe *probe, struct cb_error *error)
{
    json_int_t input_word = 0, word_count = 0, output_word = -1;
    if (!unpack_message(message, error, "{s?{sI sI sI}}", "probe", "input_word", &input_word,
                        "word_count", &word_count, "output_word", &output_word))
        return false;
    *probe = (struct input_probe){(size_t)input_word, (size_t)word_count, output_word >= 0,
                                  (size_t)output_word};
    return (input_word >= 0 && word_count >= 0) ||
           reject_message(error, "input_word or word_count is negative");
}

json_t *encode_hashes(const struct output_hashes *hashes)
{
    return json_pack("{sI so*}", "hash", (json_int_t)hashes->primary, "alternate_hash",
                     hashes->has_alternate ? json_integer((json_int_t)hashes->alternate) : nullptr);
}

bool decode_hashes(json_t *message, struct output_hashes *hashes, struct cb_error *error)
{
    json_int_t primary = 0, alternate = 0;
    bool ok =
        unpack_message(message, error, "{sI s?I}", "hash", &primary, "alternate_hash", &alternate);
    *hashes = (struct output_hashes){(uint64_t)primary, json_object_get(message, "alternate_hash"),
                                     (uint64_t)alternate};
    return ok;
}
