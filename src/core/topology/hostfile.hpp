// The hostfiles of MPICH ("host:8"), of Open MPI and DeepSpeed ("host slots=8"), and plain lists of
// hosts. A host is a server, and a slot is an NPU.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

/// Judges by the first line that is no comment. All these functions take decoded text.
bool is_hostfile(std::string_view contents, std::string_view path);

/// The slots of each host, in the order of first mention. A host that stands once and without a
/// number gets 0. Throws InputError.
std::vector<int> slots_of_hosts(std::string_view contents, std::string_view name_in_errors);

/// For each server of the cluster, the lines that give it slots, as they were written. Each ends in
/// a line feed. Throws InputError.
std::vector<std::string> lines_of_hosts(std::string_view contents, std::string_view name_in_errors);

/// Ranks follow the order of the lines. Throws InputError.
Cluster parse_hostfile(std::string_view contents, std::string_view name_in_errors, Product product);

}  // namespace plait
