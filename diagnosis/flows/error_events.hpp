#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "diagnosis/inquiry.hpp"

// Errors that strike at random (lost packets, wrong bytes) follow the faulty link from partner to partner. A short
// flow can be clean by luck, so counts are pooled across partners, and retested until they decide.

namespace fabric_probe {

struct ErrorCount {
  std::uint64_t errors = 0;
  std::uint64_t chances = 0;  // packets sent, or payloads checked; 0 where the flow could not show any

  ErrorCount& operator+=(const ErrorCount& other) {
    errors += other.errors;
    chances += other.chances;
    return *this;
  }
  double rate() const { return chances == 0 ? 0 : static_cast<double>(errors) / static_cast<double>(chances); }
};

struct ErrorRule {
  std::function<ErrorCount(const FlowSample&)> count;
  double least_rate = 0;    // errors per chance that matter
  double least_errors = 0;  // that confirm
};

enum class ErrorOutcome {
  confirmed,
  unconfirmed,  // not retested, or the retests did not decide
  gone_alone    // the retests were clean
};

/// Errors traced to one direction of a link, or to one pair.
struct ErrorTrace {
  ErrorOutcome outcome = ErrorOutcome::unconfirmed;
  std::optional<FlowRole> role;  // absent for a pair
  FlowPlan plan;                 // a flow with errors: its end in `role` is the link, or its two ends the pair
  ErrorCount total;
  std::size_t partners = 0;  // with which there were errors
  bool congested = false;    // every flow with errors also showed congestion
  std::vector<FlowIndex> flows;
};

/// Traces the errors in unexplained flows, asks for the retests that would decide, and marks the links that it holds
/// responsible as explained. A trace may have fewer than `least_errors`.
std::vector<ErrorTrace> trace_errors(Inquiry& inquiry, const ErrorRule& rule);

}  // namespace fabric_probe
