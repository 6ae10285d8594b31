#include "tasks/cpu_runtime/recorder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "tasks/cpu_runtime/fatal.h"
#include "tasks/cpu_runtime/rows.h"

namespace uncuda::tasks::cpu {
namespace {

using std::to_string;

Fatal cannot_write(const std::string& path) {
  const std::string reason = std::strerror(errno);
  return {kBadArguments, "cannot write to " + path + ": " + reason};
}

// Not by printf, whose decimal point depends on the locale.
std::string microseconds(std::chrono::nanoseconds time) {
  return to_string(time.count() / 1000) + "." +
         to_string(1000 + time.count() % 1000).substr(1);
}

int thread_number() {
  static std::atomic<int> count = 0;
  thread_local const int number = ++count;
  return number;
}

}  // namespace

Recorder::Recorder(bool traces, bool dumps) {
  const char* chosen = std::getenv("UNCUDA_TASKS_OUTPUT_DIR");
  const std::string parent =
      chosen != nullptr && *chosen != '\0' ? chosen : "outputs";
  folder_ = parent + "/run-XXXXXX";
  for (std::size_t end = 0;
       (end = folder_.find('/', end + 1)) != std::string::npos;) {
    mkdir(folder_.substr(0, end).c_str(), 0777);
  }
  if (mkdtemp(folder_.data()) == nullptr) {
    throw cannot_write(parent);
  }
  if (traces) {
    trace_ = create("trace.json");
    std::fputs(
        R"({"traceEvents": [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "chip run"}})",
        trace_.get());
  }
  if (dumps) {
    index_ = create("tensors.jsonl");
  }
}

Recorder::File Recorder::create(const std::string& name) const {
  File file(std::fopen((folder_ + "/" + name).c_str(), "wbe"));
  if (!file) {
    throw cannot_write(folder_);
  }
  return file;
}

void Recorder::flush(const File& file) const {
  if (file && (std::fflush(file.get()) != 0 || std::ferror(file.get()) != 0)) {
    throw cannot_write(folder_);
  }
}

// Each entry is one call of stdio, which locks the file.
void Recorder::trace(const Call& call, Clock::time_point start) {
  const auto end = Clock::now();
  std::fprintf(
      trace_.get(),
      ",\n"
      R"({"ph": "X", "pid": 1, "tid": %d, "name": "kernel %d", "cat": "%s", )"
      R"("ts": %s, "dur": %s, "args": {"task": %s, "block": %d}})",
      thread_number(), call.func_id, call.core,
      microseconds(start - origin_).c_str(), microseconds(end - start).c_str(),
      to_string(call.task).c_str(), call.block);
}

void Recorder::dump(
    std::uint64_t task, int slot, const char* stage, const Tensor& tensor) {
  const std::string name = "task" + to_string(task) + "-arg" + to_string(slot) +
                           "-" + stage + ".bin";
  const File file = create(name);
  for_each_row(tensor, [&](const char* data, std::size_t size) {
    std::fwrite(data, 1, size, file.get());
  });
  flush(file);
  std::string shape;
  for (std::uint32_t dim = 0; dim < tensor.ndims; ++dim) {
    shape += dim == 0 ? "" : ", ";
    shape += to_string(tensor.shapes[dim]);
  }
  std::fprintf(
      index_.get(),
      R"({"task": %s, "arg": %d, "stage": "%s", "dtype": "%s", )"
      R"("shape": [%s], "file": "%s"})"
      "\n",
      to_string(task).c_str(), slot, stage, get_dtype_name(tensor.dtype),
      shape.c_str(), name.c_str());
}

void Recorder::finish() {
  if (trace_) {
    std::fputs("]}\n", trace_.get());
  }
  flush(trace_);
  flush(index_);
}

}  // namespace uncuda::tasks::cpu
