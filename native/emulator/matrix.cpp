// Moves matrices between registers and their dense form.
#include "emulator/matrix.hpp"

#include <atomic>
#include <deque>
#include <memory>
#include <stdexcept>

namespace gpuasm::emulator {
namespace {

// For each element, its lane in the low byte, and above that its first bit among the lane's words.
using Layout = std::vector<u32>;

constexpr u32 kMostLayouts = 1 << 14;
std::unique_ptr<Layout> layouts[kMostLayouts];
std::atomic<u32> layout_count{0};

struct InRegisters {
  u32 matrix, rows, columns, layout;
  Element element;
  u32 words;
  Wide nan;
};

void gather(const Call& call, const InRegisters& from) {
  Matrix& to = matrix(from.matrix);
  to.resize(from.rows, from.columns);
  const Layout& layout = *layouts[from.layout];
  Element element = from.element;
  for (size_t n = 0; n < layout.size(); ++n) {
    u32 lane = layout[n] & 0xff, word = layout[n] >> 13, bit = layout[n] >> 8 & 31;
    u64 code = word + 1 < from.words ? call.wide(word, lane) : call.word(word, lane);
    element.decode(code >> bit, to.values[n], to.units[n]);
  }
}

void spread(const Call& call, const InRegisters& to) {
  const Matrix& from = matrix(to.matrix);
  const Layout& layout = *layouts[to.layout];
  std::fill_n(call.results, to.words * call.width, 0);
  for (size_t n = 0; n < layout.size(); ++n) {
    u32 lane = layout[n] & 0xff, word = layout[n] >> 13, bit = layout[n] >> 8 & 31;
    u64 code = to.element.encode(from.values[n], to.nan);
    call.result(word, lane) |= u32(code) << bit;
    if (to.element.bits == 64) call.result(word + 1, lane) = u32(code >> 32);
  }
}

struct Expansion {
  u32 result, packed, positions, group;
};

void expand(const Call& call, const Expansion& how) {
  if (!call.lanes) return;
  Matrix& dense = matrix(how.result);
  const Matrix &packed = matrix(how.packed), &positions = matrix(how.positions);
  dense.resize(packed.rows, 2 * packed.columns);
  dense.clear();
  size_t run = packed.columns / positions.columns, kept = how.group / 2;
  for (size_t n = 0; n < packed.size(); ++n) {
    size_t position = size_t(positions.values[n / run]) % how.group;
    size_t to = (n / run / kept * how.group + position) * run + n % run;
    dense.values[to] = packed.values[n];
    dense.units[to] = packed.units[n];
  }
}

struct Scaling {
  u32 result, given, factors;
};

void scale(const Call&, const Scaling& how) {
  Matrix& scaled = matrix(how.result);
  const Matrix &given = matrix(how.given), &factors = matrix(how.factors);
  scaled.resize(given.rows, given.columns);
  size_t run = given.size() / factors.size();
  for (size_t n = 0; n < given.size(); ++n) {
    scaled.values[n] = given.values[n] * factors.values[n / run];
    scaled.units[n] = given.units[n] * factors.units[n / run];
  }
}

struct Stacking {
  u32 result, upper, lower;
};

void stack(const Call&, const Stacking& how) {
  Matrix& both = matrix(how.result);
  const Matrix& lower = matrix(how.lower);
  both = matrix(how.upper);
  both.rows += lower.rows;
  both.values.insert(both.values.end(), lower.values.begin(), lower.values.end());
  both.units.insert(both.units.end(), lower.units.begin(), lower.units.end());
}

// result, up to nine words; the parameter is how many
void collect(const Op* op, Frame frame, Context& context) {
  u32* to = frame.result(op->at[0]);
  for (u32 n = 0; n < op->parameter[0]; ++n) {
    if (op->lanes == 1)
      to[n] = *frame[op->at[1 + n]];
    else
      std::memcpy(to + n * op->lanes, frame[op->at[1 + n]], op->lanes * sizeof(u32));
  }
  proceed(op, frame, context);
}

}  // namespace

Matrix& matrix(u32 number) {
  thread_local std::deque<Matrix> matrices;
  if (number >= matrices.size()) matrices.resize(number + 1);
  return matrices[number];
}

u32 add_layout(std::vector<u32> places) {
  u32 number = layout_count++;
  if (number >= kMostLayouts) throw std::length_error("too many layouts of matrices");
  layouts[number] = std::make_unique<Layout>(std::move(places));
  return number;
}

std::vector<Primitive> matrix_primitives() {
  return {plain("collect", collect), called<gather>("gather"),    called<spread>("spread"),
          called<expand>("expand"),  called<scale>("scale_rows"), called<stack>("stack")};
}

}  // namespace gpuasm::emulator
