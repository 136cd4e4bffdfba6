#include "source/strings.hpp"

namespace gpuasm::source {
namespace {

// Bounds the time for names that are only the end of an entry. Past it, they get entries of their own.
constexpr size_t kMaxSearchedBytes = 1 << 28;

}  // namespace

Strings::Strings(std::string_view listed)
    : data_(listed),
      listed_size_(listed.size()),
      searches_left_(kMaxSearchedBytes / std::max<size_t>(listed.size(), 1)) {
  for (size_t start = 0, end; (end = listed.find('\0', start)) != listed.npos; start = end + 1)
    add_entry(listed.substr(start, end - start), start);
}

bool Strings::holds(size_t offset, std::string_view name) const {
  const size_t end = offset + name.size();
  return end < data_.size() && !data_[end] && std::string_view(&data_[offset], name.size()) == name;
}

const uint32_t* Strings::known(std::string_view name, uint32_t hash) const {
  return index_.find(hash, [&](uint32_t offset) { return holds(offset, name); });
}

void Strings::add_entry(std::string_view name, size_t offset) {
  const uint32_t hash = hash_of(name);
  if (!known(name, hash)) index_.add(hash, offset);
}

std::optional<uint32_t> Strings::find(std::string_view name) {
  if (const uint32_t* offset = known(name, hash_of(name))) return *offset;
  if (!searches_left_ || !listed_size_) return std::nullopt;
  --searches_left_;
  const std::string entry = std::string(name) + '\0';
  const void* found = memmem(data_.data(), listed_size_, entry.data(), entry.size());
  if (!found) return std::nullopt;
  const size_t offset = static_cast<const char*>(found) - data_.data();
  add_entry(name, offset);
  return offset;
}

uint32_t Strings::offset(std::string_view name, std::optional<uint32_t> wanted) {
  const std::optional<uint32_t> found = find(name);
  if (wanted && *wanted + name.size() < listed_size_ && holds(*wanted, name)) return *wanted;
  if (found || (name.empty() && data_.empty())) return found.value_or(0);
  if (data_.empty() || data_.back()) {
    data_ += '\0';
    add_entry("", data_.size() - 1);
  }
  const size_t offset = data_.size();
  data_.append(name).push_back('\0');
  const uint32_t hash = hash_of(name);
  if (const uint32_t* earlier = known(name, hash)) {
    index_.replace(earlier, offset);
  } else {
    index_.add(hash, offset);
  }
  return offset;
}

}  // namespace gpuasm::source
