#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include "nvidia/functions.h"

namespace gputap::nvidia {

// clang-format off
#define GPUTAP_CUPTI_FUNCTIONS(X)                                                             \
  X(cuptiGetVersion) X(cuptiGetResultString) X(cuptiSubscribe) X(cuptiUnsubscribe)            \
  X(cuptiEnableCallback) X(cuptiGetCallbackName) X(cuptiFinalize) X(cuptiActivityEnable)      \
  X(cuptiActivityDisable) X(cuptiActivityRegisterCallbacks) X(cuptiActivityGetNextRecord)     \
  X(cuptiActivityFlushAll) X(cuptiActivityGetNumDroppedRecords)                               \
  X(cuptiActivityRegisterTimestampCallback)
// Null where a CUPTI lacks them.
#define GPUTAP_CUPTI_OPTIONAL_FUNCTIONS(X)                                                    \
  X(cuptiGetThreadIdType) X(cuptiSetThreadIdType) X(cuptiActivityEnableDriverApi)             \
  X(cuptiActivityEnableRuntimeApi) X(cuptiGetStreamIdEx) X(cuptiGetGraphNodeId)
// clang-format on

struct Cupti {
  GPUTAP_CUPTI_FUNCTIONS(GPUTAP_DECLARE_FUNCTION)
  GPUTAP_CUPTI_OPTIONAL_FUNCTIONS(GPUTAP_DECLARE_FUNCTION)
  uint32_t version = 0;  // CUPTI_API_VERSION

  // Refuses a CUPTI older than that of CUDA 12.
  static Result<Cupti> From(void* library);

  Status Check(CUptiResult result, std::string_view what) const;
  std::string Release() const;  // "12.6"

  // Older ones corrupt graphs that they have traced. The fix came in 12.4 Update 1, which has the
  // version number of 12.4.
  bool MayFinalizeAfterGraphs() const { return version >= 23; }
};

}  // namespace gputap::nvidia
