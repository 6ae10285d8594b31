#include <uncuda/tasks/dist_worker.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "bindings/tasks/parts.h"
#include "bindings/tasks/python_calls.h"
#include "tasks/spin.h"

namespace uncuda::bindings {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using namespace tasks;

// Python's DistGraph.
struct HostGraph {
  std::shared_ptr<DistGraph> graph;
};

// Python's DistWorker.
struct Host {
  Host(int level, std::uint64_t heap_size)
      : worker(level, heap_size, {without_gil, check_signals}) {
    // Python has its own copy of the environment.
    const nb::object variables = nb::module_::import_("os").attr("environ");
    for (const char* name : kThreadCountVariables) {
      variables.attr("setdefault")(name, std::getenv(name));
    }
    living().insert(this);
  }

  ~Host() {
    living().erase(this);
  }

  static std::set<Host*>& living() {
    static auto* const hosts = new std::set<Host*>;
    return *hosts;
  }

  void close() {
    worker.close();
    // They may well refer to this object.
    functions.clear();
    lower.clear();
  }

  nb::object function(std::uint64_t id) const {
    if (id >= functions.size()) {
      throw std::runtime_error(
          "callable id " + std::to_string(static_cast<std::int64_t>(id)) +
          " is not registered");
    }
    return functions[id];
  }

  TaskFunction id_check() const {
    return [this](auto id, const auto&, const auto&) { function(id); };
  }

  TaskFunction function_runner() const {
    return [this](std::uint64_t id, const TaskArgs& args, const auto&) {
      // To wait for the GIL is to sleep, and the submitter may be about to
      // drain.
      spin_until(std::chrono::microseconds(10), [&] {
        return is_a_submitter_waiting() || is_child;
      });
      call_python([&] { refuse_lazy_result(function(id)(TaskArgs(args))); });
    };
  }

  // Calls `fn(orch, args, config)`.
  std::function<void()> orchestration(
      nb::handle fn, nb::handle args, nb::handle config) {
    return [=, this] {
      DistOrchestrator& orchestrator = worker.get_orchestrator();
      try {
        refuse_lazy_result(
            fn(nb::cast(
                   orchestrator, nb::rv_policy::reference_internal,
                   nb::find(this)),
               args,
               config.is_none() ? nb::cast(ChipCallConfig{})
                                : nb::borrow(config)));
      } catch (const nb::python_error& error) {
        if (error.matches(PyExc_KeyboardInterrupt)) {
          orchestrator.cancel();
        }
        throw;
      }
    };
  }

  void run(nb::handle fn, nb::handle args, nb::handle config) {
    worker.get_orchestrator().run(orchestration(fn, args, config));
  }

  // This one as a worker of the level above.
  ThreadWorker nested() {
    const auto is_chip_run = [](std::uint64_t callable) {
      return ChipCallable::find(reinterpret_cast<const void*>(callable))
          .has_value();
    };
    return {
        [=, this](auto callable, TaskArgs args, ChipCallConfig config) {
          call_python([&] {
            if (!is_chip_run(callable)) {
              run(function(callable), nb::cast(std::move(args)),
                  nb::cast(config, nb::rv_policy::copy));
              return;
            }
            DistOrchestrator& orchestrator = worker.get_orchestrator();
            orchestrator.run([&] {
              orchestrator.submit(
                  WorkerType::NEXT_LEVEL, callable, args, config);
            });
          });
        },
        [=, this](auto callable, const auto& args, const auto& config) {
          if (!worker.is_running()) {
            throw std::runtime_error(
                "the nested DistWorker is closed, or lacks its init()");
          }
          if (is_chip_run(callable)) {
            worker.check(WorkerType::NEXT_LEVEL, callable, args, config);
          } else {
            function(callable);
          }
        },
        attend_with_thread_state};
  }

  bool reaches(const Host& other) const {
    return this == &other ||
           std::ranges::any_of(lower, [&](const nb::object& one) {
             return nb::isinstance<Host>(one) &&
                    nb::cast<Host&>(one).reaches(other);
           });
  }

  void add_next_level_worker(const nb::object& given) {
    // ChipWorker wraps a _ChipWorker.
    const nb::object native = nb::getattr(given, "_impl", given);
    if (std::ranges::any_of(lower, [&](auto& one) { return one.is(native); })) {
      throw nb::value_error("that worker has already been added");
    }
    if (nb::isinstance<ChipWorker>(native)) {
      worker.add_next_level_worker(nb::cast<ChipWorker&>(native));
    } else if (!nb::isinstance<Host>(native)) {
      throw nb::type_error("worker must be a ChipWorker or a DistWorker");
    } else if (Host& inner = nb::cast<Host&>(native); inner.reaches(*this)) {
      throw nb::value_error("a DistWorker cannot be nested in itself");
    } else {
      worker.add_worker(WorkerType::NEXT_LEVEL, inner.nested());
    }
    lower.push_back(native);
  }

  // Before `worker`, whose threads use them until it is destroyed.
  std::vector<nb::object> functions;
  std::vector<nb::object> lower;
  nb::object mailboxes;
  bool is_child = false;
  DistWorker worker;
};

void* pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);
}

