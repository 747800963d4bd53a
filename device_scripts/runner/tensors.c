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

bool tensors_read_inputs(Interpreter *interpreter) {
    for (int i = 0; i < tflite.InterpreterGetInputTensorCount(interpreter); i++) {
        Tensor *tensor = tflite.InterpreterGetInputTensor(interpreter, i);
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

void tensors_write_outputs(Interpreter *interpreter) {
    for (int i = 0; i < tflite.InterpreterGetOutputTensorCount(interpreter); i++) {
        const Tensor *tensor = tflite.InterpreterGetOutputTensor(interpreter, i);
        const void *data = tflite.TensorData(tensor);
        char name[32];
        snprintf(name, sizeof name, "output-%d.bin", i);
        events_write_file(name, data, data ? tflite.TensorByteSize(tensor) : 0);
        event_begin("output");
        event_int("index", i);
        event_end();
    }
}
