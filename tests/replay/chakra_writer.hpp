// Writes Chakra traces, with the field numbers of et_def.proto.
#pragma once

#include <cstdint>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

namespace plait::replay {

struct WrittenNode {
  enum Type : std::uint8_t { metadata = 1, compute = 4, send = 5, receive = 6, collective = 7 };

  std::uint64_t id = 0;
  Type type = compute;
  std::vector<std::uint64_t> after{};
  std::uint64_t microseconds = 0;
  std::map<std::string, std::int64_t> numbers{};
  std::string group{};
  std::string input_values{};
};

inline void append_message(std::string& file, const std::string& message) {
  protozero::add_varint_to_buffer(&file, message.size());
  file += message;
}

inline void append_node(std::string& file, const WrittenNode& node) {
  std::string message;
  protozero::pbf_writer fields(message);
  fields.add_uint64(1, node.id);
  fields.add_enum(3, node.type);
  fields.add_packed_uint64(5, node.after.begin(), node.after.end());
  fields.add_uint64(7, node.microseconds);
  if (!node.input_values.empty()) protozero::pbf_writer(fields, 8).add_string(1, node.input_values);
  for (const auto& [name, number] : node.numbers) {
    protozero::pbf_writer attribute(fields, 10);
    attribute.add_string(1, name);
    attribute.add_int64(9, number);
  }
  if (!node.group.empty()) {
    protozero::pbf_writer attribute(fields, 10);
    attribute.add_string(1, "pg_name");
    attribute.add_string(29, node.group);
  }
  append_message(file, message);
}

inline std::string chakra_file(const std::vector<WrittenNode>& nodes) {
  std::string version;
  protozero::pbf_writer(version).add_string(1, "0.0.4");
  std::string file;
  append_message(file, version);
  for (const WrittenNode& node : nodes) append_node(file, node);
  return file;
}

}  // namespace plait::replay
