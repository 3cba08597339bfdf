/* A stand-in for TFLite Micro's resolver, with the builtin operators of esp-tflite-micro 1.3.8. */
#pragma once

#include "tensorflow/lite/micro/micro_interpreter.h"

namespace tflite {

inline TFLMRegistration Register_SOFTMAX()
{
    return {[](TfLiteContext *, TfLiteNode *) { return MicroPrintf("stock softmax"), kTfLiteOk; }};
}

#define ADD(name) TfLiteStatus Add##name() { return ++count <= size ? kTfLiteOk : kTfLiteError; }

template <unsigned size> struct MicroMutableOpResolver : MicroOpResolver {
    MicroMutableOpResolver() : MicroOpResolver{size, 0} {}

    ADD(Abs) ADD(Add) ADD(AddN) ADD(ArgMax) ADD(ArgMin) ADD(AssignVariable) ADD(AveragePool2D)
    ADD(BatchMatMul) ADD(BatchToSpaceNd) ADD(BroadcastArgs) ADD(BroadcastTo) ADD(CallOnce) ADD(Cast)
    ADD(Ceil) ADD(Concatenation) ADD(Conv2D) ADD(Cos) ADD(CumSum) ADD(DepthToSpace)
    ADD(DepthwiseConv2D) ADD(Dequantize) ADD(Div) ADD(DynamicUpdateSlice) ADD(Elu)
    ADD(EmbeddingLookup) ADD(Equal) ADD(Exp) ADD(ExpandDims) ADD(Fill) ADD(Floor) ADD(FloorDiv)
    ADD(FloorMod) ADD(FullyConnected) ADD(Gather) ADD(GatherNd) ADD(Greater) ADD(GreaterEqual)
    ADD(HardSwish) ADD(If) ADD(L2Normalization) ADD(L2Pool2D) ADD(LeakyRelu) ADD(Less)
    ADD(LessEqual) ADD(Log) ADD(LogSoftmax) ADD(LogicalAnd) ADD(LogicalNot) ADD(LogicalOr)
    ADD(Logistic) ADD(MaxPool2D) ADD(Maximum) ADD(Mean) ADD(Minimum) ADD(MirrorPad) ADD(Mul)
    ADD(Neg) ADD(NotEqual) ADD(Pack) ADD(Pad) ADD(PadV2) ADD(Prelu) ADD(Quantize) ADD(ReadVariable)
    ADD(ReduceAll) ADD(ReduceMax) ADD(ReduceMin) ADD(Relu) ADD(Relu6) ADD(Reshape)
    ADD(ResizeBilinear) ADD(ResizeNearestNeighbor) ADD(ReverseV2) ADD(Round) ADD(Rsqrt)
    ADD(SelectV2) ADD(Shape) ADD(Sin) ADD(Slice) ADD(Softmax) ADD(SpaceToBatchNd) ADD(SpaceToDepth)
    ADD(Split) ADD(SplitV) ADD(Sqrt) ADD(Square) ADD(SquaredDifference) ADD(Squeeze)
    ADD(StridedSlice) ADD(Sub) ADD(Sum) ADD(Svdf) ADD(Tanh) ADD(Transpose) ADD(TransposeConv)
    ADD(UnidirectionalSequenceLSTM) ADD(Unpack) ADD(VarHandle) ADD(While) ADD(ZerosLike)

    /* Tries the kernel at once, on an int8 layer and on a float one. */
    TfLiteStatus AddSoftmax(const TFLMRegistration &kernel)
    {
        SoftmaxParams parameters;
        TfLiteNode nodes[] = {{{kTfLiteInt8}, &parameters}, {{kTfLiteFloat32}, &parameters}};
        for (TfLiteNode &node : nodes) {
            kernel.invoke(nullptr, &node);
        }
        return AddSoftmax();
    }
};

#undef ADD

} // namespace tflite
