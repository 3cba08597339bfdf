/* A stand-in for TFLite Micro's own softmax. It prints that it was called. */
#pragma once

#include "tensorflow/lite/micro/micro_interpreter.h"

namespace tflite::reference_ops {

inline void Softmax(const SoftmaxParams &, int, const int8_t *, int, int8_t *) { MicroPrintf("plain softmax"); }

} // namespace tflite::reference_ops
