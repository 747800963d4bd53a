// Stands in for Arm NN's delegate, which moves layers to its next backend without telling TFLite.
#include <stdio.h>
#include <string.h>

#include "stand_in.h"

static bool has_gpu, has_cpu, logs_warnings;

static const char *layer_type(const char *op) {
    static const char *const layers[][2] = {
        {"CONV_2D", "Convolution2d"},
        {"DEPTHWISE_CONV_2D", "DepthwiseConvolution2d"},
        {"PAD", "Pad"},
        {"MAX_POOL_2D", "Pooling2d"},
        {"AVERAGE_POOL_2D", "Pooling2d"},
        {"PRELU", "Prelu"},
        {"SOFTMAX", "Softmax"},
        {"FULLY_CONNECTED", "FullyConnected"},
        {"ADD", "ElementwiseBinary"},
    };
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        if (strcmp(layers[i][0], op) == 0) return layers[i][1];
    }
    return "StandIn";
}

// The profile's refusals are the GPU backend's.
static bool pass_to_next_backend(Context *context, int code, const char *name) {
    if (has_gpu) tflite_log("WARNING", "%s: not supported by armnn: refused by the profile", name);
    if (!has_cpu) context->report_error(context, "Operator %s [%d] is not supported by armnn_delegate.", name, code);
    if (has_cpu && has_gpu && logs_warnings) {
        printf(
            "Warning: WARNING: Layer of type %s is not supported on requested backend GpuAcc for input data type "
            "Float32 and output data type Float32 (reason: refused by the profile), falling back to the next "
            "backend.\n",
            layer_type(name));
    }
    return has_cpu;
}

EXPORT Delegate *tflite_plugin_create_delegate(const char **keys, const char **values, size_t count,
                                               void (*report_error)(const char *)) {
    char backends[PROPERTY_SIZE], *rest;
    const char *requested = plugin_option(keys, values, count, "backends");
    snprintf(backends, sizeof backends, "%s", *requested ? requested : "CpuRef");
    logs_warnings = list_has("trace,debug,info,warning", plugin_option(keys, values, count, "logging-severity"));
    for (char *name = strtok_r(backends, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        bool is_gpu = strcmp(name, "GpuAcc") == 0 && setting_number("armnn", "gpu");
        bool is_cpu = list_has("CpuAcc,CpuRef", name);
        tflite_log("INFO", "TfLiteArmnnDelegate: %s backend %s", is_gpu || is_cpu ? "Added" : "Requested unknown",
                   name);
        has_gpu |= is_gpu;
        has_cpu |= is_cpu;
    }
    if (!has_gpu && !has_cpu) {
        report_error("TfLiteArmnnDelegate: No known backend specified.");
        return NULL;
    }
    tflite_log("INFO", "TfLiteArmnnDelegate: Created TfLite ArmNN delegate.");
    return stand_in_create((Vendor){
        .table = "armnn",
        .kernel_name = "TfLiteArmNnDelegate",
        .fp16 = list_has("1,true", plugin_option(keys, values, count, "reduce-fp32-to-fp16")),
        .hides_partitioning = true,
        .on_refusal = pass_to_next_backend,
    });
}

EXPORT void tflite_plugin_destroy_delegate(Delegate *delegate) { stand_in_destroy(delegate); }
