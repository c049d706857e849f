#include <cmath>

#include "core/text/file.hpp"
#include "harnesses.hpp"
#include "replay/model/formats/description.hpp"

bool plait::fuzz::model(std::string_view bytes) {
  return accepts([&] {
    namespace formats = replay::model;
    const formats::Training job =
        formats::describe(text::decode(std::string(bytes), "f"), "f", {}).training;
    const double parameters = count_parameters(job.architecture);
    promise(std::isfinite(parameters) && parameters > 0, "a model has parameters");
    const formats::Training again = formats::describe(flags_of(job), "f", {}).training;
    promise(count_parameters(again.architecture) == parameters, "its flags are the same model");
  });
}
