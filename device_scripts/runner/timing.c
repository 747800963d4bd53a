#include "timing.h"

#include "clock.h"
#include "events.h"
#include "profiler.h"

enum { NS_PER_MS = 1000000, KEPT_PER_WINDOW = 1000 };

static bool timed_invoke(const Entry *entry, int64_t *elapsed) {
    int64_t started = now_ns();
    int status = entry_invoke(entry);
    *elapsed = now_ns() - started;
    if (status != STATUS_OK) event_error("invoke", "the inference failed (status %d)", status);
    profiler_report();
    return status == STATUS_OK;
}

bool timing_measure(const Entry *entry, const char *phase, int least, int most, int budget_ms) {
    if (most <= 0) return true;
    event_step(phase);
    int64_t *samples = calloc((size_t)most, sizeof *samples);
    int64_t stop_at = now_ns() + (int64_t)budget_ms * NS_PER_MS;
    int count = 0;
    bool succeeded = samples != NULL;
    while (succeeded && count < most && (count < least || now_ns() < stop_at)) {
        succeeded = timed_invoke(entry, &samples[count]);
        count += succeeded;
    }
    event_begin("timings");
    event_text("phase", phase);
    event_int64s("ns", samples, count);
    event_end();
    return succeeded;
}

bool timing_sustain(const Entry *entry, int windows, int window_ms) {
    static int64_t latest[KEPT_PER_WINDOW];
    if (windows > 0) event_step("sustain");
    int64_t started = now_ns();
    for (int window = 1; window <= windows; window++) {
        int64_t count = 0, ends_at = started + (int64_t)window * window_ms * NS_PER_MS;
        for (int slot = 0; now_ns() < ends_at; count++, slot = slot + 1 < KEPT_PER_WINDOW ? slot + 1 : 0) {
            if (!timed_invoke(entry, &latest[slot])) return false;
        }
        if (!count) continue;  // One inference outlasted this window.
        event_begin("window");
        event_int("ended_ns", now_ns() - started);
        event_int("count", count);
        event_int64s("ns", latest, count < KEPT_PER_WINDOW ? (int)count : KEPT_PER_WINDOW);
        event_end();
    }
    return true;
}
