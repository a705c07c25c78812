/* Summarises a report that another program made, as `convbench cycles` does. Reads the report from
 * stdin, and prints an object:
 *
 *     report   the same, with its `summary` and its rows' `share`
 *     text     the summary, for the terminal
 */
#include <stdlib.h>

#include "bench/cli/commands.h"
#include "bench/memory.h"
#include "bench/report/output.h"
#include "bench/report/summary.h"

enum status cmd_summarise(const struct arguments *, struct cb_error *error)
{
    json_error_t parse_error;
    json_t *report = json_loadf(stdin, 0, &parse_error);
    if (!json_is_array(json_object_get(report, "benchmarks"))) {
        cb_fail(error, "stdin is not a report: %s",
                report ? "it has no \"benchmarks\" list" : parse_error.text);
        json_decref(report);
        return STATUS_USAGE;
    }
    add_summary(report);
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) {
        json_decref(report);
        cb_fail(error, "out of memory");
        return STATUS_NO_RESULT;
    }
    print_summary(stream, report);
    fclose(stream);
    json_t *result = json_pack("{so so}", "report", report, "text", json_text(text));
    bool ok = output_write("-", result, error);
    json_decref(result);
    free(text);
    return ok ? STATUS_OK : STATUS_USAGE;
}
