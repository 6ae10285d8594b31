// Graphs, their nodes, and the work that a node or a stream is given. A graph
// is used by one thread at a time, as in CUDA.
#pragma once

#include <uncuda/cuda/parts/graphs.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace uncuda::kernels {

class GraphMemory;
using Attributes = std::map<cudaLaunchAttributeID, cudaLaunchAttributeValue>;

struct Work {
  cudaGraphNodeParams parameters{};
  // What the parameters point to, where that was the caller's.
  std::shared_ptr<void> storage{};
  std::shared_ptr<GraphMemory> memory{};
  // If set, it is run in place of a kernel whose parameters are not known.
  std::function<void()> opaque{};
  Attributes attributes{};
};

cudaGraphNodeParams parameters_for(cudaGraphNodeType type);
// Checks them, and takes copies of what they point to, but not of graphs.
Work work_of(const cudaGraphNodeParams& parameters);
// All but the kinds of work that have graphs inside.
void run(const Work& work);

// A conditional handle is the address of one, which kernels write to.
struct Condition {
  unsigned value;
  unsigned initial;
  bool is_reset;
};

// Unique in the process, from 1.
std::uint64_t new_id();

}  // namespace uncuda::kernels

struct CUgraphNode_st {
  struct Edge {
    cudaGraphNode_t from;
    cudaGraphEdgeData data;
  };

  CUgraphNode_st(cudaGraph_t graph, uncuda::kernels::Work work);
  CUgraphNode_st(const CUgraphNode_st&) = delete;
  CUgraphNode_st& operator=(const CUgraphNode_st&) = delete;
  ~CUgraphNode_st();

  // Gives it another child graph, or other work of its kind.
  void set(const cudaGraphNodeParams& parameters);

  cudaGraph_t graph;
  uncuda::kernels::Work work;
  std::vector<Edge> edges;
  // Its own: a child graph, or the bodies of a conditional.
  std::vector<cudaGraph_t> bodies;
  std::uint64_t id = uncuda::kernels::new_id();
  // The id of the node that it is a clone of.
  std::uint64_t original = 0;
  bool is_enabled = true;
};

struct CUgraph_st {
  CUgraphNode_st& add(
      uncuda::kernels::Work work, std::vector<CUgraphNode_st::Edge> edges);
  std::unique_ptr<CUgraph_st> clone() const;
  // Also inside its nodes. Throws if there is none.
  CUgraphNode_st& clone_of(cudaGraphNode_t original) const;
  // Each node after those that it depends on. Throws if there is a cycle.
  std::vector<cudaGraphNode_t> in_order() const;

  std::vector<std::unique_ptr<CUgraphNode_st>> nodes;
  std::vector<std::shared_ptr<uncuda::kernels::Condition>> conditions;
  // One for each reference that it holds.
  std::vector<std::shared_ptr<CUuserObject_st>> objects;
  std::uint64_t id = uncuda::kernels::new_id();
  // A node owns it.
  bool is_body = false;
};

namespace uncuda::kernels {

// Throws unless they are different nodes of the graph.
std::vector<CUgraphNode_st::Edge> edges_from(
    const CUgraph_st& graph, const cudaGraphNode_t* nodes,
    const cudaGraphEdgeData* data, std::size_t count);

// Calls it for the graph and for each inside it.
void for_each_graph(
    const CUgraph_st& graph,
    const std::function<void(const CUgraph_st&)>& visit);

}  // namespace uncuda::kernels
