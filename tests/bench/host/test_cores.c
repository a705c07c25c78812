#include <cpuinfo.h>
#include <stdlib.h>

#include "bench/host/capabilities.h"
#include "bench/host/clusters.h"
#include "bench/host/cpus.h"
#include "bench/host/midr.h"
#include "tests/bench/host/checks.h"
#include "tests/bench/host/phones.h"

static struct host host;

static void assert_clusters(const char *expected)
{
    char found[4096] = "";
    host_detect(&host);
    for (const struct cluster *c = host.clusters; c < host.clusters + host.cluster_count; c++)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s %s %s; ", c->name,
                 c->core, cpus_format(&c->cpus).text);
    assert_string_equal(found, expected);
}

static void assert_note(const char *part)
{
    for (size_t i = 0; i < host.note_count; i++)
        if (strstr(host.notes[i], part))
            return;
    fail_msg("no note says \"%s\"", part);
}

static void assert_cpus(const char *request, size_t threads, const int *expected)
{
    const struct cpu_selection *cpu_selection = select_cpus(&host, request, threads);
    assert_int_equal(cpu_selection->cpu_count, threads);
    assert_memory_equal(cpu_selection->cpus, expected, threads * sizeof *expected);
}

static void assert_refused(const char *request, size_t threads, const char *part)
{
    static struct cpu_selections cpu_selections;
    struct cb_error error;
    host_detect(&host);
    assert_false(cpu_selections_create(&host, request, threads, &cpu_selections, &error));
    assert_contains(error.text, part);
}

TEST(little_cores_come_first_and_the_default_is_a_big_one)
{
    phone_write("snapdragon-810");
    assert_clusters("prime Cortex-A57 4-7; little Cortex-A53 0-3; ");
    assert_int_equal(host.clusters[1].max_khz, 1512000);
    assert_cpus(nullptr, 1, (int[]){7});
    json_t *json = host_json(&host);
    assert_int_equal(json_integer_value(json_object_get(json, "mhz_per_cpu")), 2016);
    assert_int_equal(json_integer_value(json_object_get(json, "num_cpus")), 8);
    assert_true(json_is_true(json_object_get(json, "cpu_scaling_enabled")));
    json_decref(json);
}

TEST(cores_of_one_design_at_two_clocks_are_two_clusters)
{
    phone_write("snapdragon-855");
    assert_clusters("prime Cortex-A76 7; mid Cortex-A76 4-6; little Cortex-A55 0-3; ");
    assert_string_equal(host.name, "Cortex-A76 + Cortex-A55");
    assert_cpus("mid", 1, (int[]){6});
    assert_cpus("little", 2, (int[]){3, 2});
}

TEST(a_fourth_cluster_has_a_name)
{
    phone_write("snapdragon-8-gen-3");
    assert_clusters("prime Cortex-X4 7; mid Cortex-A720 2-4; mid2 Cortex-A720 5-6; "
                    "little Cortex-A520 0-1; ");
    assert_cpus(nullptr, 5, (int[]){7, 4, 3, 2, 6});
}

TEST(a_higher_clock_does_not_make_a_little_core_prime)
{
    phone_write("snapdragon-810");
    sysroot_write("2200000", CPU_FILES "/cpu0/cpufreq/cpuinfo_max_freq");
    assert_clusters("prime Cortex-A57 4-7; little Cortex-A53 0-3; ");
}

TEST(a_core_that_is_not_in_the_table_goes_by_its_numbers)
{
    phone_write("snapdragon-855");
    sysroot_write("0x00000000410fdff0", CPU_FILES "/cpu7/regs/identification/midr_el1");
    assert_string_equal(select_cpus(&host, nullptr, 1)->cluster->core,
                        "implementer 0x41 part 0xdff");
}

