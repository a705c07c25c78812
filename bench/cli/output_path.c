#include "bench/cli/output_path.h"

#include <string.h>
#include <sys/stat.h>

#include "bench/report/output.h"

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

bool is_same_path(const char *path, const char *other_path)
{
    struct stat file;
    return stat(path, &file) == 0 && is_same_file(other_path, &file);
}

static bool is_input(const struct arguments *arguments, const struct stat *file)
{
    bool found = is_same_file("/proc/self/exe", file) ||
                 is_same_file(get_operand(arguments, 0), file) ||
                 is_same_file(get_operand(arguments, 1), file);
    for (int id = 0; id < OPTION_COUNT; id++) {
        const char *value;
        bool is_read_only = id != OPTION_OUTPUT && id != OPTION_RESUME;
        for (size_t i = 0; is_read_only && (value = get_option_item(arguments, id, i)); i++) {
            const char *order_end = id == OPTION_WEIGHTS ? strchr(value, ':') : nullptr;
            found |=
                strstr(option_table[id].value, "FILE") &&
                (is_same_file(value, file) || (order_end && is_same_file(order_end + 1, file)));
        }
    }
    return found;
}

bool check_output_path(const struct arguments *arguments, const char *path, struct cb_error *error)
{
    struct stat file;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && is_input(arguments, &file))
        return cb_fail(error, "-o would overwrite %s, which is an input of this command", path);
    return output_check(path, error);
}
