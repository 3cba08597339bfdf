/* A stand-in for what TFLite Micro gives a kernel. A node has one tensor, its input and output. */
#pragma once

#include "tensorflow/lite/micro/micro_interpreter.h"

namespace tflite::micro {

inline const TfLiteEvalTensor *GetEvalInput(TfLiteContext *, TfLiteNode *node, int) { return &node->tensor; }
inline TfLiteEvalTensor *GetEvalOutput(TfLiteContext *, TfLiteNode *node, int) { return &node->tensor; }
inline int GetTensorShape(const TfLiteEvalTensor *) { return 0; }
template <typename T> T *GetTensorData(const TfLiteEvalTensor *) { return nullptr; }

} // namespace tflite::micro
