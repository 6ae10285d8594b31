// What the kernels are timed against.
#pragma once

namespace openmp {

void saxpy(int n, float a, const float* x, float* y);
void relu(int n, const float* x, float* y);
void sigmoid(int n, const float* x, float* y);
void blur(int side, const float* x, float* y);

}  // namespace openmp

// The algorithms of warps.cu as loops over 32 lanes, on one thread.
namespace by_hand {

void reduce(int blocks, const float* x, float* sums);
void softmax(int rows, int n, const float* x, float* y);
void layer_norm(
    int rows, int n, const float* x, const float* weight, const float* bias,
    float* y);

}  // namespace by_hand
