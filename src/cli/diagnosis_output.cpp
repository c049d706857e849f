#include "cli/diagnosis_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/report/step_page.hpp"
#include "core/text/escape.hpp"
#include "core/text/words.hpp"
#include "replay/profile/read_profile.hpp"

namespace plait::cli {
namespace {

constexpr double in_ms = 1e3;
constexpr double in_us = 1e6;

Json json_of(const diagnose::Finding& finding, Seconds step) {
  return {{"kind", name(finding.kind)},
          {"class", is_fault(finding.kind) ? "fault" : "improvement"},
          {"subject", finding.subject},
          {"ranks", finding.ranks},
          {"saved_ms", finding.saved * in_ms},
          {"saved_percent", step > 0 ? 100 * finding.saved / step : 0.0},
          {"evidence", finding.evidence},
          {"remedy", finding.remedy}};
}

Json json_of(const diagnose::Comparison& calls) {
  const char* verdict = calls.measured < calls.low ? "faster" : "within range";
  if (calls.measured > calls.high) verdict = "slower";
  return {{"group", calls.group},
          {"op", name(calls.op)},
          {"ranks", calls.ranks},
          {"bytes", calls.bytes},
          {"calls", calls.calls},
          {"wait_us", calls.wait * in_us},
          {"measured_us", calls.measured * in_us},
          {"predicted_us", calls.predicted * in_us},
          {"low_us", calls.low * in_us},
          {"high_us", calls.high * in_us},
          {"verdict", verdict}};
}

Table calls_table(const Json& diagnosis) {
  return {{{"group", "group"},
           {"op", "op"},
           {"ranks", "ranks"},
           {"bytes", "size", 0, true},
           {"calls", "calls"},
           {"wait_us", "wait us", 0},
           {"measured_us", "own us", 0},
           {"predicted_us", "predicted us", 0},
           {"low_us", "low", 0},
           {"high_us", "high", 0},
           {"verdict", "verdict"}},
          diagnosis.at("calls").get<std::vector<Json>>()};
}

std::string text_at(const Json& object, const char* key) {
  return object.at(key).get<std::string>();
}
double number_at(const Json& object, const char* key) { return object.at(key).get<double>(); }

std::vector<Json> findings_of(const Json& diagnosis, std::string_view wanted) {
  auto findings = diagnosis.at("results").get<std::vector<Json>>();
  std::erase_if(findings, [&](const Json& finding) { return text_at(finding, "class") != wanted; });
  return findings;
}

/// As "link 0-1 (slow link): saves 12.50 ms, 8.1%".
std::string headline(const Json& finding) {
  std::string kind = text_at(finding, "kind");
  std::ranges::replace(kind, '_', ' ');
  return fmt::format("{} ({}): saves {:.2f} ms, {:.1f}%", text_at(finding, "subject"), kind,
                     number_at(finding, "saved_ms"), number_at(finding, "saved_percent"));
}

std::string summary(const Json& diagnosis) {
  return fmt::format(
      "{} took {:.2f} ms. With its collectives as predicted, it takes {:.2f} ms ({:.2f} to "
      "{:.2f}).",
      diagnosis.contains("step") ? fmt::format("Step {}", diagnosis.at("step").get<int>())
                                 : "The step",
      number_at(diagnosis, "measured_ms"), number_at(diagnosis, "step_ms"),
      number_at(diagnosis, "low_ms"), number_at(diagnosis, "high_ms"));
}

struct FindingList {
  const char* heading;
  std::vector<Json> findings;
};

/// The faults, and the improvements.
std::vector<FindingList> lists_of(const Json& diagnosis) {
  std::vector<Json> faults = findings_of(diagnosis, "fault");
  const char* const then =
      faults.empty() ? "Improvements" : "Improvements, once the faults are mended";
  return {{"Faults", std::move(faults)}, {then, findings_of(diagnosis, "improvement")}};
}

constexpr const char* no_fault =
    "No rank is late, no link is slow, and no call costs the step more than predicted.";

/// Broken at spaces into indented lines.
std::string wrapped(const std::string& paragraph) {
  constexpr std::size_t width = 100;
  const std::string indent = "    ";
  std::string lines;
  std::string line = indent;
  for (const std::string_view word : text::split(paragraph, ' ')) {
    if (line != indent && line.size() + 1 + word.size() > width)
      lines += std::exchange(line, indent) + '\n';
    line += (line == indent ? "" : " ") + text::printable(word);
  }
  return lines + line + '\n';
}

void print_for_people(const Json& diagnosis, bool lists_calls) {
  fmt::print("{}\n", summary(diagnosis));
  if (findings_of(diagnosis, "fault").empty()) fmt::print("{}\n", no_fault);
  int number = 0;
  for (const auto& [heading, findings] : lists_of(diagnosis)) {
    if (!findings.empty()) fmt::print("\n{}\n", heading);
    for (const Json& finding : findings) {
      fmt::print("{:>2}. {}\n{}{}", ++number, text::printable(headline(finding)),
                 wrapped("Evidence: " + text_at(finding, "evidence")),
                 wrapped("Remedy: " + text_at(finding, "remedy")));
    }
  }
  if (lists_calls) fmt::print("\n{}", calls_table(diagnosis).text());
}

}  // namespace

Json diagnosis_json(const diagnose::Profile& profile, const diagnose::Diagnosis& diagnosis,
                    const replay::RowNames& names) {
  const Json row =
      replay::step_row(names, replay::profile::figures_of(profile), diagnosis.predicted);
  Json json{{"version", 1}, {"profile", names.workload}, {"topology", names.topology}};
  if (profile.step != replay::profile::no_step) json["step"] = profile.step;
  for (const char* const key : {"measured_ms", "step_ms", "low_ms", "high_ms", "confidence"}) {
    json[key] = row.at(key);
  }
  json["results"] = Json::array();
  json["calls"] = Json::array();
  for (const diagnose::Finding& finding : diagnosis.findings) {
    json["results"].push_back(json_of(finding, profile.measured));
  }
  for (const diagnose::Comparison& calls : diagnosis.comparisons)
    json["calls"].push_back(json_of(calls));
  json.update({{"notes", profile.notes}, {"warnings", profile.warnings}, {"row", row}});
  return json;
}

void print_diagnosis(Json diagnosis, std::string_view format, bool lists_calls) {
  diagnosis.erase("row");
  if (format == "json") return fmt::print("{}\n", text::indented_json(diagnosis));
  if (format != "csv") return print_for_people(diagnosis, lists_calls);
  const Table findings(
      {{"kind"}, {"class"}, {"subject"}, {"saved_ms"}, {"saved_percent"}, {"evidence"}, {"remedy"}},
      diagnosis.at("results").get<std::vector<Json>>());
  print(lists_calls ? calls_table(diagnosis) : findings, format);
}

std::string diagnosis_page(const Json& diagnosis) {
  StepPage page{
      "Diagnosis of " + text_at(diagnosis, "profile"),
      fmt::format("Measured times are from the profile. Predictions, savings and the charts "
                  "are simulated by Plait on {}.",
                  text_at(diagnosis, "topology")),
      {summary(diagnosis)}};
  if (findings_of(diagnosis, "fault").empty()) page.conclusion.emplace_back(no_fault);
  for (const auto& [heading, findings] : lists_of(diagnosis)) {
    if (findings.empty()) continue;
    page.conclusion.push_back(fmt::format("The first {} is {}.", text_at(findings.front(), "class"),
                                          headline(findings.front())));
    std::string items;
    for (const Json& finding : findings) {
      items += fmt::format(
          "<li><p><strong>{}</strong></p><p>{}</p><p><em>Remedy.</em> {}</p></li>\n",
          text::escape_html(headline(finding)), text::escape_html(text_at(finding, "evidence")),
          text::escape_html(text_at(finding, "remedy")));
    }
    page.sections.push_back({heading, "<ol>\n" + items + "</ol>\n"});
  }
  page.sections.push_back(
      {"Each kind of call beside its prediction", html_table(calls_table(diagnosis))});
  return step_page(page, {&diagnosis.at("row"), 1});
}

}  // namespace plait::cli
