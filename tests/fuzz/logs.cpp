#include "reports/redaction.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "triage/log_reader.hpp"
#include "triage/triage.hpp"

using namespace fabric_probe;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = fuzzed_text(data, size);
  const auto triage_cut_at = [&](std::size_t cut) {
    return unless_refused([&] {
      logs::LogReader reader;
      reader.begin_file("job.log");
      reader.feed(text.substr(0, cut));
      reader.feed(text.substr(cut));
      reader.end_file();
      return Redactor(logs::named_hosts(reader.facts(), {})).redact(logs::triage(reader.facts()));
    });
  };
  const auto whole = triage_cut_at(size);
  const auto halves = triage_cut_at(size / 2);
  require_that(whole.has_value() == halves.has_value(), "chunks do not change what is refused");
  if (whole) {
    require_that(whole->verdict == halves->verdict && whole->findings.size() == halves->findings.size(),
                 "chunks do not change the result");
    for (const Finding& finding : whole->findings) {
      require_that(finding.severity == Severity::suspect && !finding.evidence.empty(),
                   "a finding is a suspicion with evidence");
    }
  }
  return 0;
}
