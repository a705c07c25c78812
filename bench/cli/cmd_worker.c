#include "bench/cli/commands.h"
#include "bench/worker/worker.h"

enum status cmd_worker(const struct arguments *, struct cb_error *error)
{
    return serve_requests(error) ? STATUS_OK : STATUS_USAGE;
}
