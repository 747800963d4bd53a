// Runs inferences and reports how long each took. Nothing is written between them, so that nothing disturbs them.
#pragma once

#include "entry.h"

// Runs up to `most` inferences, but stops after `least` once the time budget is spent.
bool timing_measure(const Entry *entry, const char *phase, int least, int most, int budget_ms);

// Runs without a pause for windows x window_ms, and reports each window as it ends.
bool timing_sustain(const Entry *entry, int windows, int window_ms);
