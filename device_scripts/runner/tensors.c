#include "tensors.h"

#include "arguments.h"
#include "events.h"
#include "runtime.h"

static size_t file_size(const char *path) {
    size_t size = 0;
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    while (fgetc(file) >= 0) size++;
    fclose(file);
    return size;
}

static bool read_exactly(const char *path, void *into, size_t size) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool exact = (size == 0 || (into && fread(into, 1, size, file) == size)) && fgetc(file) < 0;
    fclose(file);
    return exact;
}

bool tensors_read_inputs(const Entry *entry) {
    Tensor *tensor;
    for (int i = 0; (tensor = entry_input(entry, i)); i++) {
        const char *path = argument_at("input", i);
        // A string tensor has no size until it is given one.
        if (path && tflite.TensorType(tensor) == TYPE_STRING) tflite.TensorRealloc(file_size(path), tensor);
        size_t size = tflite.TensorByteSize(tensor);
        if (!path || !read_exactly(path, tflite.TensorData(tensor), size)) {
            event_error("input", "input %d needs a file of %zu bytes", i, size);
            return false;
        }
    }
    return true;
}

void tensors_write_outputs(const Entry *entry) {
    const Tensor *tensor;
    for (int i = 0; (tensor = entry_output(entry, i)); i++) {
        const void *data = tflite.TensorData(tensor);
        char name[32];
        snprintf(name, sizeof name, "output-%d.bin", i);
        events_write_file(name, data, data ? tflite.TensorByteSize(tensor) : 0);
        int shape[MOST_DIMENSIONS], rank = 0;
        for (; rank < tflite.TensorNumDims(tensor) && rank < MOST_DIMENSIONS; rank++) {
            shape[rank] = tflite.TensorDim(tensor, rank);
        }
        event_begin("output");
        event_int("index", i);
        event_ints("shape", shape, rank);
        event_end();
    }
}
