// A graph that is ready to launch is a clone, whose nodes run one by one.
#include <algorithm>
#include <unordered_map>

#include "kernels/runtime/calls.h"
#include "kernels/runtime/checking.h"
#include "kernels/runtime/graph.h"
#include "kernels/runtime/graph_memory.h"
#include "kernels/runtime/streams.h"

using namespace uncuda::kernels;

extern "C" std::uint64_t uncuda_launch_count();

struct CUgraphExec_st {
  void prepare() {
    orders.clear();
    for_each_graph(
        *graph, [this](const CUgraph_st& it) { orders[&it] = it.in_order(); });
  }

  void launch() const {
    for (const auto& [part, nodes] : orders) {
      for (const auto& condition : part->conditions) {
        condition->value =
            condition->is_reset ? condition->initial : condition->value;
      }
      for (cudaGraphNode_t node : nodes) {
        if (node->work.parameters.type == cudaGraphNodeTypeMemAlloc &&
            node->work.memory->is_in_use()) {
          need((flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) != 0);
          node->work.memory->release();
        }
      }
    }
    run_graph(graph.get());
  }

  // As in a stream, nothing runs after a kernel has failed.
  void run_graph(cudaGraph_t part) const {
    for (cudaGraphNode_t node : orders.at(part)) {
      if (!node->is_enabled || pending_fault() != 0) {
        continue;
      }
      if (node->work.parameters.type == cudaGraphNodeTypeConditional) {
        run_conditional(node->work.parameters.conditional);
      } else if (node->bodies.empty()) {
        run(node->work);
      } else {
        run_graph(node->bodies[0]);
      }
    }
  }

  void run_conditional(const cudaConditionalNodeParams& it) const {
    const unsigned& value = reinterpret_cast<Condition*>(it.handle)->value;
    if (it.type != cudaGraphCondTypeWhile) {
      const unsigned otherwise = value == 0 ? 1 : 0;
      if (const unsigned body =
              it.type == cudaGraphCondTypeIf ? otherwise : value;
          body < it.size) {
        run_graph(it.phGraph_out[body]);
      }
      return;
    }
    // Only a kernel can end the loop, and the launch filter may leave all out.
    for (auto launches = ~std::uint64_t{0};
         value != 0 && pending_fault() == 0 &&
         launches != uncuda_launch_count();) {
      launches = uncuda_launch_count();
      run_graph(it.phGraph_out[0]);
    }
  }

  std::unique_ptr<CUgraph_st> graph;
  unsigned long long flags;
  std::unordered_map<const CUgraph_st*, std::vector<cudaGraphNode_t>> orders{};
};

namespace {

// Nodes are paired in the order in which they were made.
cudaGraphExecUpdateResultInfo compare(
    const CUgraph_st& old, const CUgraph_st& graph) {
  if (old.nodes.size() != graph.nodes.size()) {
    return {cudaGraphExecUpdateErrorTopologyChanged, nullptr, nullptr};
  }
  std::unordered_map<cudaGraphNode_t, cudaGraphNode_t> pairs;
  for (size_t at = 0; at < old.nodes.size(); ++at) {
    pairs[old.nodes[at].get()] = graph.nodes[at].get();
  }
  const auto are_paired = [&pairs](const auto& left, const auto& right) {
    return pairs.at(left.from) == right.from;
  };
  for (const auto& before : old.nodes) {
    cudaGraphNode_t node = pairs[before.get()];
    if (before->work.parameters.type != node->work.parameters.type) {
      return {cudaGraphExecUpdateErrorNodeTypeChanged, node, nullptr};
    }
    if (before->bodies.size() != node->bodies.size() ||
        !std::ranges::equal(before->edges, node->edges, are_paired)) {
      return {cudaGraphExecUpdateErrorTopologyChanged, node, nullptr};
    }
    for (size_t at = 0; at < node->bodies.size(); ++at) {
      if (const auto inner = compare(*before->bodies[at], *node->bodies[at]);
          inner.result != cudaGraphExecUpdateSuccess) {
        return inner;
      }
    }
  }
  return {};
}

// Calls go on naming the nodes of the graph that was instantiated.
void carry_over(const CUgraph_st& old, CUgraph_st& graph) {
  graph.id = old.id;
  for (size_t at = 0; at < old.nodes.size(); ++at) {
    const CUgraphNode_st& before = *old.nodes[at];
    CUgraphNode_st& node = *graph.nodes[at];
    node.original = before.original;
    node.is_enabled = before.is_enabled;
    for (size_t body = 0; body < node.bodies.size(); ++body) {
      carry_over(*before.bodies[body], *node.bodies[body]);
    }
  }
}

CUgraphNode_st& switchable(cudaGraphExec_t ready, cudaGraphNode_t node) {
  need(given(node).work.parameters.type <= cudaGraphNodeTypeMemset);
  return given(ready).graph->clone_of(node);
}

}  // namespace

