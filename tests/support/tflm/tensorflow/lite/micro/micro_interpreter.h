/* A stand-in for TFLite Micro's interpreter. It computes nothing, and prints what it is asked. */
#pragma once

#include <cstring>

#include "tensorflow/lite/schema/schema_generated.h"

enum TfLiteStatus { kTfLiteOk, kTfLiteError };

#define MicroPrintf(...) (std::printf(__VA_ARGS__), std::puts(""))

enum TfLiteType { kTfLiteFloat32, kTfLiteInt8 };

struct TfLiteContext;

struct TfLiteEvalTensor {
    TfLiteType type;
};

struct TfLiteNode {
    TfLiteEvalTensor tensor;
    void *user_data;
};

struct TFLMRegistration {
    TfLiteStatus (*invoke)(TfLiteContext *, TfLiteNode *);
};

namespace tflite {

struct SoftmaxParams {};

struct MicroResourceVariables;

struct MicroOpResolver {
    unsigned capacity;
    unsigned count;
};

struct MicroAllocator {
    uint8_t *arena;
    size_t size;

    static MicroAllocator *Create(uint8_t *arena, size_t size)
    {
        static MicroAllocator allocator;
        allocator = {arena, size};
        return &allocator;
    }
};

class MicroInterpreter {
  public:
    MicroInterpreter(const Model *model, const MicroOpResolver &resolver, MicroAllocator *allocator,
                     MicroResourceVariables * = nullptr)
        : memory(*allocator), is_sound(model && resolver.count == resolver.capacity)
    {
    }

    MicroInterpreter(const Model *model, const MicroOpResolver &resolver, uint8_t *arena, size_t size)
        : MicroInterpreter(model, resolver, MicroAllocator::Create(arena, size))
    {
    }

    TfLiteStatus AllocateTensors()
    {
        MicroPrintf("allocate %zu", memory.size);
        std::memset(memory.arena, 0, memory.size);
        const bool is_aligned = reinterpret_cast<uintptr_t>(memory.arena) % 16 == 0;
        return is_sound && is_aligned ? kTfLiteOk : kTfLiteError;
    }

    TfLiteStatus ResetVariableTensor(int tensor, int subgraph = 0)
    {
        MicroPrintf("reset %d of %d", tensor, subgraph);
        return kTfLiteOk;
    }

    TfLiteStatus Invoke()
    {
        MicroPrintf("invoke");
        return kTfLiteOk;
    }

    template <typename T> T *typed_input_tensor(int) { return reinterpret_cast<T *>(memory.arena); }
    template <typename T> T *typed_output_tensor(int) { return reinterpret_cast<T *>(memory.arena); }

  private:
    MicroAllocator memory;
    bool is_sound;
};

} // namespace tflite