TEST(an_offline_prime_core_keeps_its_name)
{
    phone_write("snapdragon-855");
    sysroot_write("0-5", CPU_FILES "/online");
    sysroot_delete(CPU_FILES "/cpu6/regs/identification/midr_el1");
    sysroot_delete(CPU_FILES "/cpu7/regs/identification/midr_el1");
    assert_clusters("prime unknown 7; mid Cortex-A76 4-6; little Cortex-A55 0-3; ");
    assert_note("the prime cluster (CPU 7) is offline");
    assert_cpus(nullptr, 1, (int[]){5});
    assert_refused("prime", 1, "choose from mid, little, each, or a list of the CPUs 0-5");
}

TEST(a_machine_that_tells_nothing_still_runs_and_says_so)
{
    phone_write("blank");
    assert_clusters("prime unknown 0-3; ");
    assert_note("cores are unknown");
    assert_cpus(nullptr, 1, (int[]){3});
    sysroot_delete(CPU_FILES "/online");
    assert_clusters("prime unknown 0; ");
}

TEST(favoured_x86_cores_are_no_cluster_and_siblings_come_last)
{
    static const char *const khz[] = {"5000000", "5000000", "4800000", "4800000", "3700000"};
    static const char *const siblings[] = {"0-1", "0-1", "2-3", "2-3", "4"};
    sysroot_write("0-4", CPU_FILES "/online");
    for (int cpu = 0; cpu < 5; cpu++) {
        sysroot_write(khz[cpu], CPU_FILES "/cpu%d/cpufreq/cpuinfo_max_freq", cpu);
        sysroot_write(siblings[cpu], CPU_FILES "/cpu%d/topology/thread_siblings_list", cpu);
    }
    assert_clusters("prime unknown 0-3; little unknown 4; ");
    assert_cpus(nullptr, 5, (int[]){3, 1, 4, 2, 0});
}

TEST(each_gives_every_cluster_the_threads_that_it_has_room_for)
{
    phone_write("snapdragon-855");
    const struct cpu_selection *each = select_cpus(&host, "each", 2);
    for (size_t i = 0; i < 3; i++) {
        assert_ptr_equal(each[i].cluster, &host.clusters[i]);
        assert_int_equal(each[i].cpu_count, i == 0 ? 1 : 2);
    }
    assert_refused("each", 5, "the largest cluster has only 4");
}

TEST(more_threads_than_allowed_cores_are_refused)
{
    phone_write("snapdragon-855");
    assert_refused("mid", 4, "only 3 (CPU 4-6)");
    assert_refused(nullptr, 0, "from 1 to");
    sysroot_write("Cpus_allowed_list:\t0-1", "proc/self/status");
    assert_refused(nullptr, 3, "3 threads need a CPU each, but this process is allowed only 2");
    assert_refused("7", 1, "not allowed");
}

