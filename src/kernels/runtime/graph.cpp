#include "kernels/runtime/graph.h"

#include <uncuda/cuda/parts/streams.h>

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "checks/modes.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/checking.h"
#include "kernels/runtime/copies.h"
#include "kernels/runtime/graph_memory.h"
#include "kernels/runtime/kernels.h"
#include "kernels/runtime/streams.h"

namespace uncuda::kernels {

std::uint64_t new_id() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

cudaGraphNodeParams parameters_for(cudaGraphNodeType type) {
  cudaGraphNodeParams parameters{};
  parameters.type = type;
  return parameters;
}

Work work_of(const cudaGraphNodeParams& parameters) {
  Work work{parameters};
  cudaGraphNodeParams& own = work.parameters;
  switch (own.type) {
    case cudaGraphNodeTypeKernel:
      work.storage = keep_arguments(own.kernel);
      break;
    case cudaGraphNodeTypeMemcpy:
      checked(own.memcpy.copyParams);
      break;
    case cudaGraphNodeTypeMemset:
      check(own.memset);
      break;
    case cudaGraphNodeTypeHost:
      need(own.host.fn != nullptr);
      break;
    case cudaGraphNodeTypeWaitEvent:
    case cudaGraphNodeTypeEventRecord:
      need(own.eventRecord.event != nullptr);
      break;
    case cudaGraphNodeTypeMemAlloc: {
      const auto grants =
          given(own.alloc.accessDescs, own.alloc.accessDescCount);
      auto kept = std::make_shared<std::vector<cudaMemAccessDesc>>(
          grants.begin(), grants.end());
      own.alloc.accessDescs = kept->data();
      work.storage = std::move(kept);
      work.memory = std::make_shared<GraphMemory>(
          own.alloc.bytesize, own.alloc.poolProps.location.id);
      own.alloc.dptr = work.memory->address();
      break;
    }
    case cudaGraphNodeTypeMemFree:
      work.memory = GraphMemory::at(own.free.dptr);
      need(work.memory != nullptr);
      break;
    case cudaGraphNodeTypeConditional: {
      const auto [handle, kind, size, bodies, context] = own.conditional;
      need(
          handle != 0 && size != 0 &&
          (kind == cudaGraphCondTypeSwitch ||
           size <= (kind == cudaGraphCondTypeIf ? 2U : 1U)));
      break;
    }
    case cudaGraphNodeTypeGraph:
      need(own.graph.graph != nullptr);
      break;
    default:
      need(own.type == cudaGraphNodeTypeEmpty);
  }
  return work;
}

void run(const Work& work) {
  const cudaGraphNodeParams& it = work.parameters;
  const Running running;
  switch (it.type) {
    case cudaGraphNodeTypeKernel:
      return work.opaque ? work.opaque() : run(it.kernel, work.attributes);
    case cudaGraphNodeTypeMemcpy:
      return run(it.memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      return run(it.memset);
    case cudaGraphNodeTypeHost:
      // It may tell the host that the stream has got this far.
      note_host_wait();
      return given(it.host.fn)(it.host.userData);
    case cudaGraphNodeTypeEventRecord:
      return need_success(cudaEventRecord(it.eventRecord.event));
    case cudaGraphNodeTypeWaitEvent:
      return checks::events().waited_for_event(
          checked_stream(nullptr), it.eventRecord.event);
    case cudaGraphNodeTypeMemAlloc:
      return work.memory->acquire();
    case cudaGraphNodeTypeMemFree:
      return need(work.memory->release());
    default:
      return;
  }
}

std::vector<CUgraphNode_st::Edge> edges_from(
    const CUgraph_st& graph, const cudaGraphNode_t* nodes,
    const cudaGraphEdgeData* data, std::size_t count) {
  std::vector<CUgraphNode_st::Edge> edges;
  for (cudaGraphNode_t node : given(nodes, count)) {
    need(
        given(node).graph == &graph &&
        std::ranges::count(edges, node, &CUgraphNode_st::Edge::from) == 0);
    edges.push_back(
        {node, data == nullptr ? cudaGraphEdgeData{} : data[edges.size()]});
  }
  return edges;
}

void for_each_graph(
    const CUgraph_st& graph,
    const std::function<void(const CUgraph_st&)>& visit) {
  visit(graph);
  for (const auto& node : graph.nodes) {
    for (cudaGraph_t body : node->bodies) {
      for_each_graph(*body, visit);
    }
  }
}

namespace {

// The node's parameters then name its own graphs.
void adopt(CUgraphNode_st& node, std::unique_ptr<CUgraph_st> body) {
  body->is_body = true;
  node.bodies.push_back(body.release());
  if (cudaGraphNodeParams& it = node.work.parameters;
      it.type == cudaGraphNodeTypeGraph) {
    it.graph.graph = node.bodies[0];
  } else {
    it.conditional.phGraph_out = node.bodies.data();
  }
}

void make_bodies(CUgraphNode_st& node) {
  const cudaGraphNodeParams& it = node.work.parameters;
  if (it.type == cudaGraphNodeTypeGraph) {
    const bool is_moved =
        it.graph.ownership == cudaGraphChildGraphOwnershipMove &&
        !it.graph.graph->is_body;
    adopt(
        node, is_moved ? std::unique_ptr<CUgraph_st>(it.graph.graph)
                       : it.graph.graph->clone());
  }
  while (it.type == cudaGraphNodeTypeConditional &&
         node.bodies.size() < it.conditional.size) {
    adopt(node, std::make_unique<CUgraph_st>());
  }
}

}  // namespace
}  // namespace uncuda::kernels

using namespace uncuda::kernels;

CUgraphNode_st::CUgraphNode_st(cudaGraph_t graph, Work work)
    : graph(graph), work(std::move(work)) {}

CUgraphNode_st::~CUgraphNode_st() {
  for (cudaGraph_t body : bodies) {
    delete body;
  }
}

void CUgraphNode_st::set(const cudaGraphNodeParams& parameters) {
  need(
      parameters.type == work.parameters.type && !work.memory &&
      parameters.type != cudaGraphNodeTypeConditional);
  Work other = work_of(parameters);
  other.attributes = std::move(work.attributes);
  work = std::move(other);
  const std::unique_ptr<CUgraph_st> old(bodies.empty() ? nullptr : bodies[0]);
  bodies.clear();
  make_bodies(*this);
}

CUgraphNode_st& CUgraph_st::add(
    Work work, std::vector<CUgraphNode_st::Edge> edges) {
  auto node = std::make_unique<CUgraphNode_st>(this, std::move(work));
  node->edges = std::move(edges);
  make_bodies(*node);
  return *nodes.emplace_back(std::move(node));
}

std::unique_ptr<CUgraph_st> CUgraph_st::clone() const {
  auto copy = std::make_unique<CUgraph_st>();
  copy->conditions = conditions;
  copy->objects = objects;
  std::unordered_map<cudaGraphNode_t, cudaGraphNode_t> twins;
  for (const auto& node : nodes) {
    CUgraphNode_st& twin = *copy->nodes.emplace_back(
        std::make_unique<CUgraphNode_st>(copy.get(), node->work));
    twins[node.get()] = &twin;
    twin.original = node->id;
    twin.edges = node->edges;
    for (cudaGraph_t body : node->bodies) {
      adopt(twin, body->clone());
    }
  }
  for (const auto& twin : copy->nodes) {
    for (CUgraphNode_st::Edge& edge : twin->edges) {
      edge.from = twins[edge.from];
    }
  }
  return copy;
}

CUgraphNode_st& CUgraph_st::clone_of(cudaGraphNode_t original) const {
  const std::uint64_t wanted = given(original).id;
  cudaGraphNode_t found = nullptr;
  for_each_graph(*this, [&](const CUgraph_st& graph) {
    for (const auto& node : graph.nodes) {
      found = node->original == wanted ? node.get() : found;
    }
  });
  return given(found);
}

std::vector<cudaGraphNode_t> CUgraph_st::in_order() const {
  enum class State { kUnseen, kOpen, kPlaced };
  std::unordered_map<cudaGraphNode_t, State> states;
  std::vector<cudaGraphNode_t> order;
  // Each node that waits for others to be placed, and the next edge to try.
  std::vector<std::pair<cudaGraphNode_t, std::size_t>> path;
  const auto visit = [&](cudaGraphNode_t node) {
    need(states[node] != State::kOpen);
    if (states[node] == State::kUnseen) {
      states[node] = State::kOpen;
      path.emplace_back(node, 0);
    }
  };
  for (const auto& first : nodes) {
    for (visit(first.get()); !path.empty();) {
      if (auto& [node, next] = path.back(); next < node->edges.size()) {
        visit(node->edges[next++].from);
      } else {
        states[node] = State::kPlaced;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}
