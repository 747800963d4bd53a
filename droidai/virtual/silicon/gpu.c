// Stands in for TFLite's GPU delegate.
#include <stdio.h>
#include <string.h>

#include "stand_in.h"

static GpuOptions options;
static char refusals[2048];

static bool start(void) {
    if (setting_number("gpu", "opencl") && !(options.flags & GPU_OPENGL_ONLY)) {
        tflite_log("INFO", "Initialized OpenCL-based API.");
        return true;
    }
    const char *no_opencl =
        "Can not open OpenCL library on this device - dlopen failed: library \"libOpenCL.so\" not found";
    if (options.flags & GPU_OPENCL_ONLY) {
        tflite_log("ERROR", "TfLiteGpuDelegate Init: %s", no_opencl);
        return false;
    }
    if (!(options.flags & GPU_OPENGL_ONLY)) tflite_log("ERROR", "%s\nFalling back to OpenGL", no_opencl);
    if (!setting_number("gpu", "present")) {
        tflite_log("ERROR", "TfLiteGpuDelegate Init: eglGetDisplay returned nullptr");
        return false;
    }
    tflite_log("INFO", "Initialized OpenGL-based API.");
    return true;
}

static bool note_refusal(Context *context, int code, const char *name) {
    (void)context, (void)code;
    char line[128];
    snprintf(line, sizeof line, "%s: Operation is not supported.\n", name);
    if (!strstr(refusals, line)) strncat(refusals, line, sizeof refusals - strlen(refusals) - 1);
    return false;
}

static void report(Context *context, int taken, int total, int partitions) {
    const char *heading = "Following operations are not supported by GPU delegate:";
    if (*refusals && taken) {
        context->report_error(context,
                              "%s\n%s%d operations will run on the GPU, and the remaining %d operations will "
                              "run on the CPU.",
                              heading, refusals, taken, total - taken);
    } else if (*refusals) {
        context->report_error(context,
                              "%s\n%sNo operations will run on the GPU, and all %d operations will run on "
                              "the CPU.",
                              heading, refusals, total);
    }
    tflite_log("INFO", "Created %d GPU delegate kernels.", partitions);
}

EXPORT GpuOptions TfLiteGpuDelegateOptionsV2Default(void) {
    return (GpuOptions){.allow_precision_loss = -1, .priorities = {1}, .flags = GPU_QUANTIZED, .max_partitions = 1};
}

EXPORT Delegate *TfLiteGpuDelegateV2Create(const GpuOptions *given) {
    options = *given;
    tflite_log("INFO", "Created TensorFlow Lite delegate for GPU.");
    return stand_in_create((Vendor){
        .table = "gpu",
        .kernel_name = "TfLiteGpuDelegateV2",
        .max_partitions = options.max_partitions > 0 ? options.max_partitions : 1,
        .fp16 = options.allow_precision_loss > 0,
        .cache_folder = options.serialization_dir,
        .model_token = options.model_token,
        .start = start,
        .on_refusal = note_refusal,
        .on_partitioned = report,
    });
}

EXPORT void TfLiteGpuDelegateV2Delete(Delegate *delegate) { stand_in_destroy(delegate); }