cudaError_t cudaGraphInstantiate(
    cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long flags) {
  return attempt([&] {
    need(ready != nullptr);
    auto made = std::make_unique<CUgraphExec_st>(
        CUgraphExec_st{given(graph).clone(), flags});
    made->prepare();
    *ready = made.release();
  });
}

cudaError_t cudaGraphInstantiateWithFlags(
    cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiate(ready, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(
    cudaGraphExec_t* ready, cudaGraph_t graph,
    cudaGraphInstantiateParams* parameters) {
  return attempt([&] {
    given(parameters).errNode_out = nullptr;
    parameters->result_out = cudaGraphInstantiateError;
    need_success(cudaGraphInstantiate(
        ready, graph, parameters->flags & ~cudaGraphInstantiateFlagUpload));
    parameters->result_out = cudaGraphInstantiateSuccess;
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  return attempt([&] { delete &given(ready); });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t ready, cudaStream_t /*stream*/) {
  return require(ready != nullptr);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  return attempt([&] {
    need(ready != nullptr);
    need_success(pending_fault());
    forbid_in_capture(stream);
    const Issuing issuing(stream);
    ready->launch();
  });
}

cudaError_t cudaGraphExecGetFlags(
    cudaGraphExec_t ready, unsigned long long* flags) {
  return attempt([&] { given(flags) = given(ready).flags; });
}

cudaError_t cudaGraphExecGetId(cudaGraphExec_t ready, unsigned* id) {
  return attempt([&] { given(id) = given(ready).graph->id; });
}

cudaError_t cudaGraphExecUpdate(
    cudaGraphExec_t ready, cudaGraph_t graph,
    cudaGraphExecUpdateResultInfo* outcome) {
  return attempt([&] {
    given(outcome) = compare(*given(ready).graph, given(graph));
    need(
        outcome->result == cudaGraphExecUpdateSuccess,
        cudaErrorGraphExecUpdateFailure);
    auto updated = graph->clone();
    carry_over(*ready->graph, *updated);
    ready->graph = std::move(updated);
    ready->prepare();
  });
}

cudaError_t cudaGraphExecNodeSetParams(
    cudaGraphExec_t ready, cudaGraphNode_t node,
    cudaGraphNodeParams* parameters) {
  return attempt([&] {
    CUgraphNode_st& own = given(ready).graph->clone_of(node);
    if (given(parameters).type == cudaGraphNodeTypeGraph &&
        !own.bodies.empty()) {
      need(
          compare(*own.bodies[0], given(parameters->graph.graph)).result ==
          cudaGraphExecUpdateSuccess);
    }
    own.set(*parameters);
    if (!own.bodies.empty()) {
      ready->prepare();
    }
  });
}

cudaError_t cudaGraphNodeSetEnabled(
    cudaGraphExec_t ready, cudaGraphNode_t node, unsigned is_enabled) {
  return attempt([&] { switchable(ready, node).is_enabled = is_enabled != 0; });
}

cudaError_t cudaGraphNodeGetEnabled(
    cudaGraphExec_t ready, cudaGraphNode_t node, unsigned* is_enabled) {
  return attempt(
      [&] { given(is_enabled) = switchable(ready, node).is_enabled ? 1 : 0; });
}
