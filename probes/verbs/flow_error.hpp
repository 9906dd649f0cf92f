#pragma once

#include <infiniband/verbs.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "record/flow.hpp"

namespace fabric_probe {

/// Ends one flow, and becomes its FlowFailure. The node and its other flows go on.
class FlowError : public std::runtime_error {
 public:
  FlowError(FailureCause cause, const std::string& detail, std::optional<int> completion_status = std::nullopt)
      : std::runtime_error(detail), cause_(cause), completion_status_(completion_status) {}

  FailureCause cause() const { return cause_; }

  FlowFailure at(FlowStage stage, FlowRole role) const {
    return {
        .stage = stage, .cause = cause_, .seen_at = role, .completion_status = completion_status_, .detail = what()};
  }

 private:
  FailureCause cause_;
  std::optional<int> completion_status_;
};

/// "ibv_create_qp: Cannot allocate memory".
std::string call_failed(std::string_view call, int error);

[[noreturn]] void throw_bad_completion(const ibv_wc& completion);

inline void require_success(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    throw_bad_completion(completion);
  }
}

}  // namespace fabric_probe
