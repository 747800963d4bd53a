// Building a model, and converting its operands to and from real numbers.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nnapi.h"

typedef struct {
    int32_t kind;
    uint32_t rank;
    const uint32_t *dims;
    float scale;
    int32_t zero_point;
} OperandType;

typedef struct {
    uint32_t axis, count;
    const float *scales;
} ChannelScales;

static void *copy_of(const void *data, size_t size) { return memcpy(malloc(size + 1), data, size); }

bool is_quantised(const Operand *operand) {
    return operand->kind == TENSOR_UINT8 || operand->kind == TENSOR_PER_CHANNEL ||
           operand->kind == TENSOR_SYMMETRIC_INT8 || operand->kind == TENSOR_INT8;
}

static float scale_at(const Operand *operand, size_t index) {
    if (!operand->channel_scales) return operand->scale;
    for (int axis = operand->rank - 1; axis > operand->channel_axis; axis--) index /= (size_t)operand->dims[axis];
    return operand->channel_scales[index % (size_t)operand->dims[operand->channel_axis]];
}

static float value_at(const Operand *operand, const uint8_t *raw, size_t index) {
    float real;
    int32_t whole;
    switch (operand->kind) {
        case FLOAT32:
        case TENSOR_FLOAT32:
            memcpy(&real, raw + index * sizeof real, sizeof real);
            return real;
        case INT32:
        case UINT32:
        case TENSOR_INT32:
            memcpy(&whole, raw + index * sizeof whole, sizeof whole);
            return (float)whole;  // A bias gets its scale from the kernel.
        case TENSOR_UINT8:
            return (float)(raw[index] - operand->zero_point) * operand->scale;
        default:
            if (!is_quantised(operand)) return raw[index];
            return (float)((int8_t)raw[index] - operand->zero_point) * scale_at(operand, index);
    }
}

void operand_read(Operand *operand, const void *raw) {
    for (size_t i = 0; i < operand->count; i++) operand->values[i] = value_at(operand, raw, i);
}

static int quantise(const Operand *operand, float value) {
    float lowest = operand->kind == TENSOR_UINT8 ? 0 : -128;
    return (int)fminf(fmaxf(roundf(value / operand->scale) + (float)operand->zero_point, lowest), lowest + 255);
}

void operand_write(const Operand *operand, void *raw) {
    if (operand->kind == TENSOR_FLOAT32) memcpy(raw, operand->values, operand->count * sizeof(float));
    for (size_t i = 0; is_quantised(operand) && i < operand->count; i++) {
        ((uint8_t *)raw)[i] = (uint8_t)quantise(operand, operand->values[i]);
    }
}

void operand_round(Operand *operand, bool to_fp16) {
    bool quantised = is_quantised(operand);
    for (size_t i = 0; (quantised || to_fp16) && i < operand->count; i++) {
        float *value = &operand->values[i];
        *value = quantised ? (float)(quantise(operand, *value) - operand->zero_point) * operand->scale
                           : (float)(_Float16)*value;
    }
}

// TFLite's host build names its shared memory, and would leave it behind after a crash. Android's is anonymous.
static void make_anonymous(int fd) {
    char link[64], path[PATH_SIZE] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && strncmp(path, "/dev/shm/", 9) == 0) unlink(path);
}

EXPORT int ANeuralNetworksMemory_createFromFd(size_t size, int protection, int fd, size_t offset, Memory **memory) {
    void *bytes = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
    if (bytes == MAP_FAILED) return UNMAPPABLE;
    if (protection & PROT_WRITE) make_anonymous(fd);  // The read-only one is the model file.
    *memory = copy_of(&(Memory){bytes, size}, sizeof(Memory));
    return NO_ERROR;
}

EXPORT void ANeuralNetworksMemory_free(Memory *memory) {
    if (memory) munmap(memory->bytes, memory->size);
    free(memory);
}

EXPORT int ANeuralNetworksModel_create(NnModel **model) {
    *model = calloc(1, sizeof(NnModel));
    return NO_ERROR;
}

