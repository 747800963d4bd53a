#include "library.h"

#include "events.h"

void *library_open(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) event_error("library", "%s", dlerror());
    return library;
}

void *library_symbol(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) event_error("symbol", "the library does not export %s", name);
    return symbol;
}
