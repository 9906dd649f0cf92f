#include "probes/verbs/flow_error.hpp"

#include <fmt/format.h>

#include <system_error>

namespace fabric_probe {
namespace {

FailureCause cause_of_status(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return FailureCause::no_answer;
    case IBV_WC_LOC_PROT_ERR:
      return FailureCause::protection;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_OP_ERR:
      return FailureCause::rejected;
    default:
      return FailureCause::other;
  }
}

}  // namespace

std::string call_failed(std::string_view call, int error) {
  return fmt::format("{}: {}", call, std::generic_category().message(error));
}

void throw_bad_completion(const ibv_wc& completion) {
  // A QP completes in order, so a flush comes first only when an asynchronous event stopped the QP.
  if (completion.status == IBV_WC_WR_FLUSH_ERR) {
    throw FlowError(FailureCause::other, "the adapter stopped the QP and flushed its work");
  }
  const int status = completion.status;
  throw FlowError(cause_of_status(completion.status),
                  fmt::format("completion status {} ({}), vendor error {}", status,
                              ibv_wc_status_str(completion.status), completion.vendor_err),
                  status);
}

}  // namespace fabric_probe
