// Moves raw tensors between files and the interpreter.
#pragma once

#include "tflite_abi.h"

// Fills input N from the Nth input= file.
bool tensors_read_inputs(Interpreter *interpreter);

// Writes output N to output-N.bin.
void tensors_write_outputs(Interpreter *interpreter);
