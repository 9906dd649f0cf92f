#include "runner/mpi/mpi_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "runner/mpi/module/mpi_module.h"
#include "topology/host_facts.hpp"

namespace fabric_probe {
namespace {

struct AbiTraits {
  MpiAbi abi;
  std::string_view name;
  const char* module;
  const char* own_symbol;  // that only a library of this ABI exports
  std::vector<std::string> libraries;
};

AbiTraits traits_of(MpiAbi abi) {
  if (abi == MpiAbi::open_mpi) {
    return {abi, "Open MPI", "mpi-openmpi.so", "ompi_mpi_comm_world", {"libmpi.so.40"}};
  }
  return {abi, "MPICH", "mpi-mpich.so", "MPIR_Dup_fn", {"libmpi.so.12", "libmpich.so.12"}};  // the second is Debian's
}

/// The likelier first.
std::vector<AbiTraits> abis_for(Launcher launcher) {
  const AbiTraits open_mpi = traits_of(MpiAbi::open_mpi);
  const AbiTraits mpich = traits_of(MpiAbi::mpich);
  switch (launcher) {
    case Launcher::open_mpi:
      return {open_mpi};
    case Launcher::mpich:
      return {mpich};
    case Launcher::pmi:
      return {mpich, open_mpi};
    default:
      return {open_mpi, mpich};
  }
}

std::filesystem::path program_file() {
  std::error_code unreadable;
  return std::filesystem::read_symlink("/proc/self/exe", unreadable);
}

std::filesystem::path module_file(const AbiTraits& traits) {
  return program_file().parent_path().parent_path() / "lib/fabric-probe" / traits.module;
}

bool is_present(const std::filesystem::path& file) {
  std::error_code unreachable;
  return exists(file, unreachable);
}

[[noreturn]] void refuse_mpi(std::string_view cause, const std::filesystem::path& folder = {}) {
  throw MpiUnavailable(fmt::format("no MPI on {}: {}", reported_host_name(process_environment()), cause), folder);
}

/// Global, since the module and MPI's own plugins take their symbols from it.
void* open_globally(const std::filesystem::path& file) {
  return dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
}

void* open_or_refuse(const std::filesystem::path& file, std::string_view origin) {
  void* const handle = open_globally(file);
  if (handle == nullptr) {
    refuse_mpi(fmt::format("{} cannot be loaded: {}", origin, dlerror()), file.parent_path());
  }
  return handle;
}

/// "MPICH Version:\t4.0.2\nMPICH Release date..." becomes "MPICH 4.0.2".
std::string short_library_name(std::string_view description) {
  std::istringstream line{std::string(description.substr(0, description.find_first_of(",\n")))};
  std::vector<std::string> words;
  for (std::string word; line >> word;) {
    if (word != "Version:") {
      words.push_back(word);
    }
  }
  return fmt::format("{}", fmt::join(words, " "));
}

#define FABRIC_PROBE_QUOTED(name) #name
#define FABRIC_PROBE_NAME_OF(macro) FABRIC_PROBE_QUOTED(macro)

MpiLibrary library_behind(const std::filesystem::path& module, std::string_view origin) {
  const auto* const calls =
      static_cast<const MpiCalls*>(dlsym(open_or_refuse(module, origin), FABRIC_PROBE_NAME_OF(FABRIC_PROBE_MPI_CALLS)));
  if (calls == nullptr) {
    refuse_mpi(fmt::format("{} is not an MPI module of this version of fabric-probe", module.string()));
  }
  Dl_info library{};
  const bool located = dladdr(dlsym(RTLD_DEFAULT, "MPI_Get_library_version"), &library) != 0;
  const bool is_open_mpi = dlsym(RTLD_DEFAULT, traits_of(MpiAbi::open_mpi).own_symbol) != nullptr;
  return {calls, is_open_mpi ? MpiAbi::open_mpi : MpiAbi::mpich, short_library_name(calls->describe()),
          located ? library.dli_fname : module};
}

/// By the library's symbols, since a call through the wrong ABI would crash.
MpiLibrary load_module_for(void* library, const std::string& origin, std::span<const AbiTraits> abis) {
  std::vector<std::string_view> names;
  for (const AbiTraits& traits : abis) {
    names.push_back(traits.name);
    if (dlsym(library, traits.own_symbol) == nullptr) {
      continue;
    }
    const std::filesystem::path module = module_file(traits);
    if (!is_present(module)) {
      refuse_mpi(
          fmt::format("the module for {}, {}, is not installed. Build one with your MPI's mpicc, as docs/mpi.md "
                      "shows, and name it in FABRIC_PROBE_MPI_MODULE",
                      traits.name, module.string()));
    }
    return library_behind(module, fmt::format("the module for {}", traits.name));
  }
  refuse_mpi(fmt::format("the launcher needs a library of {}, which {} is not", fmt::join(names, " or "), origin));
}

MpiLibrary search_for_library(std::span<const AbiTraits> abis, const std::optional<std::filesystem::path>& prefix) {
  // The launcher's own comes first: Open MPI 4 and 5 share a file name, and the system may have the other.
  for (const AbiTraits& traits : prefix ? abis : std::span<const AbiTraits>()) {
    for (const char* folder : {"lib", "lib64", "lib/release"}) {
      if (const auto file = *prefix / folder / traits.libraries.front(); is_present(file)) {
        return load_module_for(open_or_refuse(file, file.string()), file, abis);
      }
    }
  }
  std::vector<std::string> failures;
  for (const AbiTraits& traits : abis) {
    for (const std::string& name : traits.libraries) {
      if (void* const library = open_globally(name)) {
        return load_module_for(library, name, abis);
      }
      failures.emplace_back(dlerror());
    }
  }
  refuse_mpi(
      fmt::format("add the launcher's MPI library to LD_LIBRARY_PATH, or name it in FABRIC_PROBE_MPI_LIBRARY ({})",
                  fmt::join(failures, "; ")));
}

}  // namespace

MpiLibrary load_mpi_library(Launcher launcher) {
  // UCX reads these as it is loaded. It would take SIGHUP for itself, and log into the report.
  setenv("UCX_DEBUG_SIGNO", "0", 0);
  setenv("UCX_LOG_FILE", "stderr", 0);
  Environment environment = process_environment();
  if (const std::string module = environment["FABRIC_PROBE_MPI_MODULE"]; !module.empty()) {
    return library_behind(std::filesystem::absolute(module), "FABRIC_PROBE_MPI_MODULE");
  }
  const std::vector<AbiTraits> abis = abis_for(launcher);
  if (const std::string file = environment["FABRIC_PROBE_MPI_LIBRARY"]; !file.empty()) {
    const std::string origin = "FABRIC_PROBE_MPI_LIBRARY=" + file;
    return load_module_for(open_or_refuse(file, origin), origin, abis);
  }
  return search_for_library(abis, mpi_prefix(environment));
}

void restart_if_mpi_needs_its_own_libraries(Launcher launcher, std::span<const std::string> arguments) {
  try {
    load_mpi_library(launcher);
  } catch (const MpiUnavailable& error) {
    const std::string folder = error.folder();
    const std::string path = process_environment()["LD_LIBRARY_PATH"];
    // The loader splits its path at these characters. Whoever needs MPI reports the error.
    if (folder.empty() || folder.find_first_of(":;") != std::string::npos || (path + ':').starts_with(folder + ':')) {
      return;
    }
    setenv("LD_LIBRARY_PATH", (path.empty() ? folder : folder + ':' + path).c_str(), 1);
    const std::filesystem::path program = program_file();
    std::vector<const char*> words{program.c_str()};
    for (const std::string& argument : arguments) {
      words.push_back(argument.c_str());
    }
    words.push_back(nullptr);
    execv(program.c_str(), const_cast<char* const*>(words.data()));
  }
}

std::vector<std::string> installed_mpi_modules() {
  std::vector<std::string> modules;
  for (const AbiTraits& traits : abis_for(Launcher::none)) {
    if (is_present(module_file(traits))) {
      modules.push_back(fmt::format("{} ({})", traits.name, traits.libraries.front()));
    }
  }
  return modules;
}

}  // namespace fabric_probe
