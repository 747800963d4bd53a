// The command line: a mode, then NAME=VALUE words. Names may repeat.
#pragma once

#include "libc.h"

void arguments_init(int count, char **words);

// The value of the nth word with this name, or NULL.
const char *argument_at(const char *name, int nth);
const char *argument_or(const char *name, const char *fallback);
const char *argument_required(const char *name);
int argument_int(const char *name, int fallback);

// Reads up to `most` comma-separated numbers, and returns how many there were.
int parse_numbers(const char *text, int *numbers, int most);
