#include "cli/op/foreign_sources.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <set>

#include "core/text/escape.hpp"

namespace plait::cli {
namespace {

// Comments and paths may be in any encoding, so these files are not read as text.
std::string bytes_of(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

bool is_in_identifier(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::string_view leading_identifier(std::string_view code) {
  return {code.begin(), std::ranges::find_if_not(code, is_in_identifier)};
}

std::set<std::string> missing_symbols(std::string_view output) {
  std::set<std::string> symbols;
  // The words of GNU ld, of gold, and of lld and mold.
  for (const std::string_view lead :
       {"undefined reference to `", "undefined reference to '", "undefined symbol: "}) {
    for (auto at = output.find(lead); at != std::string_view::npos; at = output.find(lead, at)) {
      at += lead.size();
      symbols.emplace(leading_identifier(output.substr(at)));
    }
  }
  return symbols;
}

// The name without scope and parameters. A symbol with C linkage is that already.
std::string function_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  if (!demangled) return symbol;
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(demangled.get())) {
    if (letter == '<' || letter == '[') ++depth;
    if (letter == '>' || letter == ']') --depth;
    if (depth > 0 || letter == '>' || letter == ']') continue;
    if (letter == '(') break;
    name += letter;
    if (!is_in_identifier(letter)) name.clear();
  }
  return name;
}

// Each comment and string becomes one blank.
std::string code_of(const std::filesystem::path& file) {
  const std::string all = bytes_of(file);
  std::string code;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const std::size_t start = at;
    if (all.compare(at, 2, "//") == 0) {
      at = std::min(all.find('\n', at), all.size());
    } else if (all.compare(at, 2, "/*") == 0) {
      at = std::min(all.find("*/", at + 2), all.size()) + 1;
    } else if (all[at] == '"') {
      for (++at; at < all.size() && all[at] != '"' && all[at] != '\n'; ++at) {
        if (all[at] == '\\') ++at;
      }
    }
    code += at == start ? all[at] : ' ';
  }
  return code;
}

// Whether the code starts with parameters and then a body, as opposed to the arguments of a call.
bool starts_definition(std::string_view code) {
  std::size_t at = code.find_first_not_of(" \t\r\n");
  if (at == std::string_view::npos || code[at] != '(') return false;
  for (int depth = 0; at < code.size(); ++at) {
    if (code[at] == '(') ++depth;
    if (code[at] == ')' && --depth == 0) break;
  }
  at = code.find_first_of("{;,)", at + 1);
  return at != std::string_view::npos && code[at] == '{';
}

bool defines(std::string_view code, std::string_view function) {
  while (!code.empty()) {
    const std::string_view word = leading_identifier(code);
    code.remove_prefix(std::max<std::size_t>(word.size(), 1));
    if (!word.empty() && word == function && starts_definition(code)) return true;
  }
  return false;
}

// A file's name may hold any byte, so every byte is escaped.
std::string string_literal(std::string_view words) {
  std::string literal;
  for (const unsigned char byte : words) literal += fmt::format("\\{:03o}", byte);
  return '"' + literal + '"';
}

}  // namespace

std::string refusing_definitions(const std::filesystem::path& linker_output,
                                 const std::vector<ForeignSource>& sources) {
  std::set<std::string> missing = missing_symbols(bytes_of(linker_output));
  std::string definitions = "#include <cstdio>\n#include <cstdlib>\n";
  for (const ForeignSource& source : sources) {
    const std::string code = code_of(source.path);
    for (const std::string& symbol : std::set(missing)) {
      const std::string function = function_name(symbol);
      if (!defines(code, function)) continue;
      missing.erase(symbol);
      const std::string message =
          fmt::format("plait: error: {} was called, but `plait op build` left out {}: {}\n",
                      function, text::printable(source.path.filename().string()), source.reason);
      // _Exit, because other ranks' threads may still be using what exit would destroy.
      definitions += fmt::format(
          "void refuse_{0}() __asm__(\"{0}\");\n"
          "void refuse_{0}() {{ std::fputs({1}, stderr); std::fflush(nullptr); std::_Exit(1); }}\n",
          symbol, string_literal(message));
    }
  }
  return definitions;
}

}  // namespace plait::cli