// What WorkerPool is made of.
void bind_own_children(nb::module_& module, nb::class_<Host>& host) {
  host.def(
          "_keep_mailboxes",
          [](Host& self, nb::object memory) {
            self.mailboxes = std::move(memory);
          })
      .def(
          "_add_sub_child",
          [](Host& self, std::uintptr_t mailbox, int pid) {
            self.worker.add_process(
                WorkerType::SUB,
                {pointer(mailbox), pid, true, self.id_check()});
          })
      .def(
          "_add_chip_child",
          [](Host& self, std::uintptr_t mailbox, int pid, bool is_cpu) {
            const auto check = [=](auto callable, auto& args, auto& config) {
              const void* const buffer = checked_chip_callable(callable, args);
              if (is_cpu) {
                ChipWorker::check_for_cpu(buffer, config);
              }
            };
            self.worker.add_process(
                WorkerType::NEXT_LEVEL, {pointer(mailbox), pid, true, check});
          })
      .def(
          "_serve_functions",
          [](Host& self, std::uintptr_t mailbox, int parent) {
            self.is_child = true;
            const nb::gil_scoped_release released;
            serve_mailbox(pointer(mailbox), parent, 2, self.function_runner());
          });
  module.def(
      "_serve_chip",
      [](ChipWorker& chip, std::uintptr_t mailbox, int parent) {
        serve_mailbox(
            pointer(mailbox), parent, 1,
            [&](auto callable, const auto& args, const auto& config) {
              chip.run(pointer(callable), to_chip_args(args), config);
            });
      },
      nb::call_guard<nb::gil_scoped_release>());
  module.def("_shut_down_mailbox", [](std::uintptr_t mailbox) {
    return shut_down_mailbox(pointer(mailbox));
  });
}

// Threads that run Python must end before the interpreter does.
void close_all() {
  std::vector<nb::object> hosts;
  for (Host* host : Host::living()) {
    hosts.push_back(nb::find(host));
  }
  for (const nb::object& host : hosts) {
    try {
      nb::cast<Host&>(host).close();
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
      // In use by a daemon thread, or by the level above.
    }
  }
}

}  // namespace

void bind_host(nb::module_& module) {
  module.attr("DIST_MAILBOX_SIZE") = kMailboxSize;
  module.attr("DIST_DEFAULT_HEAP_RING_SIZE") = kDefaultHeapSize;
  module.attr("DIST_MAX_RING_DEPTH") = kHeapCount;
  module.attr("DIST_MAX_SCOPE_DEPTH") = kMaxScopeDepth;
  nb::enum_<WorkerType>(module, "WorkerType")
      .value("NEXT_LEVEL", WorkerType::NEXT_LEVEL)
      .value("SUB", WorkerType::SUB);
  nb::enum_<TaskState>(module, "TaskState")
      .value("FREE", TaskState::FREE)
      .value("PENDING", TaskState::PENDING)
      .value("READY", TaskState::READY)
      .value("RUNNING", TaskState::RUNNING)
      .value("COMPLETED", TaskState::COMPLETED)
      .value("CONSUMED", TaskState::CONSUMED);
  bind_orchestrator(module);
  const nb::class_<HostGraph> graph(module, "DistGraph");

  nb::class_<Host> host(module, "DistWorker");
  host.def(
          nb::init<int, std::uint64_t>(), "level"_a,
          "heap_ring_size"_a = kDefaultHeapSize)
      .def_prop_ro("level", [](Host& self) { return self.worker.level(); })
      .def(
          "register",
          [](Host& self, nb::callable fn) {
            if (self.worker.is_running()) {
              throw std::runtime_error(
                  "functions are registered before init()");
            }
            refuse_lazy_function(fn);
            self.functions.push_back(std::move(fn));
            return self.functions.size() - 1;
          },
          "fn"_a)
      .def("add_next_level_worker", &Host::add_next_level_worker, "worker"_a)
      .def(
          "add_sub_worker",
          [](Host& self) {
            self.worker.add_worker(
                WorkerType::SUB, {self.function_runner(), self.id_check(),
                                  attend_with_thread_state});
          })
      .def(
          "add_next_level_process",
          [](Host& self, std::uintptr_t mailbox) {
            self.worker.add_process(WorkerType::NEXT_LEVEL, {pointer(mailbox)});
          },
          "mailbox_ptr"_a)
      .def(
          "add_sub_process",
          [](Host& self, std::uintptr_t mailbox) {
            self.worker.add_process(WorkerType::SUB, {pointer(mailbox)});
          },
          "mailbox_ptr"_a)
      .def("init", [](Host& self) { self.worker.init(); })
      .def("close", &Host::close)
      .def(
          "get_orchestrator",
          [](Host& self) -> auto& { return self.worker.get_orchestrator(); },
          nb::rv_policy::reference_internal)
      .def(
          "run", &Host::run, "fn"_a, "args"_a = nb::none(),
          "config"_a = nb::none())
      .def(
          "capture",
          [](Host& self, nb::handle fn, nb::handle args, nb::handle config) {
            return HostGraph{self.worker.get_orchestrator().capture(
                self.orchestration(fn, args, config))};
          },
          "fn"_a, "args"_a = nb::none(), "config"_a = nb::none())
      .def(
          "replay",
          [](Host& self, const HostGraph& captured) {
            self.worker.get_orchestrator().replay(captured.graph);
          },
          "graph"_a);
  bind_own_children(module, host);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(close_all));
}

}  // namespace uncuda::bindings
