// nvidia-smi.exe: hands the script `nvidia-smi` beside it to the Python that
// uncuda is installed for. Programs find only an .exe by its bare name.
#include <windows.h>

#include <cstdio>
#include <string>
#include <string_view>

namespace {

constexpr DWORD kLongestPath = 32768;
constexpr int kCannotRun = 126;

int fail(const char* reason) {
  std::fprintf(stderr, "uncuda: nvidia-smi: %s\n", reason);
  return kCannotRun;
}

// What follows the program's name, with its quoting as it came.
std::wstring_view arguments() {
  const std::wstring_view line = GetCommandLineW();
  bool is_quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    is_quoted ^= line[at] == L'"';
    if (!is_quoted && (line[at] == L' ' || line[at] == L'\t')) {
      return line.substr(at);
    }
  }
  return {};
}

// `nvidia-smi -l` runs until it is ended, and Python must end with it.
void end_children_with_this_process() {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  HANDLE job = CreateJobObjectW(nullptr, nullptr);
  SetInformationJobObject(
      job, JobObjectExtendedLimitInformation, &limits, sizeof(limits));
  AssignProcessToJobObject(job, GetCurrentProcess());
}

}  // namespace

int main() {
  std::wstring python(kLongestPath, L'\0');
  python.resize(
      GetEnvironmentVariableW(L"_UNCUDA_PYTHON", python.data(), kLongestPath));
  if (python.empty()) {
    return fail("it needs the variables that `uncuda run` sets");
  }
  std::wstring script(kLongestPath, L'\0');
  script.resize(GetModuleFileNameW(nullptr, script.data(), kLongestPath));
  script.resize(script.rfind(L'.'));
  std::wstring line = L'"' + python + L"\" \"" + script + L'"';
  line += arguments();

  end_children_with_this_process();
  STARTUPINFOW startup{};
  GetStartupInfoW(&startup);
  PROCESS_INFORMATION child{};
  if (CreateProcessW(
          python.c_str(), line.data(), nullptr, nullptr, TRUE, 0, nullptr,
          nullptr, &startup, &child) == 0) {
    return fail("cannot start the Python that _UNCUDA_PYTHON names");
  }
  WaitForSingleObject(child.hProcess, INFINITE);
  DWORD status = kCannotRun;
  GetExitCodeProcess(child.hProcess, &status);
  return static_cast<int>(status);
}
