#include "bench/cli/model_import.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/cli/python_exec.h"
#include "bench/memory.h"
#include "models/networks/network_file.h"

bool needs_import(const char *model)
{
    const char *extension = strrchr(model, '.');
    return extension &&
           (strcasecmp(extension, ".onnx") == 0 || strcasecmp(extension, ".tflite") == 0);
}

/* The importer gets `signal_mask`. If it fails, it has said why on stderr. */
static bool run_importer(const char *model, struct network_resize resize, char *output_path,
                         const sigset_t *signal_mask, struct cb_error *error)
{
    char batch[32], resolution[48];
    snprintf(batch, sizeof batch, "--batch=%d", resize.batch);
    snprintf(resolution, sizeof resolution, "--resolution=%dx%d", resize.height, resize.width);
    char *words[8] = {"import", "-o", output_path}, **next = words + 3, **argv;
    if (resize.batch)
        *next++ = batch;
    if (resize.height)
        *next++ = resolution;
    *next++ = "--";
    *next = (char *)model;
    if (!create_python_argv(words, &argv, error))
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, signal_mask, nullptr);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execv(argv[0], argv);
        perror(argv[0]);
        _exit(EXIT_FAILURE);
    }
    free(argv);
    int status = -1;
    return (pid > 0 && waitpid(pid, &status, 0) == pid && status == 0) ||
           cb_fail(error, "cannot import %s", model);
}

/* Workers read the weights through a descriptor of this process. The file can then be unlinked at
 * once, and nothing is left behind however the process ends. */
static bool keep_weights_open(struct network *network, struct cb_error *error)
{
    if (!network->weights_path)
        return true;
    int descriptor = open(network->weights_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return cb_fail(error, "cannot read %s: %s", network->weights_path, strerror(errno));
    free(network->weights_path);
    network->weights_path = text_format("/proc/%d/fd/%d", getpid(), descriptor);
    return true;
}

static void remove_directory(const char *path)
{
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        unlinkat(dirfd(directory), entry->d_name, 0);
    if (directory)
        closedir(directory);
    rmdir(path);
}

bool import_model(const char *model, struct network_resize resize, struct network *network,
                  struct cb_error *error)
{
    if (access(model, R_OK) != 0)
        return cb_fail(error, "cannot read %s: %s", model, strerror(errno));
    /* Ctrl-C ends the importer at once, and this process when the directory is removed. */
    sigset_t interrupt, previous_mask;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, &previous_mask);
    const char *parent = getenv("TMPDIR");
    char *directory = text_format("%s/convbench-XXXXXX", parent && *parent ? parent : "/tmp");
    bool ok = mkdtemp(directory) ||
              cb_fail(error, "cannot create %s for the import: %s", directory, strerror(errno));
    if (ok) {
        char *path = text_format("%s/model.json", directory);
        ok = run_importer(model, resize, path, &previous_mask, error) &&
             network_read(path, network, error) && keep_weights_open(network, error);
        remove_directory(directory);
        free(path);
    }
    free(directory);
    sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
    return ok;
}
