// Moves whole tiles: a matrix from or to memory, and a box between an array and shared memory.
// The records are those of `tiles.py`.
#include "emulator/access.hpp"
#include "emulator/matrix.hpp"

namespace gpuasm::emulator {
namespace {

constexpr u32 kChunkBytes = 16;
constexpr int kAxes = 5;
// More than any block's memory.
constexpr u64 kMostBytes = 1 << 20;

struct Swizzle {
  u32 mask, shift, start;

  u64 operator()(u64 address) const { return address ^ ((address - start) >> shift & mask); }
};

struct Steps {
  u32 count, stride, groups, group_stride, outer_stride, first;

  u64 operator()(u32 index) const {
    index += first;
    u64 group = index / count;
    return u64(index % count) * stride + group % groups * group_stride + group / groups * outer_stride;
  }
};

struct Stored {
  u32 matrix, rows, columns;
  Element element;
  Space space;
  Wide start;
  u32 pitch, per_chunk, is_transposed;
  Steps lines, chunks;
  Swizzle swizzle;
};

// Calls `visit(address, bytes, first element, step to the next, how many)` for each chunk.
template <class Visit>
void each_chunk(const Stored& stored, Visit visit) {
  u32 lines = stored.is_transposed ? stored.columns : stored.rows;
  u32 length = stored.is_transposed ? stored.rows : stored.columns;
  size_t line_step = stored.is_transposed ? 1 : length, step = stored.is_transposed ? lines : 1;
  for (u32 first = 0; first < length; first += stored.per_chunk) {
    u32 count = std::min(stored.per_chunk, length - first);
    u64 start = stored.start + stored.chunks(first / stored.per_chunk);
    for (u32 line = 0; line < lines; ++line)
      visit(stored.swizzle(start + stored.lines(line)), (count * stored.pitch + 7) / 8,
            line * line_step + first * step, step, count);
  }
}

// With no lane on, it gives zeros.
void load_matrix(const Call& call, const Stored& stored) {
  Matrix& to = matrix(stored.matrix);
  to.resize(stored.rows, stored.columns);
  if (!call.lanes) return to.clear();
  each_chunk(stored, [&](u64 address, u32 size, size_t index, size_t step, u32 count) {
    u8 bytes[kChunkBytes + sizeof(u64)] = {};
    Access(call.context, stored.space, size, 1, Touch::kRead)
        .move_one(first_lane(call.lanes), address, bytes);
    for (u32 bit = 0; count--; bit += stored.pitch, index += step) {
      u64 code;
      std::memcpy(&code, bytes + bit / 8, sizeof code);
      stored.element.decode(code >> bit % 8, to.values[index], to.units[index]);
    }
  });
}

// Its elements take whole bytes.
void store_matrix(const Call& call, const Stored& stored) {
  if (!call.lanes) return;
  const Matrix& from = matrix(stored.matrix);
  each_chunk(stored, [&](u64 address, u32 size, size_t index, size_t step, u32 count) {
    u8 bytes[kChunkBytes + sizeof(u64)];
    for (u32 bit = 0; count--; bit += stored.pitch, index += step) {
      u64 code = stored.element.encode(from.values[index], low_bits(stored.element.bits - 1));
      std::memcpy(bytes + bit / 8, &code, sizeof code);
    }
    Access(call.context, stored.space, size, 1, Touch::kWrite)
        .move_one(first_lane(call.lanes), address, bytes);
  });
}

// As `tiles.Update` numbers them.
enum Update : u32 { kReplace, kAdd, kMin, kMax, kIncrement, kDecrement, kAnd, kOr, kXor };

struct Box {
  Space space;
  Wide array;
  u32 item_bytes, item_pitch;
  struct Axis {
    i32 start;
    u32 count, step, last;
    Wide stride;
  } axes[kAxes];
  u32 shared;
  Swizzle swizzle;

