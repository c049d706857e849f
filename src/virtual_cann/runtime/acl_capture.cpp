// The runtime's entry points for graph capture.
#include <acl/acl.h>

#include "virtual_cann/runtime/capture.hpp"

using namespace plait;
using namespace plait::cann;

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    begin_capture(runtime, *runtime.streams.at(stream), mode);
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* modelRI) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    if (status == nullptr) required(modelRI, "status, like modelRI,");
    Graph* graph = stream_of(runtime, stream)->capture.get();
    if (modelRI != nullptr) *modelRI = graph;
    if (status == nullptr) return;
    *status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    if (graph == nullptr) return;
    *status = graph->is_invalid ? ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED
                                : ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE;
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(modelRI, "modelRI") = nullptr;
    *modelRI = &end_capture(runtime, *runtime.streams.at(stream));
  });
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  return enter_acl(__func__,
                   [&](Runtime&) { *mode = exchange_capture_mode(required(mode, "mode")); });
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Graph> graph = runtime.graphs.at(modelRI);
    execute_graph(runtime, *graph, *stream_of(runtime, stream));
  });
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
  return enter_acl(__func__,
                   [&](Runtime& runtime) { destroy_graph(runtime, *runtime.graphs.at(modelRI)); });
}
