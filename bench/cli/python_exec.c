#include "bench/cli/python_exec.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scripts/locations.h"

#define ENTRY_POINT "convbench/__main__.py"

struct paths {
    char interpreter[PATH_MAX];
    char script[PATH_MAX];
};

static bool is_usable(char path[PATH_MAX], const char *directory, const char *name, int mode)
{
    return snprintf(path, PATH_MAX, "%s%s", directory, name) < PATH_MAX && access(path, mode) == 0;
}

static bool find_paths(struct paths *paths, const char *command, struct cb_error *error)
{
    char directory[PATH_MAX];
    if (!realpath("/proc/self/exe", directory) || setenv("CONVBENCH_EXECUTABLE", directory, 1) != 0)
        return cb_fail(error, "cannot find this executable: %s", strerror(errno));
    strrchr(directory, '/')[1] = '\0';

    /* The launcher of a wheel names the environment's interpreter. */
    const char *given = getenv("CONVBENCH_PYTHON");
    if (!(given && is_usable(paths->interpreter, "", given, X_OK)) &&
        !is_usable(paths->interpreter, directory, "python3", X_OK) &&
        !is_usable(paths->interpreter, "", CONFIGURED_PYTHON, X_OK))
        return cb_fail(error, "`%s` needs Python 3.11 or later, and there is no %spython3%s%s",
                       command, directory, *CONFIGURED_PYTHON ? " and no " : "", CONFIGURED_PYTHON);
    if (!is_usable(paths->script, directory, INSTALLED_SCRIPTS "/" ENTRY_POINT, R_OK) &&
        !is_usable(paths->script, "", SOURCE_SCRIPTS "/" ENTRY_POINT, R_OK))
        return cb_fail(error, "`%s` needs convbench's scripts, which are not in %s%s or %s",
                       command, directory, INSTALLED_SCRIPTS, SOURCE_SCRIPTS);
    return true;
}

bool create_python_argv(char *const *args, char ***argv_out, struct cb_error *error)
{
    size_t count = 0;
    while (args[count])
        count++;
    size_t slots = 3 + count + 1;
    char **argv = malloc(slots * sizeof *argv + sizeof(struct paths));
    if (!argv)
        return cb_fail(error, "out of memory");
    struct paths *paths = (struct paths *)(argv + slots);
    if (!find_paths(paths, args[0], error)) {
        free(argv);
        return false;
    }

    char **next = argv;
    *next++ = paths->interpreter;
    *next++ = "-P"; /* a file in the current directory must not stand in for a module */
    *next++ = paths->script;
    memcpy(next, args, (count + 1) * sizeof *args);
    *argv_out = argv;
    return true;
}
