#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace xla_doctor {

struct Column {
  enum class Unit : uint8_t { kText, kCount, kBytes, kSeconds, kShare, kTera, kNumber, kWords /* In JSON, a list. */ };
  std::string key;      // In JSON. Empty for a column that only people see.
  std::string heading;  // For people. Empty for a column that only JSON has.
  Unit unit = Unit::kText;
};

// Empty where the value is unknown.
struct Cell {
  Cell() = default;
  Cell(double number) : value(number) {}
  Cell(std::optional<double> number) {
    if (number) value = *number;
  }
  Cell(std::string text) {
    if (!text.empty()) value = std::move(text);
  }

  std::variant<std::monostate, double, std::string> value;
};

inline std::optional<double> if_positive(double value) { return value > 0 ? std::optional(value) : std::nullopt; }

// Figures that every format can show: in JSON, a list of objects under `key`.
struct Table {
  std::string key;
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  size_t most_lines = SIZE_MAX;  // Of the rows, for people; JSON has them all.

  bool is_shown() const {
    return !rows.empty() && !std::ranges::all_of(columns, &std::string::empty, &Column::heading);
  }
};

// A table as people read it: the headings, then the rows, without the columns that are empty.
struct Grid {
  std::vector<std::vector<std::string>> lines;
  std::vector<bool> is_numeric;
};

Grid grid_of(const Table& table);

}  // namespace xla_doctor
