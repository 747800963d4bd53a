// Runs inferences and reports how long each took. Nothing is written between them, so that nothing disturbs them.
#pragma once

#include "engine.h"

// The first inference, the warm-up, the timed ones and any sustained run, as the command line asks.
bool timing_run(const Engine *engine);
