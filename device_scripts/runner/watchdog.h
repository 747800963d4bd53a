#pragma once

#include "libc.h"

// Ends the process after timeout_ms (0: never), or, if watch_host, once standard input closes.
// adbd closes it when the host goes away, and signals only its direct child.
bool watchdog_start(int timeout_ms, bool watch_host);
