#include "redirect/audience.h"

#include <utility>

namespace uncuda::redirect {

void Audience::set(std::string module, View view) {
  rules_.insert_or_assign(std::move(module), view);
}

View Audience::view_of(std::string_view module) const {
  while (true) {
    if (const auto rule = rules_.find(module); rule != rules_.end()) {
      return rule->second;
    }
    const auto dot = module.rfind('.');
    if (dot == std::string_view::npos) {
      return default_view_;
    }
    module = module.substr(0, dot);
  }
}

}  // namespace uncuda::redirect
