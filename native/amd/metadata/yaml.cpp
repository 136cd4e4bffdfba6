// The Python module gpuasm.amd.binary._yaml, which writes the MessagePack of a code object's metadata as
// YAML. A library has megabytes of it, and both `dis` and `asm` need the text.
#include <nanobind/nanobind.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace nb = nanobind;

namespace {

constexpr size_t kMaxKeyLength = 1000;

[[noreturn]] void refuse() { throw std::invalid_argument("no YAML gives these bytes back"); }

// The head of a value. `number` counts the bytes of a string, or the entries of a collection.
struct Item {
  enum Kind { kNull, kBoolean, kUnsigned, kNegative, kString, kList, kMap } kind;
  uint64_t number = 0;
  std::string_view text = {};

  bool is_collection() const { return kind == kList || kind == kMap; }
};

// Takes only the shortest encoding of each value, which is the one that a build writes.
class Unpacker {
 public:
  explicit Unpacker(std::string_view packed) : rest_(packed) {}

  bool at_end() const { return rest_.empty(); }

  Item next() {
    Item item = head();
    if (item.kind == Item::kString) item.text = take(item.number);
    return item;
  }

 private:
  Item head() {
    const uint8_t tag = take(1)[0];
    if (tag < 0x80) return {Item::kUnsigned, tag};
    if (tag < 0x90) return {Item::kMap, tag - 0x80u};
    if (tag < 0xA0) return {Item::kList, tag - 0x90u};
    if (tag < 0xC0) return {Item::kString, tag - 0xA0u};
    if (tag == 0xC0) return {Item::kNull};
    if (tag == 0xC2 || tag == 0xC3) return {Item::kBoolean, tag - 0xC2u};
    if (tag >= 0xCC && tag <= 0xCF) return {Item::kUnsigned, shortest(1 << (tag - 0xCC), 1, 0x80)};
    if (tag >= 0xD0 && tag <= 0xD3) return {Item::kNegative, negative(1 << (tag - 0xD0))};
    if (tag >= 0xD9 && tag <= 0xDB) return {Item::kString, shortest(1 << (tag - 0xD9), 1, 32)};
    if (tag == 0xDC || tag == 0xDD) return {Item::kList, shortest(2 << (tag - 0xDC), 2, 16)};
    if (tag == 0xDE || tag == 0xDF) return {Item::kMap, shortest(2 << (tag - 0xDE), 2, 16)};
    if (tag >= 0xE0) return {Item::kNegative, uint64_t(int64_t(int8_t(tag)))};
    refuse();
  }

  std::string_view take(size_t size) {
    if (size > rest_.size()) refuse();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint64_t big_endian(int size, uint64_t upper_bits) {
    for (uint8_t byte : take(size)) upper_bits = upper_bits << 8 | byte;
    return upper_bits;
  }

  // A number that needs its `size`. The `smallest_size` starts at `least`, below which the tag holds it.
  uint64_t shortest(int size, int smallest_size, uint64_t least) {
    const uint64_t number = big_endian(size, 0);
    if (number < (size == smallest_size ? least : uint64_t{1} << 4 * size)) refuse();
    return number;
  }

  uint64_t negative(int size) {
    if (rest_.empty() || !(rest_[0] & 0x80)) refuse();
    const int64_t number = big_endian(size, UINT64_MAX);
    if (number >= (size == 1 ? -32 : -(int64_t{1} << (4 * size - 1)))) refuse();
    return number;
  }

  std::string_view rest_;
};

// A mangled name, which YAML takes for a string as it stands.
bool is_mangled(std::string_view text) {
  bool is_plain = !text.empty() && text[0] == '_';
  for (uint8_t c : text)
    is_plain &= (uint8_t((c | 0x20) - 'a') < 26) | (uint8_t(c - '0') < 10) | (c == '_') | (c == '.');
  return is_plain;
}

// Python has one key for 1 and true, so those count as the same.
void require_distinct(std::vector<Item>& keys) {
  auto identity = [](const Item& key) {
    return std::tuple(key.kind == Item::kBoolean ? Item::kUnsigned : key.kind, key.number, key.text);
  };
  std::sort(keys.begin(), keys.end(), [&](auto& a, auto& b) { return identity(a) < identity(b); });
  auto is_same = [&](auto& a, auto& b) { return identity(a) == identity(b); };
  if (std::adjacent_find(keys.begin(), keys.end(), is_same) != keys.end()) refuse();
}

class Writer {
 public:
  Writer(std::string_view packed, nb::callable spell, int max_depth)
      : input_(packed), spell_(std::move(spell)), max_depth_(max_depth) {
    out_.reserve(2 * packed.size());
  }

