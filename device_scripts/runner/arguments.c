#include "arguments.h"

#include "exit_status.h"

static char **names;
static const char **values;
static int argument_count;

void arguments_init(int count, char **words) {
    names = words;
    values = calloc((size_t)count + 1, sizeof *values);
    argument_count = count;
    for (int i = 0; i < count; i++) {
        char *equals = strchr(words[i], '=');
        if (!equals) {
            dprintf(STDERR, "runner: expected NAME=VALUE, got %s\n", words[i]);
            _exit(EXIT_USAGE);
        }
        *equals = '\0';
        values[i] = equals + 1;
    }
}

const char *argument_at(const char *name, int nth) {
    for (int i = 0; i < argument_count; i++) {
        if (strcmp(names[i], name) == 0 && nth-- == 0) return values[i];
    }
    return NULL;
}

const char *argument_or(const char *name, const char *fallback) {
    const char *value = argument_at(name, 0);
    return value ? value : fallback;
}

const char *argument_required(const char *name) {
    const char *value = argument_at(name, 0);
    if (!value) {
        dprintf(STDERR, "runner: %s=VALUE is required\n", name);
        _exit(EXIT_USAGE);
    }
    return value;
}

int argument_int(const char *name, int fallback) {
    const char *value = argument_at(name, 0);
    return value ? atoi(value) : fallback;
}

int parse_numbers(const char *text, int *numbers, int most) {
    int count = 0;
    for (const char *at = text; at && *at && count < most; at = strchr(at, ',')) {
        at += *at == ',';
        numbers[count++] = atoi(at);
    }
    return count;
}
