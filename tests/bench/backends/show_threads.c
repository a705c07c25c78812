/* Usage: show_threads BACKEND MODULE THREADS
 * Prints the CPUs that each thread of this process may use: with the pool alone, after a run of the
 * backend, after parking it, and after another run. One line each. Fails if a thread uses CPU time
 * while the backend is parked. */
#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "bench/backends/backends.h"
#include "bench/host/host.h"
#include "bench/host/pool.h"
#include "bench/verify/backend_instance.h"

/* ONNX Runtime's idle threads would spin for 10 ms or more. */
enum { MAX_PARKED_CPU_MS = 5 };

static void print_affinities(void)
{
    usleep(100000); /* threads exit asynchronously */
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        cpu_set_t cpus;
        pid_t id = (pid_t)strtol(task->d_name, nullptr, 10);
        if (id == 0 || sched_getaffinity(id, sizeof cpus, &cpus) != 0)
            continue;
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &cpus))
                printf("%d,", cpu);
        putchar(' ');
    }
    putchar('\n');
    if (tasks)
        closedir(tasks);
}

int main(int argc, char **argv)
{
    struct host host;
    host_detect(&host);
    struct cb_target target = {sizeof target, host.features};
    int cpus[2] = {};
    size_t thread_count = argc == 4 && argv[3][0] == '2' ? 2 : 1;
    for (int cpu = 0; cpu < CPU_SETSIZE && target.threads < thread_count; cpu++)
        if (CPU_ISSET(cpu, &host.allowed))
            cpus[target.threads++] = cpu;

    struct cb_error error = {"expected BACKEND MODULE THREADS"};
    const struct cb_backend *backend = argc == 4 && backend_override(argv[1], argv[2], &error)
                                           ? backend_load(argv[1], &error)
                                           : nullptr;
    const char *spec = "in=1x56x56x64,out=64,k=3";
    struct network network;
    struct workload workload;
    struct backend_instance instance;
    bool ok = backend && pin_thread(cpus[0], &error) &&
              (target.threads == 1 || (target.pool = pool_create(cpus, target.threads, &error))) &&
              network_from_specs(&spec, 1, &network, &error) &&
              workload_create(&network, &(struct data_spec){CB_F32}, &workload, &error);
    print_affinities();
    if (!ok || backend_instance_open(backend, &workload, &target, nullptr, &instance, &error) !=
                   OUTCOME_OK) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    ok = backend->run(instance.state);
    print_affinities();
    if (backend->park)
        backend->park(instance.state);
    pool_park(target.pool);
    clock_t start = clock();
    print_affinities();
    double parked_ms = 1e3 * (double)(clock() - start) / CLOCKS_PER_SEC;
    if (parked_ms > MAX_PARKED_CPU_MS) {
        fprintf(stderr, "the process used %.1f ms of CPU time while parked\n", parked_ms);
        ok = false;
    }
    ok = ok && backend->run(instance.state);
    print_affinities();
    backend_instance_close(&instance);
    return !ok;
}
