// This process's share of the phone: the cores that it may use, and the memory that it took.
#pragma once

// Keeps this thread, and every thread that it starts later, on a comma-separated list of CPUs.
void process_pin(const char *cpus);

void process_report_memory(void);
