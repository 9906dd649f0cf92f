#pragma once

#include <optional>
#include <string_view>

#include "topology/maps/map_file.hpp"

// One reader for each format of map. Each adds to `file`, or throws InputError.

namespace fabric_probe {

bool is_node_record_line(std::string_view line);
void read_node_records(std::string_view text, MapFile& file);

bool is_ports_report_line(std::string_view line);
void read_ports_report(std::string_view text, MapFile& file);

bool is_slurm_topology_line(std::string_view line);
void read_slurm_topology(std::string_view text, MapFile& file);

bool is_slurm_yaml_line(std::string_view line);
void read_slurm_yaml(std::string_view text, MapFile& file);

bool is_dot_opening(std::string_view line);
/// `opening_line` points into `text`.
void read_dot_plan(std::string_view text, std::string_view opening_line, MapFile& file);

inline constexpr std::size_t longest_plan_header = 4096;

/// The separator, where the line is the header of an NDT file.
std::optional<char> ndt_plan_separator(std::string_view line);
void read_ndt_plan(std::string_view text, char separator, MapFile& file);

/// The separator, where the line is the header of a cabling plan.
std::optional<char> cabling_plan_separator(std::string_view line);
void read_cabling_plan(std::string_view text, char separator, MapFile& file);

}  // namespace fabric_probe
