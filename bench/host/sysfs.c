#include "bench/host/sysfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/host/cpus.h"

static const char *root(void)
{
    const char *directory = getenv("CONVBENCH_SYSROOT");
    return directory ? directory : "";
}

bool sysfs_redirected(void)
{
    return *root() != '\0';
}

static int open_below_root(const char *format, va_list args)
{
    char path[PATH_MAX];
    size_t length = (size_t)snprintf(path, sizeof path, "%s", root());
    if (length < sizeof path)
        length += (size_t)vsnprintf(path + length, sizeof path - length, format, args);
    return length < sizeof path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static bool first_line(int file, char *text, size_t size)
{
    ssize_t length = file < 0 ? 0 : pread(file, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    text[strcspn(text, "\r\n")] = '\0';
    return *text != '\0';
}

static bool read_line(char *text, size_t size, const char *format, va_list args)
{
    int file = open_below_root(format, args);
    bool found = first_line(file, text, size);
    if (file >= 0)
        close(file);
    return found;
}

int sysfs_open(const char *path, ...)
{
    va_list args;
    va_start(args, path);
    int file = open_below_root(path, args);
    va_end(args);
    return file;
}

DIR *sysfs_open_directory(const char *path, ...)
{
    va_list args;
    va_start(args, path);
    int file = open_below_root(path, args);
    va_end(args);
    DIR *directory = file < 0 ? nullptr : fdopendir(file);
    if (file >= 0 && !directory)
        close(file);
    return directory;
}

bool sysfs_line(char *text, size_t size, const char *path, ...)
{
    va_list args;
    va_start(args, path);
    bool found = read_line(text, size, path, args);
    va_end(args);
    return found;
}

bool sysfs_find_value(char *text, size_t size, const char *key, const char *path, ...)
{
    va_list args;
    va_start(args, path);
    int file = open_below_root(path, args);
    va_end(args);
    *text = '\0';
    FILE *stream = file < 0 ? nullptr : fdopen(file, "r");
    if (!stream) {
        if (file >= 0)
            close(file);
        return false;
    }
    char *line = nullptr;
    size_t capacity = 0, key_length = strlen(key);
    while (!*text && getline(&line, &capacity, stream) > 0)
        if (strncmp(line, key, key_length) == 0)
            snprintf(text, size, "%.*s", (int)strcspn(line + key_length, "\n"), line + key_length);
    free(line);
    fclose(stream);
    return *text != '\0';
}

long sysfs_number(const char *path, ...)
{
    char text[32];
    va_list args;
    va_start(args, path);
    read_line(text, sizeof text, path, args);
    va_end(args);
    return strtol(text, nullptr, 0);
}

long sysfs_reread(int file)
{
    char text[32];
    first_line(file, text, sizeof text);
    return strtol(text, nullptr, 0);
}

bool sysfs_cpus(cpu_set_t *cpus, const char *path, ...)
{
    char text[4096];
    va_list args;
    va_start(args, path);
    read_line(text, sizeof text, path, args);
    va_end(args);
    return cpus_parse(text, cpus);
}
