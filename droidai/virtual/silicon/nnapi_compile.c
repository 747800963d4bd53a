// Chooses a device for each operation, and logs that choice as the profile's Android release would.
#include <stdio.h>
#include <stdlib.h>

#include "nnapi.h"

#define PLAN_LOG(...) (is_verbose("compilation") ? logcat('I', "ExecutionPlan", __VA_ARGS__) : (void)0)

static const char *log_name(const Device *device) {
    return device->type == DEVICE_CPU && android_level() < 29 ? "CPU" : device->name;
}

static Compilation *new_compilation(NnModel *model) {
    Compilation *compilation = calloc(1, sizeof *compilation);
    compilation->model = model;
    compilation->placement = calloc(model->operation_count + 1, sizeof *compilation->placement);
    return compilation;
}

EXPORT int ANeuralNetworksCompilation_create(NnModel *model, Compilation **created) {
    const Device *devices;
    Compilation *compilation = *created = new_compilation(model);
    compilation->may_fall_back = true;
    compilation->candidate_count = list_devices(&devices);
    for (uint32_t i = 0; i < compilation->candidate_count; i++) compilation->candidates[i] = &devices[i];
    return NO_ERROR;
}

EXPORT int ANeuralNetworksCompilation_createForDevices(NnModel *model, const Device *const *devices, uint32_t count,
                                                       Compilation **created) {
    Compilation *compilation = *created = new_compilation(model);
    for (uint32_t i = 0; i < count; i++) compilation->candidates[compilation->candidate_count++] = devices[i];
    return NO_ERROR;
}

// Returns an index into the candidates, or -1. The CPU is listed last, and wins only against a slow driver.
static int choose_device(const Compilation *compilation, const bool *answered, uint32_t index) {
    const Operation *operation = &compilation->model->operations[index];
    char label[64];
    snprintf(label, sizeof label, android_level() >= 31 ? "%s:%u" : "%s", operation_name(operation->type), index);
    int best = -1;
    for (uint32_t i = 0; i < compilation->candidate_count; i++) {
        const Device *device = compilation->candidates[i];
        if (!answered[i] || !device_supports(device, compilation->model, operation)) {
            if (android_level() >= 28) PLAN_LOG("Device %s can't do operation %s", log_name(device), label);
        } else if (best < 0 || (device->type == DEVICE_CPU && setting_number("nnapi", "slower_than_cpu"))) {
            best = (int)i;
        }
    }
    if (best < 0) {
        logcat('E', "ExecutionPlan", "No driver can do operation %s", operation_name(operation->type));
    } else if (android_level() < 29) {
        PLAN_LOG("ModelBuilder::findBestDeviceForEachOperation(%s) = %d", label, best);
    } else {
        PLAN_LOG("ModelBuilder::findBestDeviceForEachOperation(%s) = %d (%s)", label, best,
                 compilation->candidates[best]->name);
    }
    return best;
}

static void log_simple_plan(const Device *device) {
    if (android_level() >= 33) {
        logcat('I', "ExecutionPlan", "ExecutionPlan::SimpleBody::finish: compilation finished successfully on %s",
               device->name);
    }
    PLAN_LOG("SIMPLE for %s", log_name(device));
}

static void log_compound_plan(const Compilation *compilation) {
    if (android_level() >= 33) {
        logcat('I', "ExecutionPlan", "ExecutionPlan::CompoundBody::finish: compilation finished successfully");
    }
    for (uint32_t op = 0, step = 0; op < compilation->model->operation_count; op++) {
        const Device *device = compilation->placement[op];
        if (op && device == compilation->placement[op - 1]) continue;
        PLAN_LOG(android_level() >= 30 ? "Step#%u: execute on %s" : "ExecutionStep#%u for %s", step++,
                 log_name(device));
    }
}

static int place_on_cpu(Compilation *compilation) {
    const Device *cpu = compilation->candidates[compilation->candidate_count - 1];
    for (uint32_t op = 0; op < compilation->model->operation_count; op++) compilation->placement[op] = cpu;
    if (android_level() >= 33) log_simple_plan(cpu);
    return NO_ERROR;
}

static int fail_or_fall_back(Compilation *compilation) {
    log_driver_error("prepareModel", "GENERAL_FAILURE");
    if (!compilation->may_fall_back) return OP_FAILED;
    if (android_level() >= 29 && is_verbose("compilation")) {
        logcat('I', "CompilationBuilder", "CompilationBuilder::finish with CPU fallback");
    }
    return place_on_cpu(compilation);
}

EXPORT int ANeuralNetworksCompilation_finish(Compilation *compilation) {
    bool answered[MAX_DEVICES], uses_driver = false, uses_several = false;
    for (uint32_t i = 0; i < compilation->candidate_count; i++)
        answered[i] = query_succeeds(compilation->candidates[i]);
    if (android_level() < 29) {
        PLAN_LOG("ModelBuilder::partitionTheWork: deviceCount = %u, operationCount = %u", compilation->candidate_count,
                 compilation->model->operation_count);
        if (compilation->candidate_count == 1) return place_on_cpu(compilation);
    }
    int chosen = 0;
    for (uint32_t op = 0; op < compilation->model->operation_count; op++) {
        chosen = choose_device(compilation, answered, op);
        if (chosen < 0) return BAD_DATA;
        compilation->placement[op] = compilation->candidates[chosen];
        uses_driver |= compilation->placement[op]->type != DEVICE_CPU;
        uses_several |= compilation->placement[op] != compilation->placement[0];
    }
    const Device *last = compilation->candidates[chosen];
    if (!uses_several)
        PLAN_LOG("ModelBuilder::partitionTheWork: only one best device: %d = %s", chosen, log_name(last));
    if (uses_driver) begin_compilation("nnapi", compilation->cache_folder, compilation->token);
    if (uses_driver && has_fault("nnapi", "compile_fails")) return fail_or_fall_back(compilation);
    uses_several ? log_compound_plan(compilation) : log_simple_plan(last);
    return NO_ERROR;
}

EXPORT void ANeuralNetworksCompilation_free(Compilation *compilation) {
    if (compilation) free(compilation->placement);
    free(compilation);
}

// The hints are written down for tests to see that they arrived.
EXPORT int ANeuralNetworksCompilation_setPreference(Compilation *compilation, int32_t preference) {
    logcat('D', "virtual-nnapi", "preference %d", preference);
    return compilation && preference >= 0 && preference <= 2 ? NO_ERROR : BAD_DATA;
}

EXPORT int ANeuralNetworksCompilation_setCaching(Compilation *compilation, const char *folder, const uint8_t *token) {
    logcat('D', "virtual-nnapi", "caching in %s", folder);
    if (!compilation || !token) return BAD_DATA;
    snprintf(compilation->cache_folder, PATH_SIZE, "%s", folder);
    for (int i = 0; i < TOKEN_SIZE; i++) snprintf(&compilation->token[2 * i], 3, "%02x", token[i]);
    return NO_ERROR;
}

EXPORT int ANeuralNetworksCompilation_setPriority(Compilation *compilation, int priority) {
    return compilation && priority > 0 ? NO_ERROR : BAD_DATA;
}
