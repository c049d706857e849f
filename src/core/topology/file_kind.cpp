#include "core/topology/file_kind.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "core/topology/hostfile.hpp"
#include "core/topology/npu_listing.hpp"

namespace plait {
namespace {

struct OtherFile {
  /// The file has both, in any letter case.
  std::array<const char*, 2> marks;
  std::string_view kind;
  std::string_view instead;
};

constexpr std::string_view give_the_listing =
    "give the output of 'npu-smi info -t topo', or a product's name";

constexpr std::array other_files{
    OtherFile{{"GPU0", "Affinity"},
              "the output of 'nvidia-smi topo -m', which lists GPUs",
              give_the_listing},
    OtherFile{{"| npu-smi", "Health"},
              "the output of 'npu-smi info', which shows no links",
              give_the_listing},
    OtherFile{{"NPU ID", "Chip"}, "output of npu-smi that shows no links", give_the_listing},
    OtherFile{{"address_", "netmask_"},
              "an hccn.conf, which holds the addresses of one server's NICs",
              "give the job's rank table or hostfile"},
    OtherFile{{"rank 0", " slot="},
              "an Open MPI rankfile, which places ranks on CPU cores",
              "give the hostfile"},
    OtherFile{{"SwitchName=", "Nodes="},
              "Slurm's topology.conf, which names no NPUs",
              "write a topology with 'servers' and 'network: {servers_per_leaf: N}'"},
    OtherFile{{"<system", "<cpu"}, "NCCL's topology file, which lists GPUs", give_the_listing},
    OtherFile{{"data_size(Bytes)", "aveg_time"},
              "a log of hccl_test",
              "give it to 'plait calibrate', with the cluster's topology after -t"},
    OtherFile{{"\"hidden_size\"", "\"model_type\""},
              "a model's config.json",
              "give the cluster's topology here"},
};

/// Whether a line starts with a key that every topology has one of.
bool has_topology_key(std::string_view contents) {
  return std::ranges::any_of(text::split(contents, '\n'), [](std::string_view line) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) return false;
    const std::string_view key = line.substr(0, colon).substr(line.starts_with('{') ? 1 : 0);
    return std::ranges::any_of(std::array{"product", "chip", "servers"},
                               [&](const char* known) { return text::same_name(key, known); });
  });
}

// Decoding so large a file would double its memory, and only JSON may be that large.
FileKind kind_of_large_file(const std::string& bytes, std::string_view path) {
  constexpr std::size_t opening = 65536;
  if (std::string_view(bytes).substr(0, opening).find_first_of("{[") == std::string_view::npos) {
    text::fail_at(path, 0, "it is larger than the limit of 1 MiB for a topology that is not JSON");
  }
  const auto has = [&](const char* key) { return bytes.find(key) != std::string::npos; };
  return has("\"edge_list\"") && !has("\"rank_list\"") ? FileKind::driver_topology
                                                       : FileKind::rank_table;
}

}  // namespace

FileKind kind_of_file(const std::string& bytes, std::string_view path) {
  if (bytes.size() > text::largest_yaml) return kind_of_large_file(bytes, path);
  const std::string contents = text::decode(bytes, path);
  const auto has = [&](const char* word) { return text::count_word(contents, word) > 0; };
  if (has("\"server_list\"") || has("\"rank_list\"") || has("\"group_list\"") ||
      has("\"server_group_list\"")) {
    return FileKind::rank_table;
  }
  if (has("\"edge_list\"")) return FileKind::driver_topology;
  if (!has_topology_key(contents) && !has("\"product\"")) {
    if (is_npu_listing(contents)) return FileKind::npu_listing;
    if (is_hostfile(contents, path)) return FileKind::hostfile;
    for (const OtherFile& other : other_files) {
      if (!std::ranges::all_of(other.marks, has)) continue;
      text::fail_at(path, 0, fmt::format("this is {}; {}", other.kind, other.instead));
    }
  }
  const bool is_other_json = text::lower(path).ends_with(".json") && !has("product");
  return is_other_json ? FileKind::rank_table : FileKind::topology;
}

}  // namespace plait
