#include "bench/memory.h"
#include "bench/protocol/message.h"
#include "models/names.h"

static json_t *encode_open(const struct reply *reply)
{
    json_t *body = encode_choice(&reply->choice);
    json_object_set_new(body, "setup_ns", json_real(reply->setup_ns));
    return body;
}

static bool decode_open(json_t *message, struct reply *reply, struct cb_error *error)
{
    return unpack_message(message, error, "{sF}", "setup_ns", &reply->setup_ns) &&
           (decode_choice(message, &reply->choice) ||
            reject_message(error, "kernel, isa, accumulator or algorithm is invalid"));
}

static json_t *encode_verify(const struct reply *reply)
{
    const struct accuracy *accuracy = &reply->accuracy;
    json_t *body = json_pack("{sf sf sf so* sO*}", "max_abs", accuracy->max_abs, "relative_l2",
                             accuracy->relative_l2, "bound_share", accuracy->bound_share, "probe",
                             encode_probe(&reply->probe), "details", reply->details);
    json_object_update_new(body, encode_hashes(&reply->hashes));
    return body;
}

static bool decode_verify(json_t *message, struct reply *reply, struct cb_error *error)
{
    struct accuracy *accuracy = &reply->accuracy;
    reply->details = json_object_get(message, "details");
    return decode_hashes(message, &reply->hashes, error) &&
           decode_probe(message, &reply->probe, error) &&
           unpack_message(message, error, "{sF sF sF}", "max_abs", &accuracy->max_abs,
                          "relative_l2", &accuracy->relative_l2, "bound_share",
                          &accuracy->bound_share);
}

static json_t *encode_time(const struct reply *reply)
{
    const struct timing *timing = &reply->timing;
    return json_pack("{sf sf si si sb sb sb}", "real_ns", timing->real_ns, "cpu_ns", timing->cpu_ns,
                     "first_cpu", timing->first_cpu, "last_cpu", timing->last_cpu, "pool_migrated",
                     timing->pool_migrated, "never_blocked", timing->never_blocked, "buffered",
                     timing->is_buffered);
}

static bool decode_time(json_t *message, struct reply *reply, struct cb_error *error)
{
    struct timing *timing = &reply->timing;
    timing->pool_migrated = json_is_true(json_object_get(message, "pool_migrated"));
    timing->never_blocked = json_is_true(json_object_get(message, "never_blocked"));
    timing->is_buffered = json_is_true(json_object_get(message, "buffered"));
    return unpack_message(message, error, "{sF sF si si}", "real_ns", &timing->real_ns, "cpu_ns",
                          &timing->cpu_ns, "first_cpu", &timing->first_cpu, "last_cpu",
                          &timing->last_cpu) &&
           ((timing->real_ns > 0 && timing->cpu_ns > 0) ||
            reject_message(error, "real_ns or cpu_ns is not positive"));
}

static json_t *encode_details(const struct reply *reply)
{
    return json_pack("{sO*}", "details", reply->details);
}

static bool decode_details(json_t *message, struct reply *reply, struct cb_error *error)
{
    return unpack_message(message, error, "{so}", "details", &reply->details);
}

static const struct {
    json_t *(*encode)(const struct reply *reply);
    bool (*decode)(json_t *message, struct reply *reply, struct cb_error *error);
} codecs[REQUEST_TYPE_COUNT] = {
    [REQUEST_START] = {encode_details, decode_details},
    [REQUEST_DESCRIBE] = {encode_details, decode_details},
    [REQUEST_OPEN] = {encode_open, decode_open},
    [REQUEST_VERIFY] = {encode_verify, decode_verify},
    [REQUEST_TIME] = {encode_time, decode_time},
    [REQUEST_COUNT] = {encode_details, decode_details},
    [REQUEST_TRACE] = {encode_details, decode_details},
};

json_t *encode_reply(enum request_type type, const struct reply *reply)
{
    json_t *body = nullptr;
    if (reply->outcome != OUTCOME_OK)
        body = json_pack("{so}", "reason", json_text(reply->reason.text));
    else if (codecs[type].encode)
        body = codecs[type].encode(reply);
    json_t *message = create_message("outcome", outcome_names[reply->outcome], body);
    if (reply->has_background_threads)
        json_object_set_new(message, "background_threads", json_true());
    return message;
}

bool decode_reply(enum request_type type, json_t *message, struct reply *reply,
                  struct cb_error *error)
{
    const char *name, *reason = "";
    if (!unpack_message(message, error, "{ss s?s}", "outcome", &name, "reason", &reason))
        return false;
    int outcome = name_find(outcome_names, name, "outcome", error);
    if (outcome < 0)
        return false;
    *reply = (struct reply){
        .outcome = (enum outcome)outcome,
        .has_background_threads = json_is_true(json_object_get(message, "background_threads")),
    };
    if (reply->outcome != OUTCOME_OK) {
        cb_fail(&reply->reason, "%s", *reason ? reason : "no reason was given");
        return true;
    }
    return !codecs[type].decode || codecs[type].decode(message, reply, error);
}
