// The memory of a graph's allocation nodes. Its address is fixed from when the
// node is made, and it is in use from when that runs until it is freed.
#pragma once

#include <memory>

namespace uncuda::kernels {

class GraphMemory : public std::enable_shared_from_this<GraphMemory> {
 public:
  GraphMemory(std::size_t bytes, int device);
  GraphMemory(const GraphMemory&) = delete;
  GraphMemory& operator=(const GraphMemory&) = delete;
  ~GraphMemory();

  // Null if no graph has memory there.
  static std::shared_ptr<GraphMemory> at(const void* address);

  void* address() const {
    return address_;
  }
  bool is_in_use() const;
  // It then outlives its graph.
  void acquire();
  // False if it was not in use.
  bool release();

 private:
  void* address_;
  std::size_t bytes_;
  int device_;
  std::shared_ptr<GraphMemory> in_use_;
};

bool release_graph_memory(const void* address);

}  // namespace uncuda::kernels
