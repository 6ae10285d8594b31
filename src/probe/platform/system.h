// What the doctor asks of the operating system. All text, paths included, is
// UTF-8.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "probe/text.h"

namespace uncuda::probe::platform {

// The system

enum class System { kLinux, kMacos, kWindows };
System this_system();

// For advice: where the loader is told of more folders, and where drivers leave
// their errors.
std::string library_path_variable();
std::string driver_log();

struct Release {
  // As Python's platform.system(), platform.version() and platform.machine().
  std::string name;
  std::string version;
  std::string machine;
  // As in "Linux-6.8.0-x86_64".
  std::string summary;
  bool is_wsl = false;
  bool is_container = false;
};
Release release();

// As `string_view::find`, by the quickest way that the system has.
std::size_t find_bytes(
    std::string_view text, std::string_view wanted, std::size_t from = 0);

// Hardware

struct Processor {
  std::string name;
  std::int64_t logical_cores = 0;
  std::uint64_t total_bytes = 0;
  std::optional<std::uint64_t> available_bytes;
  // By Linux's names for them.
  Names half_instructions;
};
Processor processor();

struct PciDevice {
  // As in "0000:3b:00.0". Empty if unknown.
  std::string address;
  unsigned vendor_id = 0;
  unsigned id = 0;
  unsigned base_class = 0;
  // Empty if it has none of its own.
  std::string driver;
};
// In the order of their addresses. Throws if the system does not list them.
std::vector<PciDevice> pci_devices();
// By vendor, the driver's file that this user may not open.
std::map<std::string, std::string> denied_device_files();

// Variables and files. Nothing here throws for one that is missing.

std::optional<std::string> find_variable(const char* name);
// Empty if it is not set.
inline std::string variable(const char* name) {
  return find_variable(name).value_or("");
}
Names variable_names();

// A path's own conversions would use Windows's legacy code page.
using Path = std::filesystem::path;
Path to_path(std::string_view text);
std::string to_utf8(const Path& path);

bool is_present(const std::string& path);
bool is_folder(const std::string& path);
std::string home_folder();
// As a shell finds it.
std::optional<std::string> find_program(const std::string& name);

// Shared libraries

// Whether libraries that are loaded later are bound to its symbols too.
enum class Scope { kLocal, kGlobal };

struct Loaded {
  // Null if it did not load.
  void* handle = nullptr;
  // The file that was chosen.
  std::string path;
  std::string error;
  // The file is there, but it or something that it needs does not load.
  bool is_broken = false;
};
// A name without a folder is sought as the system's loader seeks it.
Loaded load_library(const std::string& name, Scope scope);
void unload_library(void* handle);
bool is_loaded(const std::string& name);
void* find_symbol(void* handle, const char* symbol);
// The library or program that holds the address. Empty if none does.
std::string file_at(const void* address);

// Child processes

// No value removes the variable.
using VariableChanges = std::map<std::string, std::optional<std::string>>;

struct Ending {
  bool has_crashed = false;
  // The kind of crash, or else the exit status.
  std::string how;
};

// It has a channel for its report, apart from what it prints. Destroying this
// ends it, and all that it has started.
class Process {
 public:
  // Throws std::runtime_error, with the system's reason.
  Process(const Names& command, const VariableChanges& changes);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Empty while it runs.
  std::optional<Ending> ending();
  // Each gives what has arrived since it was last called, without waiting.
  std::string read_output();
  std::string read_report();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// In such a process: takes the channel, and sees that a crash leaves neither a
// dialog nor a core file. False if there is no channel.
bool become_child();
// Ends the process if the parent has gone.
void send_report(std::string_view bytes);
// Runs no library's exit handlers.
[[noreturn]] void end_at_once(int status);

// This program

std::string own_program();
// The name of a program's file, which on Windows ends in ".exe".
std::string program_file(const std::string& name);

enum class Stream { kOutput, kErrors };
// False if it could not all be written.
bool print(std::string_view text, Stream stream);
// Whether its window would close as it ends, as after a double click.
bool is_alone_on_console();

}  // namespace uncuda::probe::platform
