#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/statistics.hpp"
#include "support/text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

constexpr double least_excess_share = 0.15;     // of the typical rank's figure
constexpr double least_share_of_a_step = 0.05;  // below this it does not matter
constexpr double least_excess_in_spreads = 6;   // median absolute deviations
constexpr double least_fabric_slowdown = 1.5;
constexpr std::size_t fewest_steps_for_a_trend = 12;

struct RankTimes {
  int rank = 0;
  const RankSteps* steps = nullptr;
  double compute_s = 0;
  double communication_s = 0;
};

double quantile_of_steps(std::span<const StepSample> samples, float StepSample::* figure, double share) {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const StepSample& sample : samples) {
    values.push_back(sample.*figure);
  }
  return quantile_below(std::move(values), share);
}

/// What the ranks usually take, and how far from it is remarkable.
struct Typical {
  double seconds = 0;
  double margin_s = 0;
};

Typical typical_of(std::span<const RankTimes> ranks, double RankTimes::* figure) {
  std::vector<double> values;
  std::vector<double> steps;
  for (const RankTimes& rank : ranks) {
    values.push_back(rank.*figure);
    steps.push_back(rank.compute_s + rank.communication_s);
  }
  const double middle = quantile_below(values, 0.5);
  for (double& value : values) {
    value = std::abs(value - middle);
  }
  return {middle, std::max({least_excess_share * middle, least_share_of_a_step * quantile_below(steps, 0.5),
                            least_excess_in_spreads * quantile_below(values, 0.5)})};
}

std::vector<RankTimes> ranks_where(const std::vector<RankTimes>& ranks,
                                   const std::function<bool(const RankTimes&)>& wanted) {
  std::vector<RankTimes> found;
  std::ranges::copy_if(ranks, std::back_inserter(found), wanted);
  return found;
}

Cause timing_cause(const Job& job, FindingCode code, const std::vector<RankTimes>& odd, const RankTimes& usual) {
  constexpr std::size_t most_ranks_quoted = 3;
  Cause cause = suspect_cause(code, Scope::node, CauseClass::unknown, Explains::nothing);
  for (const RankTimes& rank : odd) {
    cause.hosts.insert(rank.steps->host);
    if (cause.finding.evidence.size() < most_ranks_quoted) {
      const Quote& row = rank.steps->first_row;
      cause.finding.evidence.push_back(
          fmt::format("rank {} computes for {:.3g} s and communicates for {:.3g} s a step ({} from {}:{})", rank.rank,
                      rank.compute_s, rank.communication_s, count_of(rank.steps->count, "step"),
                      printable(job.facts.files[row.file].name), row.line));
    }
  }
  cause.hosts.erase("");
  cause.finding.evidence.push_back(fmt::format("the typical rank computes for {:.3g} s and communicates for {:.3g} s",
                                               usual.compute_s, usual.communication_s));
  cause.needs_probe = code == FindingCode::slow;
  for (const std::string& host : cause.needs_probe ? cause.hosts : std::set<std::string>()) {
    cause.worth_probing.insert({host, ""});
  }
  return cause;
}

/// Returns how long the others wait for them; 0 where there is none.
double find_stragglers(const Job& job, const std::vector<RankTimes>& ranks, Causes& causes) {
  const Typical computing = typical_of(ranks, &RankTimes::compute_s);
  const auto stragglers = ranks_where(
      ranks, [&](const RankTimes& rank) { return rank.compute_s > computing.seconds + computing.margin_s; });
  if (stragglers.empty()) {
    return 0;
  }
  const double delay_s = std::ranges::max(stragglers, {}, &RankTimes::compute_s).compute_s - computing.seconds;
  Cause cause = timing_cause(
      job, FindingCode::straggler, stragglers,
      {.compute_s = computing.seconds, .communication_s = typical_of(ranks, &RankTimes::communication_s).seconds});
  cause.finding.summary =
      fmt::format("{} on {} took up to {:.0f}% longer to compute than the rest, which wait for {}.",
                  count_of(stragglers.size(), "rank"), job.names(cause.hosts),
                  100 * delay_s / std::max(computing.seconds, 1e-9), stragglers.size() == 1 ? "it" : "them");
  cause.finding.next_step =
      "Look at those GPUs' clocks and throttle reasons (`nvidia-smi -q -d PERFORMANCE`), and at the ranks' share of "
      "the work. The network needs no test.";
  causes.push_back(std::move(cause));
  return delay_s;
}

