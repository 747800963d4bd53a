// dlopen and dlsym, with each failure written as an event.
#pragma once

#include "libc.h"

void *library_open(const char *path);
void *library_symbol(void *library, const char *name);

// Stores the symbol in a function pointer; true if it exists.
#define BIND(pointer, library, name) (((pointer) = (__typeof__(pointer))library_symbol(library, name)) != NULL)
