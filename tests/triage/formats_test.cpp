#include "tests/triage/log_texts.hpp"
#include "triage/formats/line_format.hpp"

// Every row of the table of formats, through its sample.

namespace fabric_probe::logs {
namespace {

bool reports_event(const LineFormat& format) {
  return format.topic == Topic::failure || format.topic == Topic::nccl_failure ||
         format.topic == Topic::failure_at_error;
}

bool is_filled(Field field, const LogEvent& event) {
  switch (field) {
    case Field::host:
      return !event.host.empty();
    case Field::adapter:
    case Field::pci:
      return !event.device.empty();
    case Field::peer:
    case Field::peer_lid:
      return !event.peer.empty();
    case Field::peer_adapter:
      return !event.peer_device.empty();
    case Field::local_gid:
      return !event.local_gid.empty();
    case Field::remote_gid:
      return !event.remote_gid.empty();
    case Field::status:
    case Field::syndrome:
    case Field::number:
      return event.number != 0;
    case Field::vendor_error:
      return event.vendor_error != 0;
    case Field::reason:
    case Field::error_number:
      return !event.detail.empty();
    case Field::ranks:
      return !event.ranks.empty();
    case Field::none:
      break;
  }
  return true;
}

TEST(LogFormats, EachSampleIsReadByItsOwnRow) {
  for (const LineFormat& format : line_formats()) {
    const LineFormat* const matched = match_format(format.sample).format;
    EXPECT_EQ(matched, &format) << format.sample << "\nwas read as "
                                << (matched != nullptr ? matched->phrase : "nothing");
  }
}

TEST(LogFormats, EachSampleGivesItsEventWithEveryFieldThatItsRowNames) {
  for (const LineFormat& format : line_formats()) {
    if (!reports_event(format)) {
      continue;
    }
    SCOPED_TRACE(format.sample);
    LogReader reader;
    reader.begin_file("job.log");
    reader.feed(format.sample);
    reader.end_file();
    ASSERT_EQ(reader.facts().events.size(), 1U);
    const LogEvent& event = reader.facts().events.front();
    EXPECT_EQ(event.kind, format.kind);
    for (const FieldPlace& place : format.details.fields) {
      EXPECT_TRUE(is_filled(place.field, event)) << place.marker;
    }
  }
}

TEST(LogFormats, BesideOrdinaryLinesAFailureIsNeverHealthyAndTheRestAlwaysAre) {
  using enum EventKind;
  const auto harmless_alone = {warning, port_up, pcie_corrected, memlock_limit, cancelled};
  for (const LineFormat& format : line_formats()) {
    const bool is_failure = format.topic == Topic::provisional_error ||
                            (reports_event(format) && std::ranges::count(harmless_alone, format.kind) == 0);
    const RunResult result = triage_text(job_start() + std::string(format.sample) + "\n");
    EXPECT_EQ(result.verdict != Verdict::healthy, is_failure) << format.sample;
  }
}

}  // namespace
}  // namespace fabric_probe::logs
