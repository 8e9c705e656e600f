// Shared and weak pointers for objects that only one thread uses at a time, as with all that one
// analyser owns. Each piece of work is kept by several tables, and atomic counts would take a fifth
// of the analysis. Only GCC's library has plain ones.
#pragma once

#include <memory>

namespace replaycheck::model {

#ifdef __GLIBCXX__
template <class T>
using LocalPtr = std::__shared_ptr<T, __gnu_cxx::_S_single>;
template <class T>
using LocalWeakPtr = std::__weak_ptr<T, __gnu_cxx::_S_single>;
#else
template <class T>
using LocalPtr = std::shared_ptr<T>;
template <class T>
using LocalWeakPtr = std::weak_ptr<T>;
#endif

}  // namespace replaycheck::model
