// What the table of calls is made from. Each handler in this folder reads one shape of parameters,
// and passes them to a part of the recorder. Calls that differ only in their members' names share a
// template, which asks with `requires` which members there are.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <cstdint>

#include "inject/recorder/recorder.h"

namespace replaycheck::inject::handlers {

template <class Pointer>
Address AddressOf(Pointer pointer) {
  if constexpr (std::is_pointer_v<Pointer>) {
    return reinterpret_cast<Address>(pointer);
  } else {
    return pointer;
  }
}

// A call with no stream uses the default one.
template <class P>
CUstream StreamIn(const P& params) {
  if constexpr (requires { params.hStream; }) {
    return params.hStream;
  } else if constexpr (requires { params.stream; }) {
    return params.stream;
  } else {
    return nullptr;
  }
}

[[gnu::hot]] inline void EndWork(Recorder& recorder, const Call& call) {
  recorder.work().End(call);
}

// For a call that may matter, and is not recorded.
inline void NotFollowed(Recorder& recorder, const Call& call) {
  recorder.unknowns().Note(UnknownKind::kDriverCall, call.name);
}

}  // namespace replaycheck::inject::handlers
