#pragma once

#include "libc.h"

static inline int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.seconds * 1000000000 + now.nanoseconds;
}
