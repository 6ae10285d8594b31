// What a host runtime library exports. An `int` result is 0, or negative for a
// failure.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

// Null on failure.
void* create_device_context();
void destroy_device_context(void* context);
int set_device(void* context, int device_id);
int finalize_device(void* context);
// The size of the scratch memory that the caller supplies as `runtime`.
std::size_t get_runtime_size();
// `callable` is a ChipCallableHeader, and `args` a ChipStorageTaskArgs.
int run_runtime(
    void* context, void* runtime, const void* callable, const void* args,
    int block_dim, int aicpu_thread_num, int device_id,
    const std::uint8_t* aicpu_binary, std::size_t aicpu_size,
    const std::uint8_t* aicore_binary, std::size_t aicore_size,
    int enable_profiling, int enable_dump_tensor);

// The rest is optional.

// Why this thread's last call failed.
const char* uncuda_last_error();
// Where the last run put its trace and tensor dump, or "".
const char* uncuda_last_output_dir(void* context);
// The running thread calls `must_stop(data)` now and then, and ends the run if
// it returns true.
void uncuda_set_interruption(
    void* context, bool (*must_stop)(void*), void* data);
// Whether a run could start. Any thread may call it at any time.
int uncuda_check(const void* callable, int block_dim, int aicpu_thread_num);
// A graph outlives its context, and is replayed by one context at a time.
int uncuda_capture(
    void* context, const void* callable, const void* args, int block_dim,
    int aicpu_thread_num, int enable_profiling, int enable_dump_tensor,
    void** graph);
int uncuda_replay(void* context, void* graph);
void uncuda_destroy_graph(void* graph);
}
#pragma GCC visibility pop
