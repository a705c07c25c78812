#include "bench/runner/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/memory.h"

/* Takes `text`, and uses the first `count` of its strings. */
static void set_arguments(char *text, size_t count, struct command *command)
{
    *command = (struct command){text, allocate(count + 2, sizeof(char *)), text};
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1)
        command->argv[i] = text;
    command->argv[count] = "worker";
}

bool command_create_for_path(const char *path, struct command *command, struct cb_error *error)
{
    struct stat file;
    bool is_bare_name = !strchr(path, '/'), exists = stat(path, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        return cb_fail(error, "cannot run %s: it is a directory", path);
    if ((exists || !is_bare_name) && access(path, X_OK) != 0)
        return cb_fail(error, "cannot run %s: %s", path, strerror(errno));
    set_arguments(text_format("%s%s", is_bare_name && exists ? "./" : "", path), 1, command);
    return true;
}

/* The kernel's command line still has the words that a loader or an emulator took off ours.
 * qemu-user fakes /proc/self/cmdline, but not the thread's. */
bool command_create_for_self(int argc, struct command *command, struct cb_error *error)
{
    static const char path[] = "/proc/thread-self/cmdline";
    FILE *file = fopen(path, "re");
    if (!file)
        return cb_fail(error, "cannot read %s: %s", path, strerror(errno));
    char *text = nullptr, *argument = nullptr;
    size_t length = 0, argument_capacity = 0, argument_count = 0;
    for (ssize_t read_count; (read_count = getdelim(&argument, &argument_capacity, '\0', file)) > 0;
         argument_count++) {
        text = reallocate(text, length + (size_t)read_count + 1, 1);
        memcpy(text + length, argument, (size_t)read_count + 1);
        length += (size_t)read_count;
    }
    free(argument);
    fclose(file);
    if (!text || argument_count < (size_t)argc) {
        free(text);
        return cb_fail(error, "%s does not hold this program's arguments", path);
    }

    set_arguments(text, argument_count - (size_t)argc + 1, command);
    /* Not by name: a rebuild during the run must not change what is measured. */
    if (argument_count == (size_t)argc)
        command->file = "/proc/self/exe";
    return true;
}

void command_free(struct command *command)
{
    free(command->argv);
    free(command->text);
    *command = (struct command){};
}
