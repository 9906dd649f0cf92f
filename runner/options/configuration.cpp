#include "runner/options/configuration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <stdexcept>

#include "runner/options/places.hpp"
#include "topology/capture.hpp"

namespace fabric_probe {
namespace {

enum class OnOrOff { on, off };
constexpr auto spellings(OnOrOff) {
  return std::array{"on", "off"};
}

/// A setting that is both a flag and a key of the config file's [probe] section.
struct Setting {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;  // a name in braces stands for that default: see with_defaults
  void (*apply)(Configuration&, const GivenValue&);
};

constexpr double week_s = 7 * 24 * 3600;
constexpr std::uint64_t largest_message_bytes = 64 * mebibyte;

std::string checked_hca_list(const GivenValue& value) {
  std::string_view list = value.text;
  list.remove_prefix(list.starts_with('^') ? 1 : 0);
  list.remove_prefix(list.starts_with('=') ? 1 : 0);
  for (const std::string_view entry : split(list, ',')) {
    const auto parts = split(entry, ':');
    const bool bad_port = parts.size() > 1 && !parts[1].empty() && !parse_unsigned(parts[1]);
    if (list.empty() || bad_port || entry.find_first_of(" \t^=") != std::string_view::npos) {
      throw value.is_not("a list such as mlx5_0:1,mlx5_1, with ^ in front to exclude or = to match exactly");
    }
  }
  return value.text;
}

void apply_expected_rates(Configuration& to, const GivenValue& value) {
  Thresholds& limits = to.thresholds;
  limits.expected_rate.reset();
  limits.expected_model_rates.clear();
  for (const std::string_view entry : split(value.text, ',')) {
    const std::size_t equals = entry.rfind('=');
    const std::string model(equals == std::string_view::npos ? "" : trim(entry.substr(0, equals)));
    const Gbps rate{GivenValue{value.where, std::string(trim(entry.substr(equals + 1)))}.number(1e-6, 1e5)};
    if (equals == std::string_view::npos && !limits.expected_rate) {
      limits.expected_rate = rate;
    } else if (!model.empty() && std::ranges::count(limits.expected_model_rates, model, &ModelRate::model) == 0) {
      limits.expected_model_rates.push_back({model, rate});
    } else {
      throw value.is_not("one rate for all adapters, or one for each model, such as 400,MT_0000000223=200");
    }
  }
}

void apply_compression_age(Configuration& to, const GivenValue& value) {
  constexpr std::uint64_t most_days = 36500;
  const auto days = parse_unsigned(value.text);
  if (days ? *days > most_days : to_lower(value.text) != "never") {
    throw value.is_not(fmt::format("a whole number of days from 0 to {}, or 'never'", most_days));
  }
  to.compress_after = days ? std::optional(std::chrono::days(*days)) : std::nullopt;
}

constexpr auto setting_table = std::to_array<Setting>({
    {"profile", "NAME",
     "prejob (seconds, a few partners), nightly (all pairs) or soak (minutes of load) (default {profile})",
     [](Configuration& to, const GivenValue& value) { to.probe.profile = value.choice<Profile>(); }},
    {"deadline", "SECONDS", "limit for the whole run ({deadline})",
     [](Configuration& to, const GivenValue& value) { to.probe.deadline = Seconds(value.number(1, week_s)); }},
    {"duration", "SECONDS", "length of one flow ({duration}); unless it is given, prejob screens with shorter ones",
     [](Configuration& to, const GivenValue& value) {
       to.probe.flow_duration = Seconds(value.number(0.01, 3600));
       to.probe.fixed_duration = true;
     }},
    {"size", "BYTES", "message size, such as 4096, 64K or 1M (default: scaled to the rate seen)",
     [](Configuration& to, const GivenValue& value) {
       to.probe.message_bytes = static_cast<std::uint32_t>(value.bytes(1, largest_message_bytes));
     }},
    {"qps", "N", "queue pairs for each flow (default {qps})",
     [](Configuration& to, const GivenValue& value) {
       to.probe.queue_pairs = static_cast<int>(value.whole_number(1, 128));
     }},
    {"depth", "N", "messages in flight on each queue pair (default: scaled to the rate seen)",
     [](Configuration& to, const GivenValue& value) {
       to.probe.queue_depth = static_cast<int>(value.whole_number(1, 8192));
     }},
    {"memory", "KIND", "auto (host memory, and GPU memory where it works), host, or gpu (must work) (default {memory})",
     [](Configuration& to, const GivenValue& value) { to.probe.memory = value.choice<MemoryChoice>(); }},
    {"hca", "LIST", "ports to use, in the syntax of NCCL_IB_HCA (default: chosen by topology)",
     [](Configuration& to, const GivenValue& value) { to.probe.discovery.hca_filter = checked_hca_list(value); }},
    {"seed", "N", "chooses the partners (default: changes daily; a simulation uses its scenario's)",
     [](Configuration& to, const GivenValue& value) {
       to.probe.seed = value.whole_number(0, std::numeric_limits<std::uint64_t>::max());
       to.seed_chosen = true;
     }},
    {"mlxlink", "on|off",
     "run mlxlink or mstlink, where installed, for error rates and light levels (default {mlxlink})",
     [](Configuration& to, const GivenValue& value) {
       to.probe.skip_mlxlink = value.choice<OnOrOff>() == OnOrOff::off;
     }},
    {"sysfs", "DIR", "read this tree in place of {sysfs}",
     [](Configuration& to, const GivenValue& value) {
       to.probe.discovery.sysfs_root = sysfs_root_in(value.text).string();
     }},
    {"baseline", "FILE", "compare with this baseline in place of the default one; 'none' for no baseline",
     [](Configuration& to, const GivenValue& value) { to.baseline = value; }},
    {"fabric-map", "FILE",
     "name switch ports from ibnetdiscover, iblinkinfo, a Slurm topology or a cabling plan; repeatable; or 'none'",
     [](Configuration& to, const GivenValue& value) { to.fabric_maps.push_back(value); }},
    {"node-name-map", "FILE", "rename the fabric map's switches by GUID, as ibnetdiscover would",
     [](Configuration& to, const GivenValue& value) { to.node_name_map = value; }},
    {"metrics", "FILE", "also write Prometheus metrics to this file, or to one for each profile in this folder",
     [](Configuration& to, const GivenValue& value) {
       to.metrics = value.text == "none" ? std::nullopt : std::optional<std::filesystem::path>(value.text);
     }},
    {"site-runs", "DIR", "the folder that the runs of all users are added to, and that history reads; or 'none'",
     [](Configuration& to, const GivenValue& value) {
       to.site_runs = value.text == "none" ? std::nullopt : std::optional<std::filesystem::path>(value.text);
     }},
    {"compress-after", "DAYS", "compress your saved runs' journals with zstd once they are this old (default never)",
     apply_compression_age},
    {"expect-gbps", "N", "the rate in Gb/s that every link should have; or by adapter model: 400,MT_0000000223=200",
     apply_expected_rates},
    {"expect-oversubscription", "N", "a leaf's uplinks should carry 1/N of what its host ports can; needs a fabric map",
     [](Configuration& to, const GivenValue& value) {
       to.thresholds.expected_oversubscription = value.number(1, 1024);
     }},
    {"expect-ports", "N", "the number of active rail ports that every node should have",
     [](Configuration& to, const GivenValue& value) {
       to.thresholds.expected_ports = static_cast<int>(value.whole_number(1, 1024));
     }},
});

InputError unknown_config_key(const ConfigEntry& entry) {
  std::vector<std::string> probe_keys;
  std::vector<std::string> threshold_names;
  for (const Setting& setting : setting_table) {
    probe_keys.emplace_back(setting.name);
  }
  for (const ThresholdKey& key : threshold_keys) {
    threshold_names.emplace_back(key.name);
  }
  const bool in_probe = entry.section == ConfigSection::probe;
  if (std::ranges::count(in_probe ? threshold_names : probe_keys, entry.key) > 0) {
    return {entry.value.where, fmt::format("belongs under [{}]", in_probe ? "thresholds" : "probe")};
  }
  return {entry.value.where, fmt::format("unknown key in [{}]{}", name_of(entry.section),
                                         suggest_nearest(entry.key, in_probe ? probe_keys : threshold_names))};
}

void apply_gpu_override(std::vector<GpuOverride>& overrides, const ConfigEntry& entry) {
  const auto gpu = parse_pci_address(entry.key);
  if (!gpu) {
    throw InputError(entry.value.where, "a key in [gpus] is a GPU's PCI address, such as 0000:44:00.0");
  }
  if (std::ranges::count(overrides, *gpu, &GpuOverride::gpu) > 0) {
    throw InputError(entry.value.where, "this GPU already has an adapter");
  }
  overrides.push_back({*gpu, entry.value.text});
}

void apply_config_entry(Configuration& to, const ConfigEntry& entry, const std::filesystem::path& folder) {
  if (entry.section == ConfigSection::gpus) {
    apply_gpu_override(to.probe.discovery.gpu_overrides, entry);
    return;
  }
  const auto* const threshold = std::ranges::find(threshold_keys, entry.key, &ThresholdKey::name);
  const auto* const setting = std::ranges::find(setting_table, entry.key, &Setting::name);
  if (entry.section == ConfigSection::thresholds && threshold != threshold_keys.end()) {
    to.thresholds.*threshold->member = entry.value.number(threshold->lowest, threshold->highest);
  } else if (entry.section == ConfigSection::probe && setting != setting_table.end()) {
    GivenValue value = entry.value;
    if ((setting->value_name == "FILE" || setting->value_name == "DIR") && value.text != "none") {
      value.text = (folder / expand_home(value.text)).string();
    }
    setting->apply(to, value);
  } else {
    throw unknown_config_key(entry);
  }
}

void apply_file_then_flags(Configuration& to, const CommandLine& line, const ConfigFile& file) {
  for (const ConfigEntry& entry : file.entries) {
    apply_config_entry(to, entry, file.path.parent_path());
  }
  if (line.has("fabric-map")) {
    to.fabric_maps.clear();
  }
  for (const Setting& setting : setting_table) {
    for (const std::string& text : line.values(setting.name)) {
      setting.apply(to, {fmt::format("--{}", setting.name), text});
    }
  }
  to.probe.only_links = line.values("link");
}

ProbeSettings profile_settings(Profile profile) {
  ProbeSettings settings{.profile = profile};
  if (profile == Profile::nightly) {
    settings.deadline = Seconds(1800);  // with flows as long as before a job, so that one baseline serves both
  } else if (profile == Profile::soak) {
    settings.deadline = Seconds(600);
    settings.flow_duration = Seconds(10);
  }
  // A new seed each day rotates the partners.
  settings.seed = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()).time_since_epoch().count();
  return settings;
}

/// "prejob 60, nightly 1800, soak 600".
std::string by_profile(Seconds ProbeSettings::* time) {
  std::string text;
  for (const char* const name : spellings(Profile{})) {
    const Seconds value = profile_settings(*enum_named<Profile>(name)).*time;
    text += fmt::format("{}{} {:g}", text.empty() ? "" : ", ", name, value.count());
  }
  return text;
}

std::string with_defaults(std::string_view help) {
  const ProbeSettings usual;
  return fmt::format(fmt::runtime(help), fmt::arg("profile", name_of(usual.profile)),
                     fmt::arg("deadline", by_profile(&ProbeSettings::deadline)),
                     fmt::arg("duration", by_profile(&ProbeSettings::flow_duration)),
                     fmt::arg("qps", usual.queue_pairs), fmt::arg("memory", name_of(usual.memory)),
                     fmt::arg("mlxlink", name_of(usual.skip_mlxlink ? OnOrOff::off : OnOrOff::on)),
                     fmt::arg("sysfs", usual.discovery.sysfs_root));
}

Flag setting_flag(std::string_view name) {
  if (name == "config") {
    return {"config", "FILE", "read this config file in place of the default one"};
  }
  if (name == "link") {
    return {"link", "ID", "probe only this link (host:device:port), against healthy partners; repeatable", true};
  }
  const auto* const setting = std::ranges::find(setting_table, name, &Setting::name);
  if (setting == setting_table.end()) {
    throw std::logic_error(fmt::format("no setting is named {}", name));
  }
  return {std::string(name), std::string(setting->value_name), with_defaults(setting->help), name == "fabric-map"};
}

}  // namespace

std::vector<Flag> setting_flags(std::initializer_list<std::string_view> names) {
  std::vector<Flag> flags;
  std::ranges::transform(names, std::back_inserter(flags), setting_flag);
  return flags;
}

ConfigFile find_config_file(const CommandLine& line) {
  if (const auto named = line.value("config")) {
    return read_config_file(*named);
  }
  for (const std::filesystem::path& file : default_config_files()) {
    if (std::error_code unreachable; std::filesystem::exists(file, unreachable)) {
      return read_config_file(file);
    }
  }
  return {};
}

Configuration configure(const CommandLine& line, const ConfigFile& file, const Thresholds& thresholds) {
  // The profile lies under both, yet either may choose it: so one pass to learn which, and one over its defaults.
  Configuration first_pass;
  apply_file_then_flags(first_pass, line, file);
  Configuration configuration{.probe = profile_settings(first_pass.probe.profile), .thresholds = thresholds};
  apply_file_then_flags(configuration, line, file);
  return configuration;
}

}  // namespace fabric_probe
