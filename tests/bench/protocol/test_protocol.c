#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "bench/protocol/protocol.h"

static struct cb_error error;

/* Takes `line`. */
static json_t *parse_line(char *line)
{
    assert_ptr_equal(strchr(line, '\n'), line + strlen(line) - 1);
    json_t *message = parse_message(line, strlen(line), &error);
    free(line);
    assert_non_null(message);
    return message;
}

static void an_open_request_arrives_whole(void **)
{
    struct request sent = {REQUEST_OPEN}, received;
    sent.open = (struct case_request){.layer = STANDALONE_GRAPH,
                                      .backend = "two\nlines",
                                      .threads = 3,
                                      .cold = true,
                                      .data = {CB_S8, CB_NCHW, INT64_MAX, .files.bias = "b.npy"}};
    json_t *message = parse_line(format_message(encode_request(&sent)));
    assert_true(decode_request(message, &received, nullptr, &error));
    const struct case_request *open = &received.open;
    assert_true(received.type == REQUEST_OPEN && !open->network && !open->kernel && open->cold);
    assert_true(open->layer == STANDALONE_GRAPH && open->threads == 3);
    assert_true(open->data.dtype == CB_S8 && open->data.layout == CB_NCHW);
    assert_true(open->data.seed == INT64_MAX && !open->data.files.inputs[0]);
    assert_string_equal(open->backend, "two\nlines");
    assert_string_equal(open->data.files.bias, "b.npy");
    json_decref(message);
}

static void a_hash_keeps_all_its_bits(void **)
{
    struct reply sent = {.hashes.primary = UINT64_MAX - 1}, received;
    json_t *message = parse_line(format_message(encode_reply(REQUEST_VERIFY, &sent)));
    assert_true(decode_reply(REQUEST_VERIFY, message, &received, &error));
    assert_true(received.hashes.primary == sent.hashes.primary);
    json_decref(message);
}

static void a_reason_that_is_not_utf8_still_arrives(void **)
{
    struct reply sent = {OUTCOME_WRONG, {"caf\xe9"}}, received;
    json_t *message = parse_line(format_message(encode_reply(REQUEST_VERIFY, &sent)));
    assert_true(decode_reply(REQUEST_VERIFY, message, &received, &error));
    assert_int_equal(received.outcome, OUTCOME_WRONG);
    assert_string_equal(received.reason.text, "caf?");
    json_decref(message);
}

static void another_version_is_named(void **)
{
    static const char line[] = "{\"version\": 2, \"outcome\": \"ok\"}";
    assert_null(parse_message(line, strlen(line), &error));
    assert_non_null(strstr(error.text, "version 2"));
}

static void unknown_keys_are_ignored_and_a_time_of_zero_is_refused(void **)
{
    struct reply received;
    json_t *message =
        parse_line(format_message(encode_reply(REQUEST_TIME, &(struct reply){.timing = {5, 4}})));
    json_object_set_new(message, "later", json_true());
    assert_true(decode_reply(REQUEST_TIME, message, &received, &error));
    assert_true(received.timing.real_ns == 5 && received.timing.cpu_ns == 4);
    json_object_set_new(message, "real_ns", json_real(0));
    assert_false(decode_reply(REQUEST_TIME, message, &received, &error));
    json_decref(message);
}

static json_t *parse_text(const char *text)
{
    json_t *message = parse_message(text, strlen(text), &error);
    assert_non_null(message);
    return message;
}

/* As release 0.1.0 writes them. */
static void replies_without_the_optional_keys_are_accepted(void **)
{
    static const struct {
        enum request_type type;
        const char *fields;
    } cases[] = {
        {REQUEST_OPEN, "\"kernel\":\"k\",\"isa\":\"\",\"accumulator\":\"f32\",\"setup_ns\":1"},
        {REQUEST_VERIFY, "\"max_abs\":0,\"relative_l2\":0,\"bound_share\":0,\"hash\":7"},
        {REQUEST_TIME, "\"real_ns\":2,\"cpu_ns\":1,\"first_cpu\":0,\"last_cpu\":0"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char line[256];
        snprintf(line, sizeof line, "{\"version\":1,\"outcome\":\"ok\",%s}", cases[i].fields);
        json_t *message = parse_text(line);
        struct reply reply;
        assert_true(decode_reply(cases[i].type, message, &reply, &error));
        assert_int_equal(reply.choice.algorithm, CB_ALGORITHM_DIRECT);
        assert_false(reply.hashes.has_alternate || reply.probe.word_count ||
                     reply.timing.never_blocked);
        json_decref(message);
    }
}

static void a_winograd_tile_arrives_whole(void **)
{
    struct reply sent = {.choice = {.algorithm = CB_ALGORITHM_WINOGRAD, .tile_h = 2, .tile_w = 6}};
    struct reply received;
    json_t *message = encode_reply(REQUEST_OPEN, &sent);
    assert_true(decode_reply(REQUEST_OPEN, message, &received, &error));
    assert_int_equal(received.choice.algorithm, CB_ALGORITHM_WINOGRAD);
    assert_true(received.choice.tile_h == 2 && received.choice.tile_w == 6);
    json_decref(message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_open_request_arrives_whole),
        cmocka_unit_test(a_hash_keeps_all_its_bits),
        cmocka_unit_test(a_reason_that_is_not_utf8_still_arrives),
        cmocka_unit_test(another_version_is_named),
        cmocka_unit_test(replies_without_the_optional_keys_are_accepted),
        cmocka_unit_test(a_winograd_tile_arrives_whole),
        cmocka_unit_test(unknown_keys_are_ignored_and_a_time_of_zero_is_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
