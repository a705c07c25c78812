#include "bench/backends/module.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/backends/module_config.h"
#include "bench/host/pool.h"
#include "tensor.h"

bool module_find_file(const char *name, const char *suffix, char path[static PATH_MAX])
{
    /* Relative to the executable only: a copy of it must not load a later build's modules. */
    static const char *const directories[] = {"bench/backends", INSTALLED_MODULES};
    char executable[PATH_MAX];
    if (!realpath("/proc/self/exe", executable))
        return false;
    *strrchr(executable, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (snprintf(path, PATH_MAX, "%s/%s/%s%s", executable, directories[i], name, suffix) <
                PATH_MAX &&
            access(path, R_OK) == 0)
            return true;
    return false;
}

/* Runs `command` and stores its stdout. Returns the wait status, or -1 with errno set. */
static int capture_output(const char *const *command, char *output, size_t capacity)
{
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        dup2(pipe_ends[1], STDOUT_FILENO);
        execvp(command[0], (char *const *)command);
        dprintf(STDOUT_FILENO, "cannot run %s: %s", command[0], strerror(errno));
        _exit(127);
    }
    close(pipe_ends[1]);
    size_t length = 0;
    ssize_t count;
    while ((count =
                TEMP_FAILURE_RETRY(read(pipe_ends[0], output + length, capacity - 1 - length))) > 0)
        length += (size_t)count;
    output[length] = '\0';
    close(pipe_ends[0]);
    int status;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child ? status : -1;
}

char *module_build(const char *name, const char *directory, struct cb_error *error)
{
    char archive[PATH_MAX], output[PATH_MAX];
    if (!module_find_file(name, ".pyz", archive)) {
        cb_fail(error,
                "%s.pyz, the source of the adapter, is missing; run convbench from its "
                "build directory or installation",
                name);
        return nullptr;
    }
    const char *const command[] = {"python3", "-I", archive, directory, nullptr};
    int status = capture_output(command, output, sizeof output);
    char *path = status == 0 ? strdup(output) : nullptr;
    if (!path && status > 0)
        cb_fail(error, "%s", *output ? output : "the build of the adapter was interrupted");
    else if (!path)
        cb_fail(error, "cannot build the adapter for %s: %s", directory, strerror(errno));
    return path;
}

struct affinity_query {
    cpu_set_t *affinities;
    pthread_barrier_t barrier; /* keeps a thread from taking a second task */
};

static void read_affinity(void *context, size_t index)
{
    struct affinity_query *query = context;
    sched_getaffinity(0, sizeof *query->affinities, &query->affinities[index]);
    pthread_barrier_wait(&query->barrier);
}

void convbench_get_thread_affinities(const struct cb_target *target, cpu_set_t *affinities)
{
    struct affinity_query query = {affinities};
    pthread_barrier_init(&query.barrier, nullptr, (unsigned)target->threads);
    pthreadpool_parallelize_1d(target->pool, read_affinity, &query, target->threads, 0);
    pthread_barrier_destroy(&query.barrier);
    pool_park(target->pool);
}