  nb::str document() {
    const Item top = input_.next();
    if (top.kind != Item::kMap || !top.number) refuse();
    block(top, 0);
    if (!input_.at_end()) refuse();
    return nb::str(out_.data(), out_.size());
  }

 private:
  // A line for each entry. The first line has been indented.
  void block(const Item& collection, int depth) {
    if (depth >= max_depth_) refuse();
    std::vector<Item> keys;
    for (uint64_t entry = 0; entry < collection.number; ++entry) {
      if (entry) out_.append(2 * depth, ' ');
      const bool is_keyed = collection.kind == Item::kMap;
      if (is_keyed) {
        key(keys.emplace_back(input_.next()));
      } else {
        out_ += "- ";
      }
      const Item value = input_.next();
      if (one_line(value, !is_keyed)) {
        out_ += '\n';
        continue;
      }
      if (is_keyed) {
        out_.back() = '\n';
        out_.append(2 * (depth + 1), ' ');
      }
      block(value, depth + 1);
    }
    require_distinct(keys);
  }

  // Writes a scalar, or a collection of scalars. Otherwise it reads nothing, and is false.
  // A kernel keeps a line for each key, even if it has no arguments: those are what people edit.
  bool one_line(const Item& item, bool may_be_kernel) {
    if (!item.is_collection()) {
      scalar(item);
      return true;
    }
    const bool is_keyed = item.kind == Item::kMap;
    Unpacker ahead = input_;
    for (uint64_t entry = 0; entry < item.number; ++entry) {
      if (is_keyed && ahead.next().text == ".symbol" && may_be_kernel) return false;
      if (ahead.next().is_collection()) return false;
    }
    flat_keys_.clear();
    out_ += is_keyed ? '{' : '[';
    for (uint64_t entry = 0; entry < item.number; ++entry) {
      if (entry) out_ += ", ";
      if (is_keyed) key(flat_keys_.emplace_back(input_.next()));
      scalar(input_.next());
    }
    out_ += is_keyed ? '}' : ']';
    require_distinct(flat_keys_);
    return true;
  }

  void key(const Item& item) {
    const size_t start = out_.size();
    scalar(item);
    if (out_.size() - start > kMaxKeyLength) refuse();
    out_ += ": ";
  }

  void scalar(const Item& item) {
    switch (item.kind) {
      case Item::kNull:
        out_ += spelled(nb::none());
        break;
      case Item::kBoolean:
        out_ += item.number ? "true" : "false";
        break;
      case Item::kUnsigned:
        out_ += std::to_string(item.number);
        break;
      case Item::kNegative:
        out_ += std::to_string(int64_t(item.number));
        break;
      case Item::kString:
        out_ += is_mangled(item.text) ? item.text : spelled_string(item.text);
        break;
      default:
        refuse();
    }
  }

  std::string_view spelled_string(std::string_view text) {
    auto [found, is_new] = strings_.try_emplace(text);
    if (is_new) {
      PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), text.size(), nullptr);
      if (!decoded) throw nb::python_error();
      found->second = spelled(nb::steal(decoded));
    }
    return found->second;
  }

  std::string spelled(nb::handle value) { return nb::cast<nb::str>(spell_(value)).c_str(); }

  Unpacker input_;
  nb::callable spell_;
  const int max_depth_;
  std::string out_;
  std::vector<Item> flat_keys_;
  std::unordered_map<std::string_view, std::string> strings_;
};

}  // namespace

NB_MODULE(_yaml, module) {
  module.def("write", [](const nb::bytes& packed, nb::callable spell, int max_depth) {
    return Writer({packed.c_str(), packed.size()}, std::move(spell), max_depth).document();
  });
}
