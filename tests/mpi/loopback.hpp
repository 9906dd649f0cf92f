#pragma once

#include <string>
#include <vector>

namespace fabric_probe {

/// An mpirun that starts any number of ranks on this machine, which talk over loopback TCP as nodes would.
inline std::vector<std::string> loopback_mpirun() {
  std::vector<std::string> words{FABRIC_PROBE_MPIRUN, "--allow-run-as-root", "--oversubscribe"};
  words.insert(words.end(), {"--timeout", "300", "--host", "localhost", "--bind-to", "none"});
  words.insert(words.end(), {"--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"});
  words.insert(words.end(), {"--mca", "oob_tcp_if_include", "lo"});
  return words;
}

}  // namespace fabric_probe
