// The host reads these; docs/runner.md lists them.
#pragma once

enum {
    EXIT_STEP_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_CANNOT_WRITE = 74,
    EXIT_TIMED_OUT = 124,
    EXIT_HOST_GONE = 125,
};
