#include "plait/predict.hpp"

#include "service/confidence.hpp"
#include "service/predictor.hpp"

namespace plait {

Prediction predict(const Topology& topology, const Collective& collective,
                   const Settings& settings) {
  const Plan plan = Predictor(topology.cluster(), settings).plan({collective}, settings.algorithm);
  const PlanResult result = simulate(plan);
  Prediction prediction = result.last;
  prediction.confidence = confidence_of(plan, result);
  return prediction;
}

}  // namespace plait
