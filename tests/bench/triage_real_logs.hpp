#pragma once

namespace fabric_probe::bench {

/// Prints how triage does on the real logs kept beside the checkout, or that they are absent. False where a failure
/// is called healthy, or a healthy log has a finding.
bool score_real_logs();

}  // namespace fabric_probe::bench
