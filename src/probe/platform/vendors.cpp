#include "probe/platform/vendors.h"

#include "probe/platform/system.h"

namespace uncuda::probe::platform {

Names files_in(const Names& folders, const Names& names) {
  Names files;
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      files.push_back(folder + name);
    }
  }
  return files;
}

Names candidates(
    const Names& names, const char* root_variable, const char* subfolder,
    Names folders) {
  folders.insert(folders.begin(), "");
  if (const std::string root = variable(root_variable); !root.empty()) {
    folders.insert(folders.begin(), root + "/" + subfolder + "/");
  }
  return files_in(folders, names);
}

void add_present(Names& folders, Folders roots, const Names& subfolders) {
  for (const std::string& folder :
       files_in({roots.begin(), roots.end()}, subfolders)) {
    if (is_folder(folder) && std::ranges::count(folders, folder) == 0) {
      folders.push_back(folder);
    }
  }
}

Names values_of(std::initializer_list<const char*> variables) {
  Names values;
  for (const char* name : variables) {
    if (const std::string value = variable(name); !value.empty()) {
      values.push_back(value);
    }
  }
  return values;
}

}  // namespace uncuda::probe::platform
