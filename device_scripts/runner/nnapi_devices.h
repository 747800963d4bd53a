#pragma once

#include <stdbool.h>

// Writes an event for each NNAPI device. Android 8.1 and 9 cannot list them, and yield none.
bool nnapi_list_devices(void);
