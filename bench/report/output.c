#include "bench/report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bench/memory.h"

enum { DUMP_FLAGS = JSON_INDENT(2) | JSON_REAL_PRECISION(9), MAX_LINKS = 40, MAX_DEPTH = 32 };

static char *get_default_directory(void)
{
    const char *given = getenv("CONVBENCH_RESULTS");
    if (given && *given)
        return text_format("%s/", given);
    char up[3 * MAX_DEPTH + 1] = "";
    for (size_t depth = 0; depth < MAX_DEPTH; depth++) {
        char *marker = text_format("%sresults/report.schema.json", up);
        if (access(marker, F_OK) == 0) {
            strrchr(marker, '/')[1] = '\0';
            return marker;
        }
        free(marker);
        memcpy(up + 3 * depth, "../", sizeof "../");
    }
    return text_format("%s", "");
}

char *output_default_path(const char *command)
{
    char stamp[32];
    struct tm fields;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(nullptr)}, &fields));
    char *directory = get_default_directory();
    char *path = text_format("%s%s-%s-%d.json", directory, command, stamp, (int)getpid());
    free(directory);
    return path;
}

static int get_directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Unlike realpath, this also follows a link to a file that is yet to be made. */
static char *follow_links(const char *path)
{
    char *current = text_format("%s", path), target[PATH_MAX];
    ssize_t length;
    for (int hops = 0; hops < MAX_LINKS && (length = readlink(current, target, sizeof target)) > 0;
         hops++) {
        char *next = text_format("%.*s%.*s", *target == '/' ? 0 : get_directory_length(current),
                                 current, (int)length, target);
        free(current);
        current = next;
    }
    return current;
}

/* Closes `file`. */
static bool write_and_close(FILE *file, const json_t *json, bool durable)
{
    if (!file)
        return false;
    bool ok = json_dumpf(json, file, DUMP_FLAGS) == 0 && fputc('\n', file) != EOF &&
              fflush(file) == 0 && (!durable || fsync(fileno(file)) == 0);
    int cause = errno;
    bool closed = fclose(file) == 0;
    if (!ok)
        errno = cause;
    return ok && closed;
}

static mode_t get_file_mode(const char *path)
{
    struct stat old;
    if (stat(path, &old) == 0)
        return old.st_mode & 0777;
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* With signals blocked, writes a temporary file beside `path`, and renames it to `path` if `keep`.
 */
static bool write_atomically(const char *path, const json_t *json, bool keep)
{
    char *target = follow_links(path);
    char *temporary_path =
        text_format("%.*s.convbench-XXXXXX", get_directory_length(target), target);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);

    int fd = mkostemp(temporary_path, O_CLOEXEC);
    if (fd >= 0)
        fchmod(fd, get_file_mode(target)); /* some of a phone's file systems have no modes */
    bool ok = fd >= 0 && write_and_close(fdopen(fd, "w"), json, keep) &&
              (!keep || rename(temporary_path, target) == 0);
    int cause = errno;
    if (fd >= 0 && !(ok && keep))
        unlink(temporary_path);

    sigprocmask(SIG_SETMASK, &before, nullptr);
    free(temporary_path);
    free(target);
    errno = cause;
    return ok;
}

static bool is_stream(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode);
}

static bool report_write_error(const char *path, struct cb_error *error)
{
    return cb_fail(error, "cannot write %.400s: %s", path, strerror(errno));
}

bool output_is_stdout(const char *path)
{
    /* /dev/stdout may lead to a log that stdout is appended to, which must not be replaced. */
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool output_check(const char *path, struct cb_error *error)
{
    if (output_is_stdout(path))
        return true;
    struct stat found;
    bool exists = stat(path, &found) == 0;
    if (exists && S_ISDIR(found.st_mode))
        errno = EISDIR;
    if (exists ? S_ISDIR(found.st_mode) || access(path, W_OK) != 0 : errno != ENOENT)
        return report_write_error(path, error);
    json_t *empty = json_object();
    bool ok =
        is_stream(path) || write_atomically(path, empty, false) || report_write_error(path, error);
    json_decref(empty);
    return ok;
}

bool output_write(const char *path, const json_t *json, struct cb_error *error)
{
    if (output_is_stdout(path))
        return write_and_close(fdopen(dup(STDOUT_FILENO), "w"), json, false) ||
               report_write_error("to stdout", error);
    bool ok = is_stream(path) ? write_and_close(fopen(path, "we"), json, false)
                              : write_atomically(path, json, true);
    return ok || report_write_error(path, error);
}
