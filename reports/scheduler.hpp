#pragma once

#include <array>
#include <iosfwd>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "record/decisions.hpp"

namespace fabric_probe {

enum class SlurmAnswer { exclude, reason, drain, resume, use, avoid };
constexpr auto spellings(SlurmAnswer) {
  return std::array{"exclude", "reason", "drain", "resume", "use", "avoid"};
}

enum class KubernetesAnswer { cordon, uncordon };
constexpr auto spellings(KubernetesAnswer) {
  return std::array{"cordon", "uncordon"};
}

/// A result's hosts as Slurm names nodes by default: without their domain.
class SlurmNames {
 public:
  explicit SlurmNames(const RunResult& result);

  /// Absent where Slurm could take it for other nodes: "a,b", "n[1-9]", "ALL", the "n1~2" that tells two nodes of one
  /// name apart, or an "n1.other" beside an "n1".
  std::optional<std::string> of(const std::string& host) const;

 private:
  std::map<std::string, std::set<std::string>> hosts_by_name_;
};

// These write nothing where no host is concerned. They return warnings for the person: what was left out, and why.

std::vector<std::string> write_slurm_answer(std::ostream& out, const RunResult& result,
                                            const SchedulingDecision& decision, SlurmAnswer answer);
std::vector<std::string> write_kubernetes_answer(std::ostream& out, const RunResult& result,
                                                 const SchedulingDecision& decision, KubernetesAnswer answer);
std::vector<std::string> write_hostlist(std::ostream& out, const std::vector<std::string>& hosts,
                                        const RunResult& result);

/// Empty where the host has no valid Slurm name. For a simulated run it is a comment.
std::string resume_command(const std::string& host, const RunResult& result);

}  // namespace fabric_probe
