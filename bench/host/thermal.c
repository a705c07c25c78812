#include "bench/host/thermal.h"

#include <string.h>
#include <unistd.h>

#include "bench/host/sysfs.h"
#include "tensor.h"

#define ZONES "/sys/class/thermal"

/* Not plain "soc": on Qualcomm's phones that zone is the battery's state of charge. */
static bool watches_cpus(const char *type)
{
    static const char *const words[] = {
        "cpu", "big", "mid", "little", "cluster", "soc_thermal", "soc-thermal", "x86_pkg", "tsens"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(type, words[i]))
            return true;
    return false;
}

struct sensor sensor_open(void)
{
    struct sensor hottest = {.file = -1};
    DIR *zones = sysfs_open_directory(ZONES);
    if (!zones)
        return hottest;
    long highest = 0;
    for (const struct dirent *zone; (zone = readdir(zones));) {
        struct sensor sensor;
        if (!sysfs_line(sensor.name, sizeof sensor.name, ZONES "/%s/type", zone->d_name) ||
            !watches_cpus(sensor.name))
            continue;
        sensor.file = sysfs_open(ZONES "/%s/temp", zone->d_name);
        long temperature = sensor_millicelsius(&sensor);
        if (temperature > highest) {
            highest = temperature;
            sensor_close(&hottest);
            hottest = sensor;
        } else {
            sensor_close(&sensor);
        }
    }
    closedir(zones);
    return hottest;
}

void sensor_close(struct sensor *sensor)
{
    if (sensor->file >= 0)
        close(sensor->file);
    sensor->file = -1;
}

long sensor_millicelsius(const struct sensor *sensor)
{
    enum { HOTTEST_CELSIUS = 150 };
    long value = sysfs_reread(sensor->file);
    /* A sensor that is off reads far out of range. Older ones count in degrees, or in tenths. */
    if (value <= 0 || value > HOTTEST_CELSIUS * 1000L)
        return 0;
    return value <= HOTTEST_CELSIUS         ? value * 1000
           : value <= HOTTEST_CELSIUS * 10L ? value * 100
                                            : value;
}