EXPORT void ANeuralNetworksModel_free(NnModel *model) {
    if (!model) return;
    for (uint32_t i = 0; i < model->operand_count; i++) {
        free(model->operands[i].values);
        free(model->operands[i].channel_scales);
    }
    for (uint32_t i = 0; i < model->operation_count; i++) free(model->operations[i].inputs);
    free(model->operands);
    free(model->operations);
    free(model->inputs);
    free(model->outputs);
    free(model);
}

EXPORT int ANeuralNetworksModel_addOperand(NnModel *model, const OperandType *type) {
    if (type->rank > MAX_RANK) return BAD_DATA;
    Operand operand = {
        .kind = (OperandKind)type->kind,
        .rank = (int)type->rank,
        .count = 1,
        .scale = type->scale,
        .zero_point = type->zero_point,
    };
    for (int axis = 0; axis < operand.rank; axis++) {
        operand.dims[axis] = (int)type->dims[axis];
        operand.count *= type->dims[axis];
    }
    operand.values = calloc(operand.count + 1, sizeof(float));
    model->operands = realloc(model->operands, (model->operand_count + 1) * sizeof operand);
    model->operands[model->operand_count++] = operand;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(NnModel *model, int32_t index,
                                                                    const ChannelScales *channels) {
    model->operands[index].channel_axis = (int)channels->axis;
    model->operands[index].channel_scales = copy_of(channels->scales, channels->count * sizeof(float));
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_setOperandValue(NnModel *model, int32_t index, const void *raw, size_t size) {
    if (raw && size) operand_read(&model->operands[index], raw);
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_setOperandValueFromMemory(NnModel *model, int32_t index, const Memory *memory,
                                                          size_t offset, size_t size) {
    return ANeuralNetworksModel_setOperandValue(model, index, memory->bytes + offset, size);
}

EXPORT int ANeuralNetworksModel_addOperation(NnModel *model, int32_t type, uint32_t input_count, const uint32_t *inputs,
                                             uint32_t output_count, const uint32_t *outputs) {
    if (!input_count || !output_count) return BAD_DATA;
    Operation operation = {type, (int)input_count, copy_of(inputs, input_count * sizeof *inputs), outputs[0],
                           model->operation_count};
    model->operations = realloc(model->operations, (model->operation_count + 1) * sizeof operation);
    model->operations[model->operation_count++] = operation;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_identifyInputsAndOutputs(NnModel *model, uint32_t input_count, const uint32_t *inputs,
                                                         uint32_t output_count, const uint32_t *outputs) {
    model->inputs = copy_of(inputs, input_count * sizeof *inputs);
    model->outputs = copy_of(outputs, output_count * sizeof *outputs);
    model->output_count = output_count;
    return NO_ERROR;
}

EXPORT int ANeuralNetworksModel_relaxComputationFloat32toFloat16(NnModel *model, bool allow) {
    model->relaxed_to_fp16 = allow;
    return NO_ERROR;
}

static uint32_t reads(const Operation *operation, uint32_t operand) {
    uint32_t uses = 0;
    for (int i = 0; i < operation->input_count; i++) uses += operation->inputs[i] == operand;
    return uses;
}

// Like the real runtime, it reorders the operations with a stack. Their log lines follow this order.
EXPORT int ANeuralNetworksModel_finish(NnModel *model) {
    uint32_t count = model->operation_count, sorted = 0, top = 0;
    Operation *given = copy_of(model->operations, count * sizeof *given);
    uint32_t *ready = calloc(count + 1, sizeof *ready), *waiting = calloc(count + 1, sizeof *waiting);
    for (uint32_t op = 0; op < count; op++) {
        for (uint32_t writer = 0; writer < count; writer++) waiting[op] += reads(&given[op], given[writer].output);
        if (!waiting[op]) ready[top++] = op;
    }
    while (top) {
        const Operation *next = &given[ready[--top]];
        model->operations[sorted++] = *next;
        for (uint32_t op = 0; op < count; op++) {
            uint32_t uses = reads(&given[op], next->output);
            if (uses && !(waiting[op] -= uses)) ready[top++] = op;
        }
    }
    free(given);
    free(ready);
    free(waiting);
    return sorted == count ? NO_ERROR : BAD_DATA;
}
