// Instructions as the JSON of `gpuasm dis --json`, which docs/reference.md describes.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "engine/records.hpp"

namespace gpuasm {

class JsonWriter {
 public:
  // What the table does not tell. It is the same for instructions that differ only in their numbers.
  struct Shape {
    std::string form;                        // as JSON
    std::vector<std::string> read, written;  // the registers that have a name and no number
  };
  using ShapeOf = std::function<Shape(std::string_view code)>;
  // An instruction's `control` as JSON, which depends on its `scheduling` bits alone.
  using ControlOf = std::function<std::string(std::string_view code)>;

  JsonWriter(const Engine& engine, Bits scheduling, ShapeOf shape_of, ControlOf control_of);

  // Appends an object for each item of `code` from `offset`, with ",\n" between them, until `out` has `room`
  // bytes. `head` opens each. Returns the offset of the first item that is left.
  size_t write(std::string_view code, int64_t address, size_t offset, std::string_view head, size_t room,
               std::string& out);

 private:
  struct Body {
    uint32_t start, length, size;
  };

  Body make_body(std::string_view code, int64_t address);
  void put_data(std::string_view item);
  void put_instruction(std::string_view item);
  void put_registers(char access, const std::vector<std::string>& named);
  const Shape& shape(std::string_view item);

  Engine engine_;
  Decoder decoder_;
  Bits scheduling_;
  ShapeOf shape_of_;
  ControlOf control_of_;

  std::string bodies_;  // all but the place of each instruction that the memo knows
  int memo_purpose_;
  std::string shape_key_;
  std::unordered_map<std::string, Shape> shapes_;
  std::unordered_map<uint64_t, std::string> controls_;
  std::vector<std::pair<std::string_view, int>> registers_;
};

}  // namespace gpuasm
