#include "watchdog.h"

#include "clock.h"
#include "exit_status.h"

enum { TICK_MS = 100 };

static int64_t deadline_ns;
static struct pollfd host = {.events = POLLIN};

static void *watch(void *unused) {
    (void)unused;
    for (;;) {
        char ignored[64];
        if (poll(&host, 1, TICK_MS) > 0 && read(host.fd, ignored, sizeof ignored) <= 0) _exit(EXIT_HOST_GONE);
        if (deadline_ns && now_ns() > deadline_ns) _exit(EXIT_TIMED_OUT);
    }
}

bool watchdog_start(int timeout_ms, bool watch_host) {
    deadline_ns = timeout_ms ? now_ns() + (int64_t)timeout_ms * 1000000 : 0;
    host.fd = watch_host ? STDIN : -1;  // poll skips a negative descriptor.
    unsigned long thread;
    return pthread_create(&thread, NULL, watch, NULL) == 0;
}
