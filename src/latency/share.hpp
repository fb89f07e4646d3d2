#pragma once

#include <cstring>
#include <span>
#include <vector>

#include <vrank/real/communicator.hpp>

namespace vrank::latency {

/// Every process's values, in order. Without a world, there is just this process.
template <class T>
std::vector<std::vector<T>> share_values(real::HostCommunicator* world, const std::vector<T>& own) {
  if (world == nullptr) return {own};
  std::vector<std::vector<T>> all;
  for (const std::string& bytes :
       world->share({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T)})) {
    std::memcpy(all.emplace_back(bytes.size() / sizeof(T)).data(), bytes.data(), bytes.size());
  }
  return all;
}

}  // namespace vrank::latency
