#include "replay/trace/chakra_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "core/text/file.hpp"
#include "core/text/units.hpp"

namespace plait::replay {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr Bytes largest_message = Bytes{64} << 20;

constexpr std::uint32_t number_field(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::varint);
}
constexpr std::uint32_t bytes_field(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

std::string_view text_of(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// Writers differ in the type that they give a number, so any integer is taken.
struct Attribute {
  std::string_view name;
  std::uint64_t number = 0;
  std::string_view text;
  bool lists_false = false;
};

bool lists_false(pbf_reader list) {
  return list.next(1, pbf_wire_type::length_delimited) &&
         text_of(list).find('\0') != std::string_view::npos;
}

Attribute read_attribute(pbf_reader message) {
  Attribute attribute;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_field(1): attribute.name = text_of(message); break;
      case number_field(15):
      case number_field(17): attribute.number = message.get_sint64(); break;
      case bytes_field(28): attribute.lists_false = lists_false(message.get_message()); break;
      case bytes_field(29): attribute.text = text_of(message); break;
      case protozero::tag_and_type(19, pbf_wire_type::fixed32):
      case protozero::tag_and_type(23, pbf_wire_type::fixed32):
        attribute.number = message.get_fixed32();
        break;
      case protozero::tag_and_type(21, pbf_wire_type::fixed64):
      case protozero::tag_and_type(25, pbf_wire_type::fixed64):
        attribute.number = message.get_fixed64();
        break;
      default:
        if (message.wire_type() == pbf_wire_type::varint) {
          attribute.number = message.get_uint64();
        } else {
          message.skip();
        }
    }
  }
  return attribute;
}

void apply(const Attribute& attribute, ChakraNode& node) {
  const auto& [name, number, text, skips] = attribute;
  if (name == "is_cpu_op") node.is_on_host = number != 0;
  if (name == "stream") node.stream = number;
  if (name == "num_ops") node.operations = number;
  if (name == "tensor_size") node.tensor_bytes = number;
  if (name == "pg_name") node.group = text;
  if (name == "comm_type") node.collective = number;
  if (name == "comm_size") node.bytes = number;
  if (name == "comm_src") node.source = number;
  if (name == "comm_dst") node.destination = number;
  if (name == "comm_tag") node.tag = number;
  if (name == "involved_dim") node.skips_dimensions = skips;
}

std::string_view values_of(pbf_reader inputs) {
  return inputs.next(1, pbf_wire_type::length_delimited) ? text_of(inputs) : "";
}

void read_node(pbf_reader message, ChakraNode& node) {
  node.after.clear();
  node = {.after = std::move(node.after)};
  while (message.next()) {
    switch (message.tag_and_type()) {
      case number_field(1): node.id = message.get_uint64(); break;
      case bytes_field(2): node.name = text_of(message); break;
      case number_field(3): {
        const std::uint64_t type = message.get_uint64();
        if (type > static_cast<std::uint64_t>(ChakraNode::Type::collective))
          throw protozero::invalid_tag_exception();
        node.type = static_cast<ChakraNode::Type>(type);
        break;
      }
      case number_field(5): node.after.push_back(message.get_uint64()); break;
      case bytes_field(5):
        for (const std::uint64_t id : message.get_packed_uint64()) node.after.push_back(id);
        break;
      case number_field(7): node.microseconds = message.get_uint64(); break;
      case bytes_field(8):
        // Older traces have attributes here, whose first field is their name.
        node.input_values = values_of(message.get_message());
        break;
      case bytes_field(10): apply(read_attribute(message.get_message()), node); break;
      default: message.skip();
    }
  }
}

}  // namespace

ChakraFile::ChakraFile(std::istream& input, std::string name)
    : input_(input), name_(std::move(name)) {
  if (!read_message()) fail("the file is empty");
  const bool is_metadata =
      message_.empty() || message_.front() == bytes_field(1) || message_.front() == bytes_field(2);
  if (!is_metadata)
    fail("this is not a Chakra execution trace: it does not start with the metadata");
}

bool ChakraFile::next(ChakraNode& node) {
  const Bytes start = position_;
  if (!read_message()) return false;
  try {
    read_node(pbf_reader(message_), node);
  } catch (const protozero::exception&) {
    fail(fmt::format(
        "the message at byte {} is not a Chakra node; the file is damaged, or of another kind",
        start));
  }
  return true;
}

void ChakraFile::fail(std::string_view cause) const { text::fail_at(name_, 0, cause); }

bool ChakraFile::read_message() {
  const Bytes start = position_;
  const auto cut_short = [&] {
    fail(fmt::format("the file is cut short, in the message at byte {}", start));
  };
  Bytes size = 0;
  for (int shift = 0, byte = 0x80; (byte & 0x80) != 0 && shift < 35; shift += 7, ++position_) {
    byte = input_.get();
    if (input_.bad()) fail("the file cannot be read");
    if (input_.eof() && shift == 0) return false;
    if (input_.eof()) cut_short();
    size |= static_cast<Bytes>(byte & 0x7F) << shift;
  }
  if (size > largest_message) {
    fail(
        fmt::format("the message at byte {} is larger than the limit of {}; the file is damaged, "
                    "or of another kind",
                    start, text::format_size(largest_message)));
  }
  message_.resize(size);
  if (!input_.read(message_.data(), static_cast<std::streamsize>(size))) cut_short();
  position_ += size;
  return true;
}

bool starts_like_chakra(std::string_view head) {
  // The metadata has a version such as "0.0.4", or else starts with the attribute "schema".
  const std::string_view start = head.substr(0, 24);
  const bool has_version = start.size() > 4 && start[1] == bytes_field(1) &&
                           start[2] + 2 <= start[0] && start[2] < ' ' && start[2] > 0 &&
                           start[3] >= '0' && start[3] <= '9' && start[4] == '.';
  return has_version || start.find("\x0a\x06schema") != std::string_view::npos;
}

}  // namespace plait::replay
