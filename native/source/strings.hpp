// A string table of exact source.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "source/text_index.hpp"

namespace gpuasm::source {

// It starts as the bytes that source lists, and gains at its end each name that it does not hold.
class Strings {
 public:
  explicit Strings(std::string_view listed);

  // The name's first entry, or else the first that ends with it.
  std::optional<uint32_t> find(std::string_view name);

  // `wanted` if the name is listed there; else what `find` gives, or the offset of a new entry.
  uint32_t offset(std::string_view name, std::optional<uint32_t> wanted = {});

  std::string_view name_at(size_t offset) const { return data_.c_str() + std::min(offset, data_.size()); }
  const std::string& data() const { return data_; }

 private:
  const uint32_t* known(std::string_view name, uint32_t hash) const;
  bool holds(size_t offset, std::string_view name) const;
  void add_entry(std::string_view name, size_t offset);

  std::string data_;
  size_t listed_size_, searches_left_;
  TextIndex index_;
};

}  // namespace gpuasm::source