  size_t line_bytes() const { return size_t(axes[0].count) * item_pitch; }
  size_t lines() const { return size_t(axes[1].count) * axes[2].count * axes[3].count * axes[4].count; }
};

std::vector<u8> room_for(const Box& box) {
  u64 size = box.lines() * box.line_bytes();
  if (size > kMostBytes) throw Fault{"outside", -1, box.shared, kShared, u32(std::min<u64>(size, ~0u))};
  return std::vector<u8>(size);
}

// Calls `visit(address in the array, offset in the box, bytes)` for what the array has of the box.
template <class Visit>
void each_run(const Box& box, Visit visit) {
  const Box::Axis& along = box.axes[0];
  i64 first = std::max<i64>(0, -i64(along.start));
  i64 end = std::min<i64>(along.count, i64(along.last) + 1 - along.start);
  i64 together = box.item_bytes == box.item_pitch ? end - first : 1;
  for (size_t line = 0; first < end && line < box.lines(); ++line) {
    u64 address = box.array;
    bool is_inside = true;
    for (size_t axis = 1, rest = line; axis < kAxes; rest /= box.axes[axis++].count) {
      const Box::Axis& across = box.axes[axis];
      i64 index = across.start + i64(rest % across.count * across.step);
      is_inside &= index >= 0 && index <= across.last;
      address += index * across.stride;
    }
    for (i64 item = first; is_inside && item < end; item += together)
      visit(address + (along.start + item) * box.item_bytes, line * box.line_bytes() + item * box.item_pitch,
            u32(together * box.item_bytes));
  }
}

void move_shared(const Call& call, const Box& box, u32 address, std::vector<u8>& bytes, Touch::Kind kind) {
  for (size_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
    Access access(call.context, kShared, std::min<size_t>(kChunkBytes, bytes.size() - offset), kChunkBytes,
                  kind);
    access.move_one(first_lane(call.lanes), box.swizzle(address + offset), &bytes[offset]);
  }
}

struct BoxLoad {
  Box box;
  u32 fill, rounded_bits, ranks;
};

// To the nearest, and of two to the even one. Infinities and NaNs stay.
void round_singles(u8* bytes, u32 size, u32 bits) {
  for (u32 offset = 0; offset + 4 <= size; offset += 4) {
    u32 code;
    std::memcpy(&code, bytes + offset, 4);
    if (std::isfinite(same_bits<float>(code)))
      code = (code + low_bits(bits - 1) + (code >> bits & 1)) >> bits << bits;
    std::memcpy(bytes + offset, &code, 4);
  }
}

void load_box(const Call& call, const BoxLoad& load) {
  if (!call.lanes) return;
  const Box& box = load.box;
  std::vector<u8> bytes = room_for(box);
  for (size_t n = 0; load.fill && n < bytes.size(); ++n) bytes[n] = u8(load.fill >> n % 4 * 8);
  each_run(box, [&](u64 address, size_t offset, u32 size) {
    Access(call.context, box.space, size, 1, Touch::kRead)
        .move_one(first_lane(call.lanes), address, &bytes[offset]);
    if (load.rounded_bits) round_singles(&bytes[offset], size, load.rounded_bits);
  });
  each_block(box.shared, load.ranks,
             [&](u32 address) { move_shared(call, box, address, bytes, Touch::kWrite); });
}

struct BoxStore {
  Box box;
  Update update;
  Element element;
  u32 flushes;
};

u64 updated_integer(const BoxStore& how, u64 old, u64 given) {
  u64 sign = u64(how.element.kind == Element::kSigned) << (how.element.bits - 1);
  bool is_less = (given ^ sign) < (old ^ sign);
  // clang-format off
  switch (how.update) {
    case kAdd: return old + given;
    case kMin: return is_less ? given : old;
    case kMax: return is_less ? old : given;
    case kIncrement: return old >= given ? 0 : old + 1;
    case kDecrement: return old == 0 || old > given ? given : old - 1;
    case kAnd: return old & given;
    case kOr: return old | given;
    case kXor: return old ^ given;
    default: return given;
  }
  // clang-format on
}

// A double has over twice the bits of a narrower float, so that rounding a sum twice does no harm.
u64 updated_float(const BoxStore& how, u64 old, u64 given) {
  Element element = how.element;
  double least = element.bits == 64 ? 0 : power_of_two(1 - element.bias()), a, b, unit;
  auto flushed = [&](double value) { return how.flushes && std::fabs(value) < least ? value * 0 : value; };
  element.decode(old, a, unit);
  element.decode(given, b, unit);
  double result = how.update == kAdd   ? flushed(flushed(a) + flushed(b))
                  : how.update == kMin ? std::fmin(a, b)
                                       : std::fmax(a, b);
  if (least && std::isfinite(result)) {
    double step = std::max(leading_bit(result), least) * power_of_two(-element.fraction);
    result = std::nearbyint(result / step) * step;
    if (std::fabs(result) >= power_of_two(element.bias() + 1)) result *= INFINITY;
  }
  return element.encode(result, low_bits(element.bits - 1));
}

void store_box(const Call& call, const BoxStore& store) {
  if (!call.lanes) return;
  const Box& box = store.box;
  std::vector<u8> bytes = room_for(box), old;
  move_shared(call, box, box.shared, bytes, Touch::kRead);
  each_run(box, [&](u64 address, size_t offset, u32 size) {
    Access access(call.context, box.space, size, 1,
                  store.update == kReplace ? Touch::kWrite : Touch::kAtomic);
    if (store.update != kReplace) {
      old.resize(size);
      access.is_peek = true;
      access.move_one(first_lane(call.lanes), address, old.data());
      access.is_peek = false;
      for (u32 at = 0, each = (store.element.bits + 7) / 8; at + each <= size; at += each) {
        u64 found = 0, given = 0;
        std::memcpy(&found, &old[at], each);
        std::memcpy(&given, &bytes[offset + at], each);
        given = (store.element.is_integer() ? updated_integer : updated_float)(store, found, given);
        std::memcpy(&bytes[offset + at], &given, each);
      }
    }
    access.move_one(first_lane(call.lanes), address, &bytes[offset]);
  });
}

struct Part {
  Space space;
  u32 size;
};

// address (2), how many bytes; gives those, and then zeros
void load_start(const Call& call, const Part& part) {
  std::fill_n(call.results, part.size / 4 * call.width, 0);
  for (u64 rest = call.lanes; rest; rest &= rest - 1) {
    int lane = first_lane(rest);
    u32 words[kChunkBytes / 4] = {};
    Access access(call.context, part.space, std::min(call.word(2, lane), part.size), part.size, Touch::kRead);
    access.move_one(lane, call.wide(0, lane), reinterpret_cast<u8*>(words));
    for (u32 n = 0; n < part.size / 4; ++n) call.result(n, lane) = words[n];
  }
}

}  // namespace

std::vector<Primitive> tile_primitives() {
  return {called<load_matrix>("load_matrix"), called<store_matrix>("store_matrix"),
          called<load_box>("load_box"), called<store_box>("store_box"), called<load_start>("load_start")};
}

}  // namespace gpuasm::emulator
