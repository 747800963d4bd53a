#include "process.h"

#include "arguments.h"
#include "events.h"

enum { MOST_CPUS = 1024, LINE_SIZE = 256 };

static bool is_valid(int cpu) { return cpu >= 0 && cpu < MOST_CPUS; }

void process_pin(const char *cpus) {
    int listed[MOST_CPUS], count = parse_numbers(cpus, listed, MOST_CPUS);
    uint32_t mask[MOST_CPUS / 32] = {0};
    for (int i = 0; i < count; i++) {
        if (is_valid(listed[i])) mask[listed[i] >> 5] |= 1u << (listed[i] & 31);
    }
    // Read back, because Android silently leaves out the cores that are offline or outside the process's cpuset.
    bool pinned = sched_setaffinity(0, sizeof mask, mask) == 0 && sched_getaffinity(0, sizeof mask, mask) == 0;
    int granted = 0;
    for (int i = 0; pinned && i < count; i++) {
        int cpu = listed[i];
        if (is_valid(cpu) && mask[cpu >> 5] >> (cpu & 31) & 1) listed[granted++] = cpu;
    }
    event_begin("pinned");
    event_ints("cpus", listed, granted);
    event_end();
}

// Not getrusage, whose peak includes that of the shell which this process replaced.
void process_report_memory(void) {
    static const char label[] = "VmHWM:";
    char line[LINE_SIZE];
    FILE *status = fopen("/proc/self/status", "re");
    if (!status) return;
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, label, sizeof label - 1) != 0) continue;
        event_begin("memory");
        event_int("peak_kb", atoi(line + sizeof label - 1));
        event_end();
    }
    fclose(status);
}
