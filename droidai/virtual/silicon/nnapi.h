// A stand-in for Android's NNAPI runtime and one vendor driver. TFLite's real delegate is its caller.
#pragma once

#include <stdint.h>

#include "phone.h"

enum { NO_ERROR = 0, BAD_DATA = 4, OP_FAILED = 5, UNMAPPABLE = 7, DEAD_OBJECT = 14 };
enum { DEVICE_CPU = 2, DEVICE_ACCELERATOR = 4 };
enum { MAX_RANK = 8, MAX_DEVICES = 8, TOKEN_SIZE = 32, RUNTIME_LEVEL = 1000008 };

typedef enum {
    FLOAT32 = 0,
    INT32 = 1,
    UINT32 = 2,
    TENSOR_FLOAT32 = 3,
    TENSOR_INT32 = 4,
    TENSOR_UINT8 = 5,
    BOOL = 6,
    TENSOR_PER_CHANNEL = 11,
    TENSOR_SYMMETRIC_INT8 = 13,
    TENSOR_INT8 = 14,
} OperandKind;

typedef struct {
    OperandKind kind;
    int rank, dims[MAX_RANK];
    size_t count;
    float scale, *channel_scales;
    int zero_point, channel_axis;
    float *values;  // Every type is held as real numbers; quantised ones are rounded to their grid.
} Operand;

typedef struct {
    int type, input_count;
    uint32_t *inputs, output, given_at;
} Operation;

typedef struct {
    Operand *operands;
    Operation *operations;
    uint32_t operand_count, operation_count, *inputs, *outputs, output_count;
    bool relaxed_to_fp16;
} NnModel;

typedef struct {
    char name[PROPERTY_SIZE];
    int type;
    int64_t level;
    bool idle;  // Listed, but takes no operation.
} Device;

typedef struct {
    NnModel *model;
    const Device *candidates[MAX_DEVICES], **placement;
    uint32_t candidate_count;
    bool may_fall_back;
    char cache_folder[PATH_SIZE], token[2 * TOKEN_SIZE + 1];
} Compilation;

typedef struct {
    uint8_t *bytes;
    size_t size;
} Memory;

// nnapi_model.c
bool is_quantised(const Operand *operand);
void operand_read(Operand *operand, const void *raw);
void operand_write(const Operand *operand, void *raw);
void operand_round(Operand *operand, bool to_fp16);

// nnapi_driver.c: devices[count - 1] is nnapi-reference.
uint32_t list_devices(const Device **devices);
bool device_supports(const Device *device, const NnModel *model, const Operation *operation);
bool query_succeeds(const Device *device);
bool is_verbose(const char *topic);
void log_driver_error(const char *call, const char *status);

// nnapi_kernels.c
const char *operation_name(int type);
bool can_compute(const NnModel *model, const Operation *operation);
void compute(NnModel *model, const Operation *operation);
