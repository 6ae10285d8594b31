// The calls that make, read and change the structure of a graph.
#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>

#include "kernels/runtime/calls.h"
#include "kernels/runtime/graph.h"

using namespace uncuda::kernels;

struct CUuserObject_st {
  void* data;
  cudaHostFn_t destroy;
  std::atomic<unsigned> references;
};

namespace {

using Edge = CUgraphNode_st::Edge;

// Without an array, CUDA gives the count. A longer one is padded with zeros.
template <typename T>
void give_list(const std::vector<T>& list, T* to, size_t room) {
  for (size_t at = 0; to != nullptr && at < room; ++at) {
    to[at] = at < list.size() ? list[at] : T{};
  }
}

struct Edges {
  void give(
      cudaGraphNode_t* sources, cudaGraphNode_t* targets,
      cudaGraphEdgeData* details, size_t* count) const {
    give_list(from, sources, given(count));
    give_list(to, targets, *count);
    give_list(data, details, *count);
    *count = sources == nullptr && targets == nullptr
                 ? from.size()
                 : std::min(*count, from.size());
  }

  std::vector<cudaGraphNode_t> from, to;
  std::vector<cudaGraphEdgeData> data;
};

// Null stands for any node.
Edges edges_between(
    const CUgraph_st& graph, cudaGraphNode_t from, cudaGraphNode_t to) {
  Edges found;
  for (const auto& node : graph.nodes) {
    for (const Edge& edge : node->edges) {
      if ((from == nullptr || edge.from == from) &&
          (to == nullptr || node.get() == to)) {
        found.from.push_back(edge.from);
        found.to.push_back(node.get());
        found.data.push_back(edge.data);
      }
    }
  }
  return found;
}

cudaError_t give_nodes(
    cudaGraph_t graph, bool only_roots, cudaGraphNode_t* nodes, size_t* count) {
  return attempt([&] {
    Edges found;
    for (const auto& node : given(graph).nodes) {
      if (!only_roots || node->edges.empty()) {
        found.from.push_back(node.get());
      }
    }
    found.give(nodes, nullptr, nullptr, count);
  });
}

bool remove_edge(CUgraphNode_st& node, cudaGraphNode_t from) {
  return std::erase_if(
             node.edges, [&](const Edge& it) { return it.from == from; }) != 0;
}

const char* label_of(cudaGraphNodeType type) {
  static constexpr std::array kLabels{
      "kernel",
      "copy",
      "fill",
      "host function",
      "child graph",
      "empty",
      "wait for event",
      "record event",
      "",
      "",
      "allocate",
      "free",
      "",
      "conditional"};
  return kLabels.at(type);
}

}  // namespace

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return attempt([&] {
    need(graph != nullptr && flags == 0);
    *graph = new CUgraph_st;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return attempt([&] {
    need(!given(graph).is_body);
    delete graph;
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return attempt([&] {
    need(clone != nullptr);
    *clone = given(graph).clone().release();
  });
}

cudaError_t cudaGraphNodeFindInClone(
    cudaGraphNode_t* found, cudaGraphNode_t original, cudaGraph_t clone) {
  return attempt([&] { given(found) = &given(clone).clone_of(original); });
}

cudaError_t cudaGraphAddNode_v2(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
    const cudaGraphEdgeData* edges, size_t count,
    cudaGraphNodeParams* parameters) {
  return attempt([&] {
    need(node != nullptr);
    auto from = edges_from(given(graph), after, edges, count);
    *node = &graph->add(work_of(given(parameters)), std::move(from));
    const cudaGraphNodeParams& made = (*node)->work.parameters;
    if (made.type == cudaGraphNodeTypeMemAlloc) {
      parameters->alloc.dptr = made.alloc.dptr;
    } else if (made.type == cudaGraphNodeTypeConditional) {
      parameters->conditional.phGraph_out = made.conditional.phGraph_out;
    }
  });
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) {
  return attempt([&] {
    need(!given(node).work.memory);
    auto& nodes = node->graph->nodes;
    for (const auto& other : nodes) {
      remove_edge(*other, node);
    }
    std::erase_if(nodes, [&](const auto& it) { return it.get() == node; });
  });
}

cudaError_t cudaGraphAddDependencies_v2(
    cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
    const cudaGraphEdgeData* edges, size_t count) {
  return attempt([&] {
    for (size_t at = 0; at < given(from, count).size(); ++at) {
      CUgraphNode_st& node = given(given(to, count)[at]);
      need(
          node.graph == graph && given(from[at]).graph == graph &&
          from[at] != &node &&
          std::ranges::count(node.edges, from[at], &Edge::from) == 0);
      node.edges.push_back(
          {from[at], edges == nullptr ? cudaGraphEdgeData{} : edges[at]});
    }
  });
}

cudaError_t cudaGraphRemoveDependencies_v2(
    cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
    const cudaGraphEdgeData* /*edges*/, size_t count) {
  return attempt([&] {
    for (size_t at = 0; at < given(from, count).size(); ++at) {
      CUgraphNode_st& node = given(given(to, count)[at]);
      need(node.graph == graph && remove_edge(node, from[at]));
    }
  });
}

cudaError_t cudaGraphGetNodes(
    cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return give_nodes(graph, false, nodes, count);
}

cudaError_t cudaGraphGetRootNodes(
    cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return give_nodes(graph, true, nodes, count);
}

cudaError_t cudaGraphGetEdges_v2(
    cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
    cudaGraphEdgeData* edges, size_t* count) {
  return attempt([&] {
    edges_between(given(graph), nullptr, nullptr).give(from, to, edges, count);
  });
}

cudaError_t cudaGraphNodeGetDependencies_v2(
    cudaGraphNode_t node, cudaGraphNode_t* before, cudaGraphEdgeData* edges,
    size_t* count) {
  return attempt([&] {
    edges_between(*given(node).graph, nullptr, node)
        .give(before, nullptr, edges, count);
  });
}

cudaError_t cudaGraphNodeGetDependentNodes_v2(
    cudaGraphNode_t node, cudaGraphNode_t* after, cudaGraphEdgeData* edges,
    size_t* count) {
  return attempt([&] {
    edges_between(*given(node).graph, node, nullptr)
        .give(nullptr, after, edges, count);
  });
}

cudaError_t cudaGraphNodeGetType(
    cudaGraphNode_t node, cudaGraphNodeType* type) {
  return attempt([&] { given(type) = given(node).work.parameters.type; });
}

cudaError_t cudaGraphNodeGetContainingGraph(
    cudaGraphNode_t node, cudaGraph_t* graph) {
  return attempt([&] { given(graph) = given(node).graph; });
}

cudaError_t cudaGraphNodeGetLocalId(cudaGraphNode_t node, unsigned* id) {
  return attempt([&] { given(id) = given(node).id; });
}

cudaError_t cudaGraphNodeGetToolsId(
    cudaGraphNode_t node, unsigned long long* id) {
  return attempt([&] { given(id) = given(node).id; });
}

cudaError_t cudaGraphGetId(cudaGraph_t graph, unsigned* id) {
  return attempt([&] { given(id) = given(graph).id; });
}

cudaError_t cudaGraphConditionalHandleCreate(
    cudaGraphConditionalHandle* handle, cudaGraph_t graph, unsigned initial,
    unsigned flags) {
  return attempt([&] {
    auto made = std::make_shared<Condition>(
        Condition{initial, initial, (flags & cudaGraphCondAssignDefault) != 0});
    given(handle) = reinterpret_cast<std::uintptr_t>(made.get());
    given(graph).conditions.push_back(std::move(made));
  });
}

// It shows the kinds of node and the edges, whatever the flags ask for.
cudaError_t cudaGraphDebugDotPrint(
    cudaGraph_t graph, const char* path, unsigned /*flags*/) {
  return attempt([&] {
    need(graph != nullptr);
    std::ofstream file(&given(path));
    file << "digraph dot {\n";
    for_each_graph(*graph, [&file](const CUgraph_st& part) {
      file << "subgraph cluster_" << part.id << " {\n";
      for (const auto& node : part.nodes) {
        file << node->id << " [label=\"" << label_of(node->work.parameters.type)
             << "\"];\n";
        for (const Edge& edge : node->edges) {
          file << edge.from->id << " -> " << node->id << ";\n";
        }
      }
      file << "}\n";
    });
    need((file << "}\n" << std::flush).good(), cudaErrorOperatingSystem);
  });
}

cudaError_t cudaUserObjectCreate(
    cudaUserObject_t* object, void* data, cudaHostFn_t destroy,
    unsigned references, unsigned flags) {
  return attempt([&] {
    need(
        object != nullptr && destroy != nullptr && references != 0 &&
        flags == cudaUserObjectNoDestructorSync);
    *object = new CUuserObject_st{data, destroy, references};
  });
}

cudaError_t cudaUserObjectRetain(cudaUserObject_t object, unsigned count) {
  return attempt([&] { given(object).references += count; });
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  return attempt([&] {
    need(count <= given(object).references);
    if (object->references.fetch_sub(count) == count) {
      object->destroy(object->data);
      delete object;
    }
  });
}

cudaError_t cudaGraphRetainUserObject(
    cudaGraph_t graph, cudaUserObject_t object, unsigned count,
    unsigned flags) {
  return attempt([&] {
    need(graph != nullptr);
    given(object).references +=
        (flags & cudaGraphUserObjectMove) != 0 ? 0 : count;
    for (unsigned at = 0; at < count; ++at) {
      graph->objects.emplace_back(
          object, [](cudaUserObject_t it) { cudaUserObjectRelease(it); });
    }
  });
}

cudaError_t cudaGraphReleaseUserObject(
    cudaGraph_t graph, cudaUserObject_t object, unsigned count) {
  return attempt([&] {
    auto& objects = given(graph).objects;
    for (unsigned at = 0; at < count; ++at) {
      const auto found = std::ranges::find_if(
          objects, [&](const auto& it) { return it.get() == object; });
      need(found != objects.end());
      objects.erase(found);
    }
  });
}