RankTimes median_times(const RankTimes& rank, std::span<const StepSample> samples) {
  return {rank.rank, rank.steps, quantile_of_steps(samples, &StepSample::compute_s, 0.5),
          quantile_of_steps(samples, &StepSample::communication_s, 0.5)};
}

/// A slow link in a ring delays every rank alike, so only the job's own past can show it.
void find_common_slowdown(Job& job, const std::vector<RankTimes>& ranks, const Typical& waiting, Causes& causes) {
  std::vector<RankTimes> early;
  std::vector<RankTimes> late;
  for (const RankTimes& rank : ranks) {
    std::vector<StepSample> samples = rank.steps->samples;
    if (samples.size() >= fewest_steps_for_a_trend) {
      std::ranges::sort(samples, {}, &StepSample::step);
      early.push_back(median_times(rank, std::span(samples).first(samples.size() / 4)));
      late.push_back(median_times(rank, std::span(samples).last(samples.size() / 4)));
    }
  }
  const double before = early.empty() ? 0 : typical_of(early, &RankTimes::communication_s).seconds;
  const double after = late.empty() ? 0 : typical_of(late, &RankTimes::communication_s).seconds;
  if (after <= before * least_fabric_slowdown || after - before <= waiting.margin_s) {
    job.gaps.push_back({"a slowdown that all ranks share",
                        "step timings compare ranks with each other and with their own start; the probe compares links "
                        "with their rate"});
    return;
  }
  if (find_stragglers(job, late, causes) > 0) {
    causes.back().finding.evidence.emplace_back("these are the figures of the last quarter of the steps");
    return;
  }
  Cause cause = suspect_cause(FindingCode::slow, Scope::fabric, CauseClass::unknown, Explains::nothing);
  cause.finding.summary = "Communication slowed on every rank alike, so the timings cannot say where.";
  cause.finding.evidence.push_back(fmt::format(
      "the typical rank communicated for {:.3g} s a step in the first quarter of the steps, and {:.3g} s in the last",
      before, after));
  cause.needs_probe = true;
  causes.push_back(std::move(cause));
}

}  // namespace

void find_slow_ranks(Job& job, Causes& causes) {
  // The upper quartile shows a rank that is slow for part of the run, and passes over warm-up and checkpoints.
  constexpr double upper_quartile = 0.75;
  std::vector<RankTimes> ranks;
  ranks.reserve(job.facts.steps.size());
  for (const auto& [rank, steps] : job.facts.steps) {
    ranks.push_back({rank, &steps, quantile_of_steps(steps.samples, &StepSample::compute_s, upper_quartile),
                     quantile_of_steps(steps.samples, &StepSample::communication_s, upper_quartile)});
  }
  if (ranks.size() < 2) {
    job.gaps.insert(job.gaps.end(), ranks.size(), {"step timings", "one rank has no other to be compared with", true});
    return;
  }
  const Typical computing = typical_of(ranks, &RankTimes::compute_s);
  const Typical waiting = typical_of(ranks, &RankTimes::communication_s);
  const RankTimes usual{.compute_s = computing.seconds, .communication_s = waiting.seconds};
  const double delay_s = find_stragglers(job, ranks, causes);
  const auto delayed = ranks_where(ranks, [&](const RankTimes& rank) {
    return rank.communication_s > waiting.seconds + waiting.margin_s + delay_s;
  });
  const auto awaited = ranks_where(ranks, [&](const RankTimes& rank) {
    return delay_s == 0 && rank.communication_s < waiting.seconds - waiting.margin_s &&
           rank.compute_s + rank.communication_s < computing.seconds + waiting.seconds - waiting.margin_s;
  });
  if (!delayed.empty() || !awaited.empty()) {
    Cause cause = timing_cause(job, FindingCode::slow, delayed.empty() ? awaited : delayed, usual);
    cause.finding.summary =
        delayed.empty()
            ? fmt::format("Every other rank waits for {}, whose compute time is normal.", job.names(cause.hosts))
            : fmt::format(
                  "Ranks on {} spend longer communicating than the rest, and no rank's compute time explains it.",
                  job.names(cause.hosts));
    cause.finding.next_step =
        delayed.empty() ? "If the links pass, look for time that the table leaves out, such as loading data." : "";
    causes.push_back(std::move(cause));
  } else if (delay_s == 0) {
    find_common_slowdown(job, ranks, waiting, causes);
  }
}

}  // namespace fabric_probe::logs
