#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace xla_doctor {

// One value of the job's, reduced so that its distance from another can still be told.
struct ValueSketch {
  enum class Form : uint8_t {
    kNumber,  // Python's.
    kHostArray,
    kDeviceArray,
    kDeleted,
    kPending,  // A lazy tensor, which cannot be read without changing the job.
    kGenerator,
    kKeyOrder,  // Of a dictionary.
    kText,      // A line that the job wrote, or a number in one.
  };

  Form form = Form::kNumber;
  std::string shape;
  std::string exact;  // Of whole numbers and generators. One that starts with '#' is a checksum.
  double element_count = 1;
  double length = 0;  // As a vector.
  double non_finite_count = 0;
  double resolution = 0;  // Of a number in a text.
  bool is_half_precision = false;
  std::vector<double> sums;
};

// The job, once `step` steps were complete.
struct Snapshot {
  using Variable = std::map<std::string, ValueSketch>;  // By the path to each value.

  double step = 0;
  double seconds = 0;  // In the training loop, and compiling before it.
  double compile_seconds = 0;
  double program_bytes = 0;  // Of the largest program; 0 if unknown.
  bool is_ending = false;    // The trial has stopped measuring, and is on its way to the job's end.
  std::map<std::string, Variable> variables;
};

// How a right patch's run differs from the original's. Each name stands for all below it, as "self/state" does.
struct Leeway {
  std::vector<std::string> unsettled;  // They hold other values, which nothing reads.
  std::vector<std::string> retyped;    // They may hold a number as an array, or a deleted array.
  bool pads = false;
  // Someone else wrote the patch, so any variable may have come, gone or changed its meaning. The results are then what
  // the job puts out, and the arrays on the device that keep their name and shape.
  bool is_foreign = false;
};

// What the probe tells of one of fix's trials.
struct WitnessedRun {
  std::vector<Snapshot> snapshots;
  std::map<std::string, double> other_steps;  // The last of each further process, by its name.
  std::set<std::string> ran;                  // Labels of the marked statements.
  bool is_finished = false;                   // The job came to its end, perhaps after leaving its loop early.
  bool has_left_loop = false;
  double whole_steps = 0;        // That it would then have made; 0 if unknown.
  bool rounds_coarsely = false;  // It computes with 16 bits or fewer somewhere.
  std::string device;
  std::string python;
  std::string refusal;

  // Of a trial that observes the original, by the name of the version that each bears on.
  std::multimap<std::string, std::string> effects;
  std::multimap<std::string, std::string> holders;  // Of arrays that would be donated.
  std::vector<std::string> written_ahead;           // The variables that making a batch changes.

  // Of a watched trial.
  bool has_shown_itself = false;  // It ran to its end and computed something, or its steps went on repeating.
  std::optional<double> stopped_after_seconds;

  std::vector<Snapshot>::const_iterator ending() const {
    return std::ranges::find(snapshots, true, &Snapshot::is_ending);
  }
  bool is_whole() const { return is_finished && ending() == snapshots.end(); }
  double measured_steps() const { return ending() == snapshots.begin() ? 0 : std::prev(ending())->step; }
};

}  // namespace xla_doctor
