#include <fmt/format.h>
#include <gmock/gmock.h>

#include "runner/options/configuration.hpp"
#include "runner/run/probe_job.hpp"
#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

Configuration configured(const Words& flags, std::string_view config = "") {
  return configure(CommandLine(probe_syntax(), flags),
                   parse_config_file(normalise_text(std::string(config)), "/etc/site.conf"));
}

std::string refusal_of(const Words& flags, std::string_view config = "") {
  try {
    configured(flags, config);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Options, EachProfileHasItsOwnTimes) {
  for (const auto& [name, deadline_s, flow_s] :
       {std::tuple("prejob", 60, 0.5), std::tuple("nightly", 1800, 0.5), std::tuple("soak", 600, 10.0)}) {
    const ProbeSettings settings = configured({"--profile", name}).probe;
    EXPECT_EQ(name_of(settings.profile), name);
    EXPECT_EQ(settings.deadline, Seconds(deadline_s));
    EXPECT_EQ(settings.flow_duration, Seconds(flow_s));
  }
}

TEST(Options, HelpGivesTheDefaultsThatARunUses) {
  const auto help = [](std::string_view name) { return setting_flags({name}).front().help; };
  for (const std::string name : spellings(Profile{})) {
    const ProbeSettings settings = configured({"--profile", name}).probe;
    EXPECT_THAT(help("deadline"), testing::ContainsRegex(fmt::format("{} {:g}[,)]", name, settings.deadline.count())));
    EXPECT_THAT(help("duration"),
                testing::ContainsRegex(fmt::format("{} {:g}[,)]", name, settings.flow_duration.count())));
  }
  EXPECT_THAT(help("qps"), testing::EndsWith(fmt::format("(default {})", configured({}).probe.queue_pairs)));
}

TEST(Options, FlagBeatsConfigFileBeatsProfile) {
  const ProbeSettings settings =
      configured({"--profile", "soak", "--qps=8"}, "profile = nightly\nqps = 4\ndeadline = 90\n").probe;

  EXPECT_EQ(settings.queue_pairs, 8);
  EXPECT_EQ(settings.deadline, Seconds(90));
  EXPECT_EQ(settings.flow_duration, Seconds(10));
}

TEST(Options, DefaultSeedIsTheDay) {
  const auto today = [] { return static_cast<std::uint64_t>(std::time(nullptr) / 86400); };
  const std::uint64_t before = today();
  const Configuration configuration = configured({});

  EXPECT_THAT(configuration.probe.seed, testing::AnyOf(before, today()));
  EXPECT_FALSE(configuration.seed_chosen);
  EXPECT_TRUE(configured({"--seed", "0"}).seed_chosen);
}

TEST(Options, SizesTakeSuffixes) {
  for (const auto& [text, bytes] : {std::pair("4096", 4096U), std::pair("64K", 65536U), std::pair("2MiB", 2097152U)}) {
    EXPECT_EQ(configured({"--size", text}).probe.message_bytes, bytes);
  }
}

TEST(Options, LinkRepeats) {
  EXPECT_THAT(configured({"--link", "a:x:1", "--link", "b:x:1"}).probe.only_links,
              testing::ElementsAre("a:x:1", "b:x:1"));
}

TEST(Options, BadValueNamesItsFlag) {
  for (const std::string flag :
       {"--deadline", "--duration", "--size", "--qps", "--depth", "--expect-gbps", "--memory"}) {
    for (const char* value : {"nan", "inf", "-1", "0", "1e30", "99999999999999999999M", "many", "4x", ""}) {
      EXPECT_THAT(refusal_of({flag, value}), testing::StartsWith(flag + ": ")) << value;
    }
  }
  EXPECT_THAT(refusal_of({"--hca", "mlx5_0:one"}), testing::StartsWith("--hca: "));
  EXPECT_EQ(refusal_of({"--hca", "^=mlx5_0:1,mlx5_1"}), "accepted");
}

TEST(Options, MisusedFlagIsNamed) {
  EXPECT_EQ(refusal_of({"--qps"}), "--qps: needs a value");
  EXPECT_EQ(refusal_of({"--out", "--dry-run"}), "--out: needs a value");
  EXPECT_EQ(refusal_of({"--all=yes"}), "--all: takes no value");
  EXPECT_EQ(refusal_of({"--qps", "1", "--qps", "2"}), "--qps: given more than once");
  EXPECT_THAT(refusal_of({"stray"}), testing::StartsWith("stray: unexpected word"));
}

TEST(Options, NearMissIsSuggestedAndNeverGuessed) {
  EXPECT_THAT(refusal_of({"--dead", "5"}), testing::StartsWith("--dead: unknown flag; did you mean '--deadline'?"));
  EXPECT_THAT(refusal_of({"--formta=json"}), testing::HasSubstr("did you mean '--format'?"));
  EXPECT_THAT(refusal_of({"--qsp"}), testing::HasSubstr("did you mean '--qps'?"));
  EXPECT_THAT(refusal_of({"-per-link"}), testing::HasSubstr("did you mean '--per-link'?"));
  EXPECT_THAT(refusal_of({"--zebra"}), testing::StartsWith("--zebra: unknown flag (see"));
}

TEST(ConfigFile, AllSectionsAreRead) {
  const Configuration configuration = configured({}, R"(
baseline = approved/a#1.json   # beside this file
expect-gbps = 400
expect-ports = 8
[gpus]
0000:44:00.0 = mlx5_3
[thresholds]
slow-share = 0.05
)");

  EXPECT_EQ(configuration.baseline->text, "/etc/approved/a#1.json");
  EXPECT_EQ(configuration.thresholds.expected_rate, Gbps{400});
  EXPECT_EQ(configuration.thresholds.expected_ports, 8);
  EXPECT_EQ(configuration.thresholds.slow_share, 0.05);
  ASSERT_EQ(configuration.probe.discovery.gpu_overrides.size(), 1);
  EXPECT_EQ(to_text(configuration.probe.discovery.gpu_overrides[0].gpu), "0000:44:00.0");
  EXPECT_EQ(configuration.probe.discovery.gpu_overrides[0].hca, "mlx5_3");
}

TEST(ConfigFile, AsSavedOnWindowsOrTypedByHand) {
  const Configuration configuration = configured(
      {}, "\xEF\xBB\xBF; ours\r\n\r\n[ Probe ]\r\n\tExpect_Gbps=\u00A0 200\r\nHCA = \"=mlx5_0\"\r\nprofile = Nightly");

  EXPECT_EQ(configuration.thresholds.expected_rate, Gbps{200});
  EXPECT_EQ(configuration.probe.discovery.hca_filter, "=mlx5_0");
  EXPECT_EQ(configuration.probe.profile, Profile::nightly);
}

TEST(ConfigFile, QuotesProtectACommentMark) {
  EXPECT_EQ(configured({}, R"(baseline = "/hall #2.json" # approved)").baseline->text, "/hall #2.json");
}

TEST(ConfigFile, ErrorNamesFileLineAndCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"\nqps = 0", "qps: '0' is not a whole number"},
           {"\nqps 4", "'qps 4' is not 'key = value'"},
           {"\nqps =", "qps: needs a value"},
           {"\ndeadlin = 4", "deadlin: unknown key in [probe]; did you mean 'deadline'?"},
           {"qps = 1\nqps = 2", "qps: already set on line 1"},
           {"\n[limits]", "section: 'limits' is not one of probe, gpus, thresholds"},
           {"\nslow-share = 0.1", "slow-share: belongs under [thresholds]"},
           {"[thresholds]\nslow-share = 3", "slow-share: '3' is not a number from 0.001 to 0.99"},
           {"[gpus]\ngpu0 = mlx5_0", "gpu0: a key in [gpus] is a GPU's PCI address"},
           {std::string("\n\0", 2), "holds binary data"}}) {
    EXPECT_THAT(refusal_of({}, text), testing::StartsWith("/etc/site.conf:2: " + cause));
  }
}

TEST(ConfigFile, ShippedExampleShowsEveryThresholdAtItsDefault) {
  const std::string example = read_text(source_path("configs/fabric-probe.conf"), mebibyte);
  EXPECT_THAT(parse_config_file(example, "example").entries, testing::IsEmpty());

  std::string uncommented;
  for (const std::string_view line : split(example, '\n')) {
    uncommented.append(line.substr(line.starts_with('#') && line.size() > 1 && line[1] != ' ' ? 1 : 0)).append("\n");
  }
  const Thresholds shown = configured({}, uncommented).thresholds;
  for (const ThresholdKey& key : threshold_keys) {
    EXPECT_THAT(uncommented, testing::HasSubstr("\n" + std::string(key.name) + " = "));
    EXPECT_EQ(shown.*key.member, Thresholds().*key.member) << key.name;
  }
}

}  // namespace
}  // namespace fabric_probe
