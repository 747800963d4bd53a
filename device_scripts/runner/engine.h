// A loaded model, whichever API loaded it.
#pragma once

#include "libc.h"

enum { MOST_DIMENSIONS = 16 };

typedef struct {
    const void *state;
    bool (*read_inputs)(const void *state);
    int (*invoke)(const void *state);  // 0 on success.
    void (*write_outputs)(const void *state);
} Engine;
