#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "probe/platform/system.h"
#include "probe/platform/win32.h"

namespace uncuda::probe::platform {
namespace {

// Tells a child the handle of its report's channel.
constexpr const char* kReportVariable = "_UNCUDA_REPORT_HANDLE";
HANDLE report_channel = nullptr;

struct HandleCloser {
  void operator()(HANDLE handle) const {
    CloseHandle(handle);
  }
};
using OwnedHandle = std::unique_ptr<void, HandleCloser>;

void require(bool has_succeeded) {
  if (!has_succeeded) {
    throw std::runtime_error(describe_error(GetLastError()));
  }
}

struct Pipe {
  Pipe() {
    HANDLE read_end = nullptr;
    HANDLE write_end = nullptr;
    require(CreatePipe(&read_end, &write_end, nullptr, 1 << 16) != 0);
    reader.reset(read_end);
    writer.reset(write_end);
  }

  std::string drain() const {
    DWORD size = 0;
    PeekNamedPipe(reader.get(), nullptr, 0, nullptr, &size, nullptr);
    std::string bytes(size, '\0');
    if (size > 0) {
      ReadFile(reader.get(), bytes.data(), size, &size, nullptr);
    }
    bytes.resize(size);
    return bytes;
  }

  OwnedHandle reader;
  OwnedHandle writer;
};

// Quoted as the C runtime parses it: backslashes double before a quote.
std::wstring command_line(const Names& words) {
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "\"" : " \"";
    std::size_t backslashes = 0;
    for (const char letter : word) {
      if (letter == '"') {
        line.append(backslashes + 1, '\\');
      }
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line.append(backslashes, '\\').append("\"");
  }
  return widened(line);
}

std::wstring environment_block(const VariableChanges& changes) {
  // Names have no case, and Windows wants them sorted.
  std::map<std::string, std::wstring> entries;
  for (const std::wstring& entry : environment_entries()) {
    entries[lowered(narrowed(entry.substr(0, entry.find(L'=', 1))))] = entry;
  }
  for (const auto& [name, value] : changes) {
    entries.erase(lowered(name));
    if (value) {
      entries[lowered(name)] = widened(name + "=" + *value);
    }
  }
  std::wstring block;
  for (const auto& entry : entries) {
    block += entry.second + L'\0';
  }
  return block;
}

// Closing it ends the processes in it, also when this one is killed.
OwnedHandle create_job() {
  OwnedHandle job(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
      JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  require(
      job != nullptr && SetInformationJobObject(
                            job.get(), JobObjectExtendedLimitInformation,
                            &limits, sizeof limits) != 0);
  return job;
}

// Suspended, and with no handles but these: its input, output and report.
PROCESS_INFORMATION create_process(
    const Names& command, const VariableChanges& changes,
    std::array<HANDLE, 3> handles) {
  for (HANDLE handle : handles) {
    SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  }
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<char> storage(size);
  auto* list = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage.data());
  require(InitializeProcThreadAttributeList(list, 1, 0, &size) != 0);
  const std::shared_ptr<void> deleter(list, DeleteProcThreadAttributeList);
  require(
      UpdateProcThreadAttribute(
          list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
          static_cast<void*>(handles.data()), sizeof handles, nullptr,
          nullptr) != 0);

  STARTUPINFOEXW startup{};
  startup.lpAttributeList = list;
  startup.StartupInfo.cb = sizeof startup;
  startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  startup.StartupInfo.hStdInput = handles[0];
  startup.StartupInfo.hStdOutput = startup.StartupInfo.hStdError = handles[1];
  const std::wstring program = widened(command[0]);
  std::wstring line = command_line(command);
  std::wstring block = environment_block(changes);
  PROCESS_INFORMATION started{};
  require(
      CreateProcessW(
          program.c_str(), line.data(), nullptr, nullptr, TRUE,
          CREATE_SUSPENDED | DETACHED_PROCESS | CREATE_UNICODE_ENVIRONMENT |
              EXTENDED_STARTUPINFO_PRESENT,
          block.data(), nullptr, &startup.StartupInfo, &started) != 0);
  return started;
}

// A driver's own filter might show a dialog, or start a debugger.
LONG WINAPI end_with_exception(EXCEPTION_POINTERS* exception) {
  end_at_once(static_cast<int>(exception->ExceptionRecord->ExceptionCode));
}

}  // namespace

struct Process::State {
  Pipe output;
  Pipe report;
  OwnedHandle job = create_job();
  OwnedHandle process;
};

Process::Process(const Names& command, const VariableChanges& changes)
    : state_(std::make_unique<State>()) {
  const Pipe empty_input;
  VariableChanges all = changes;
  all[kReportVariable] = std::to_string(
      reinterpret_cast<std::uintptr_t>(state_->report.writer.get()));
  const PROCESS_INFORMATION started = create_process(
      command, all,
      {empty_input.reader.get(), state_->output.writer.get(),
       state_->report.writer.get()});
  state_->process.reset(started.hProcess);
  const OwnedHandle thread(started.hThread);
  // Where jobs cannot nest this fails, and only the child itself is ended.
  AssignProcessToJobObject(state_->job.get(), started.hProcess);
  ResumeThread(thread.get());
  state_->output.writer.reset();
  state_->report.writer.reset();
}

// One that is stuck in a driver cannot even be ended, and is left behind.
Process::~Process() {
  TerminateJobObject(state_->job.get(), 1);
  TerminateProcess(state_->process.get(), 1);
  WaitForSingleObject(state_->process.get(), 200);
}

std::optional<Ending> Process::ending() {
  if (WaitForSingleObject(state_->process.get(), 0) == WAIT_TIMEOUT) {
    return std::nullopt;
  }
  DWORD status = 0;
  GetExitCodeProcess(state_->process.get(), &status);
  // An exception's code has its top bit set; exit(-1) sets them all.
  if (status < 0x80000000 || status >= 0xffff0000) {
    return Ending{false, std::to_string(static_cast<std::int32_t>(status))};
  }
  std::array<char, 32> code{};
  std::snprintf(code.data(), code.size(), "exception 0x%08lX", status);
  return Ending{
      true,
      status == EXCEPTION_ACCESS_VIOLATION ? "access violation" : code.data()};
}

std::string Process::read_output() {
  return state_->output.drain();
}

std::string Process::read_report() {
  return state_->report.drain();
}

bool become_child() {
  report_channel = reinterpret_cast<HANDLE>(static_cast<std::uintptr_t>(
      std::strtoull(variable(kReportVariable).c_str(), nullptr, 10)));
  if (report_channel == nullptr ||
      SetHandleInformation(report_channel, HANDLE_FLAG_INHERIT, 0) == 0) {
    return false;
  }
  SetErrorMode(
      SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  SetUnhandledExceptionFilter(end_with_exception);
  // A DLL's own needs are then not sought in the current folder.
  SetDllDirectoryW(L"");
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  return true;
}

void send_report(std::string_view bytes) {
  if (!write_all(report_channel, bytes)) {
    end_at_once(1);
  }
}

// ExitProcess would call each DLL.
void end_at_once(int status) {
  TerminateProcess(GetCurrentProcess(), static_cast<UINT>(status));
  std::_Exit(status);
}

}  // namespace uncuda::probe::platform
