// Reads the Python stack. Needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace uncuda::bindings {

// Called once, before any of the rest.
void prepare_frames();

// Both are null past the outermost frame.
nanobind::object current_frame();
nanobind::object frame_before(nanobind::handle frame);

nanobind::object code_of(nanobind::handle frame);
nanobind::object globals_of(nanobind::handle frame);
int line_of(nanobind::handle frame);

// Empty if the globals have no name. Valid while they keep it.
std::string_view module_named_in(nanobind::handle globals);

// The main thread's stack, as other threads see it.
class MainThread {
 public:
  MainThread();

  // Null on that thread itself.
  nanobind::object frame() const;

 private:
  nanobind::object frames_by_thread_;
  nanobind::object key_;
  unsigned long id_;
};

}  // namespace uncuda::bindings
