#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/build.h"
#include "bench/cli/console.h"
#include "bench/cli/manual.h"
#include "bench/cli/python_exec.h"
#include "bench/commit.h"
#include "bench/memory.h"
#include "bench/runner/process.h"
#include "bench/worker/crash_handler.h"
#include "models/names.h"

static void end_by_signal(int number)
{
    // NOLINTBEGIN(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c): both are written for it
    process_kill_all();
    console_abandon();
    // NOLINTEND(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c)
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_process(void)
{
    /* A closed stdin or stdout would otherwise be taken by a pipe or by the report. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGINT, end_by_signal);
    signal(SIGTERM, end_by_signal);
    if (signal(SIGHUP, end_by_signal) == SIG_IGN)
        signal(SIGHUP, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    install_crash_handler(print_crash);
    /* These two become errors of the write that causes them. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static enum status exec_python_command(char **words, struct cb_error *error)
{
    char **argv;
    if (!create_python_argv(words, &argv, error))
        return STATUS_USAGE;
    execv(argv[0], argv);
    cb_fail(error, "cannot start %s: %s", argv[0], strerror(errno));
    free(argv);
    return STATUS_USAGE;
}

static enum status run_command(const struct command_info *command, int argc, char **argv,
                               struct cb_error *error)
{
    struct arguments arguments = {argc, argv[0], command->name};
    enum status status = STATUS_USAGE;
    if (arguments_parse(argv + 2, command->groups, &arguments, error)) {
        const char *extra = get_operand(&arguments, command->max_operands);
        if (arguments.help)
            status = print_command_help(command->name, error) ? STATUS_OK : STATUS_USAGE;
        else if (extra)
            cb_fail(error, "unexpected argument '%.*s' (see `convbench %s --help`)",
                    quoted_length(extra), extra, command->name);
        else
            status = command->function(&arguments, error);
    }
    arguments_free(&arguments);
    return status;
}

static enum status dispatch_command(int argc, char **argv, struct cb_error *error)
{
    const char *name = argv[1];
    if (!name || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        print_overview(name ? stdout : stderr);
        return name ? STATUS_OK : STATUS_USAGE;
    }
    if (strcmp(name, "--version") == 0) {
        puts("convbench " BUILD_VERSION " (" BUILD_COMMIT ")");
        return STATUS_OK;
    }
    for (const struct command_info *command = command_table; command->name; command++)
        if (strcmp(name, command->name) == 0)
            return run_command(command, argc, argv, error);
    return manual_find(name, error) >= 0 ? exec_python_command(argv + 1, error) : STATUS_USAGE;
}

int main(int argc, char **argv)
{
    memory_guard_json();
    guard_process();
    struct cb_error error = {""};
    enum status status = dispatch_command(argc, argv, &error);
    if (status == STATUS_OK)
        *error.text = '\0'; /* of an attempt that another made good */
    /* A reader that has seen enough, as `head` has, is no fault. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && !*error.text) {
        cb_fail(&error, "cannot write to stdout: %s", strerror(errno));
        status = status ? status : STATUS_USAGE;
    }
    if (*error.text)
        console_message("%s", error.text);
    return (int)status;
}
