/* The input is one line between the parent and a worker, read as a request and as every reply. */
#include "bench/protocol/protocol.h"
#include "tests/fuzz/accepted.h"
#include "tests/fuzz/target.h"

#include <string.h>

static json_t *parse_again(char *line)
{
    struct cb_error error;
    json_t *message = parse_message(line, strlen(line), &error);
    REQUIRE(message);
    free(line);
    return message;
}

static void as_request(json_t *message, size_t variety)
{
    struct request request;
    struct worker_config config;
    struct cb_error error = {""};
    if (!decode_request(message, &request, &config, &error)) {
        REQUIRE(error.text[0]);
        return;
    }
    struct network network;
    if (request.type == REQUEST_OPEN && request.open.network &&
        network_from_json(request.open.network, &network, &error))
        exercise_network(&network, variety);
    json_t *again = parse_again(format_message(encode_request(&request)));
    REQUIRE(decode_request(again, &request, &config, &error));
    json_decref(again);
}

static void as_reply(enum request_type type, json_t *message)
{
    struct reply reply;
    struct cb_error error = {""};
    if (!decode_reply(type, message, &reply, &error)) {
        REQUIRE(error.text[0]);
        return;
    }
    json_t *again = parse_again(format_message(encode_reply(type, &reply)));
    REQUIRE(decode_reply(type, again, &reply, &error));
    json_decref(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cb_error error;
    json_t *message = parse_message((const char *)data, size, &error);
    if (!message)
        return 0;
    as_request(message, size);
    for (enum request_type type = REQUEST_START; type < REQUEST_TYPE_COUNT; type++)
        as_reply(type, message);
    json_decref(message);
    return 0;
}
