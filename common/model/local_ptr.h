// Shared pointers for objects that only one thread uses at a time, as with all that one
// analyser owns. Each piece of work is kept by several tables, and atomic counts would take a fifth
// of the analysis. Only GCC's library has plain ones.
#pragma once

#include <memory>
#include <utility>

namespace replaycheck::model {

#ifdef __GLIBCXX__
template <class T>
using LocalPtr = std::__shared_ptr<T, __gnu_cxx::_S_single>;
template <class T, class... Arguments>
LocalPtr<T> MakeLocal(Arguments&&... arguments) {
  return std::__make_shared<T, __gnu_cxx::_S_single>(std::forward<Arguments>(arguments)...);
}
#else
template <class T>
using LocalPtr = std::shared_ptr<T>;
template <class T, class... Arguments>
LocalPtr<T> MakeLocal(Arguments&&... arguments) {
  return std::make_shared<T>(std::forward<Arguments>(arguments)...);
}
#endif

}  // namespace replaycheck::model
