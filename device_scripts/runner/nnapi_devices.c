#include "nnapi_devices.h"

#include "events.h"
#include "library.h"

typedef struct NnapiDevice NnapiDevice;

static struct {
    int (*count)(uint32_t *count);
    int (*device)(uint32_t index, NnapiDevice **device);
    int (*name)(const NnapiDevice *device, const char **name);
    int (*version)(const NnapiDevice *device, const char **version);
    int (*type)(const NnapiDevice *device, int32_t *type);
    int (*feature_level)(const NnapiDevice *device, int64_t *level);
} nnapi;

static bool bind_functions(void *library) {
    return BIND(nnapi.count, library, "ANeuralNetworks_getDeviceCount") &&
           BIND(nnapi.device, library, "ANeuralNetworks_getDevice") &&
           BIND(nnapi.name, library, "ANeuralNetworksDevice_getName") &&
           BIND(nnapi.version, library, "ANeuralNetworksDevice_getVersion") &&
           BIND(nnapi.type, library, "ANeuralNetworksDevice_getType") &&
           BIND(nnapi.feature_level, library, "ANeuralNetworksDevice_getFeatureLevel");
}

static bool report_device(uint32_t index) {
    NnapiDevice *device;
    const char *name, *version;
    int32_t type;
    int64_t level;
    if (nnapi.device(index, &device) || nnapi.name(device, &name) || nnapi.version(device, &version) ||
        nnapi.type(device, &type) || nnapi.feature_level(device, &level)) {
        event_error("nnapi", "NNAPI could not describe device %u", index);
        return false;
    }
    event_begin("nnapi_device");
    event_text("name", name);
    event_text("version", version);
    event_int("type", type);
    event_int("feature_level", level);
    event_end();
    return true;
}

bool nnapi_list_devices(void) {
    event_step("list_devices");
    void *library = library_open("libneuralnetworks.so");
    if (!library) return false;
    if (!dlsym(library, "ANeuralNetworks_getDeviceCount")) return true;
    if (!bind_functions(library)) return false;

    uint32_t count;
    if (nnapi.count(&count) != 0) {
        event_error("nnapi", "NNAPI could not count its devices");
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!report_device(i)) return false;
    }
    return true;
}
