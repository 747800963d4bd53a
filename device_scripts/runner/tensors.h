// Moves raw tensors between files and the interpreter.
#pragma once

#include "entry.h"

// Fills input N from the Nth input= file.
bool tensors_read_inputs(const Entry *entry);

// Writes output N to output-N.bin.
void tensors_write_outputs(const Entry *entry);