TEST(a_list_is_taken_as_people_type_it_or_refused)
{
    phone_write("snapdragon-855");
    assert_cpus(" 1, 4 - 5 ", 3, (int[]){5, 4, 1});
    static const char *const bad[] = {
        "", "big", "4,", "5-4", "-1", "1-", "1 2", "8", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(bad[i], 1, "choose from prime, mid, little, each");
}

TEST(a_second_run_takes_another_core_of_the_same_speed)
{
    phone_write("snapdragon-810");
    for (int cpu = 7; cpu >= 4; cpu--)
        assert_cpus(nullptr, 1, &cpu);
    assert_cpus(nullptr, 1, (int[]){7});
}

/* Worth most under an emulated core that lacks the instructions. */
TEST(claimed_instructions_count_only_if_they_run)
{
    uint32_t real = features_detect(), seen;
    if (!(real & CB_NEON))
        skip();
    phone_write("exynos-9810");
    struct cb_error error;
    uint32_t all = CB_NEON | CB_NEON_FP16 | CB_NEON_FHM | CB_NEON_DOT | CB_NEON_I8MM | CB_SVE |
                   CB_SVE2 | CB_SME | CB_SME2;
    assert_true(features_probe(all, (int[]){0}, 1, &seen, &error));
    assert_int_equal(seen, real);
    assert_false(features_probe(CB_NEON | CB_NEON_FP16, (int[]){8}, 1, &seen, &error));
    assert_contains(error.text, "CPU 8");
}

TEST(fp16_is_used_only_where_every_core_has_it)
{
    if (!(features_detect() & CB_NEON_FP16))
        skip();
    phone_write("exynos-9810");
    sysroot_write("4-7", "fake/traps");
    assert_int_equal(select_cpus(&host, nullptr, 1)->features, CB_NEON);
    assert_true(select_cpus(&host, "little", 4)->features & CB_NEON_FP16);
    assert_int_equal(select_cpus(&host, "3-4", 2)->features, CB_NEON);
    sysroot_write("3", "fake/traps");
    assert_int_equal(select_cpus(&host, "3-4", 2)->features, CB_NEON);
}

TEST(the_newest_cores_are_named)
{
    static const struct {
        uint32_t midr;
        const char *name;
    } cores[] = {{0x510f0030, "Oryon-V4"}, {0x410fd960, "C2-Ultra"}, {0x410fd830, "Neoverse-V3AE"}};
    for (size_t i = 0; i < COUNT_OF(cores); i++) {
        char name[64];
        midr_name(cores[i].midr, name, sizeof name);
        assert_string_equal(name, cores[i].name);
    }
}

/* cpuinfo names no core below a sysroot. */
TEST(an_unnamed_core_gets_a_note_only_for_the_types_that_have_a_tuned_gemm)
{
    phone_write("snapdragon-8-gen-3");
    host_detect(&host);
    assert_string_equal(strstr(host.notes[host.note_count - 1], "GEMM"),
                        "GEMM for Cortex-X4 in f32");

    sysroot_write("0x410fd850", CPU_FILES "/cpu7/regs/identification/midr_el1");
    host_detect(&host);
    assert_int_equal(host.note_count, host.emulated);

    sysroot_write("0x411fd050", CPU_FILES "/cpu7/regs/identification/midr_el1");
    host_detect(&host);
    assert_note("GEMM for Cortex-A55 in f16 and f32");
}

TEST(cache_sizes_that_the_kernel_omits_are_not_taken_from_cpuinfo)
{
    phone_write("snapdragon-8-gen-3");
    assert_true(cpuinfo_initialize());
    cpu_set_t online;
    cpus_parse("0-7", &online);
    host = (struct host){};
    clusters_find(&host, &online, true);
    assert_int_equal(host.cluster_count, 4);
    for (size_t i = 0; i < host.cluster_count; i++) {
        assert_int_equal(host.clusters[i].cache_count, 0);
        assert_true(host.clusters[i].has_unsized_cache);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYSROOT_TEST(little_cores_come_first_and_the_default_is_a_big_one),
        SYSROOT_TEST(cores_of_one_design_at_two_clocks_are_two_clusters),
        SYSROOT_TEST(a_fourth_cluster_has_a_name),
        SYSROOT_TEST(a_higher_clock_does_not_make_a_little_core_prime),
        SYSROOT_TEST(a_core_that_is_not_in_the_table_goes_by_its_numbers),
        SYSROOT_TEST(an_offline_prime_core_keeps_its_name),
        SYSROOT_TEST(a_machine_that_tells_nothing_still_runs_and_says_so),
        SYSROOT_TEST(favoured_x86_cores_are_no_cluster_and_siblings_come_last),
        SYSROOT_TEST(each_gives_every_cluster_the_threads_that_it_has_room_for),
        SYSROOT_TEST(more_threads_than_allowed_cores_are_refused),
        SYSROOT_TEST(a_list_is_taken_as_people_type_it_or_refused),
        SYSROOT_TEST(a_second_run_takes_another_core_of_the_same_speed),
        SYSROOT_TEST(claimed_instructions_count_only_if_they_run),
        SYSROOT_TEST(fp16_is_used_only_where_every_core_has_it),
        SYSROOT_TEST(the_newest_cores_are_named),
        SYSROOT_TEST(an_unnamed_core_gets_a_note_only_for_the_types_that_have_a_tuned_gemm),
        SYSROOT_TEST(cache_sizes_that_the_kernel_omits_are_not_taken_from_cpuinfo),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
