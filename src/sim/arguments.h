// Walking the arguments and results of a boxed operator.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>

namespace uncuda::sim {

using c10::IValue;

inline bool is_one_of(
    std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

inline std::span<IValue> arguments_of(
    const c10::OperatorHandle& op, c10::Stack& stack) {
  return std::span(stack).last(op.schema().arguments().size());
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

inline bool holds_tensors(const IValue& value) {
  return value.isTensorList() || value.isOptionalTensorList();
}

// Passes over those that are undefined.
inline void for_each_tensor(
    const IValue& value, c10::function_ref<void(const at::Tensor&)> visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) {
      visit(value.toTensor());
    }
  } else if (holds_tensors(value)) {
    for (const IValue& item : value.toListRef()) {
      for_each_tensor(item, visit);
    }
  }
}

// Lists are copied, because the caller may share them.
inline void convert_tensors(
    IValue& value, c10::function_ref<at::Tensor(at::Tensor)> convert) {
  if (value.isTensor()) {
    value.toTensor() = convert(std::move(value.toTensor()));
  } else if (holds_tensors(value)) {
    c10::impl::GenericList list(value.toList().elementType());
    list.reserve(value.toListRef().size());
    for (const IValue& item : value.toListRef()) {
      list.push_back(item.isTensor() ? convert(item.toTensor()) : item);
    }
    value = list;
  }
}

}  // namespace uncuda::sim
