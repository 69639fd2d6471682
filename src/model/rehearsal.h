#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/graph.h"

namespace xla_doctor {

enum class RehearsalEnd : uint8_t {
  kScriptEnded,
  kEnoughSteps,
  kCheckpoint,  // The script read its weights.
  kNoUpdate,    // The gradients of many batches changed no weight.
  kNoGradient,  // Nor were any computed, in many calls.
};

// What a script did on stand-in devices.
struct Rehearsal {
  struct Argument {
    std::vector<int64_t> dimensions;  // Of the whole array.
    double shards = 1;
    std::vector<std::string> copied_over;  // Axes of the mesh.
    bool is_on_host = false;
  };
  // The most that arrays took on one device, and the user's line then.
  struct Holding {
    double bytes = 0;
    std::string file;
    int64_t line = 0;
    double host_bytes = 0;  // The most that it had offloaded, at any time.
  };
  struct Program {
    std::string graph_file;
    std::string name;
    double device_count = 1;
    Mesh mesh;
    std::vector<Argument> arguments;  // By the number of the graph's parameter.
    std::vector<size_t> results_on_host;
    Holding others;  // At a call, besides its arguments.
    double call_count = 0;
    Graph graph;  // One device's, before optimization.
  };

  struct Kernel {
    std::string name;
    std::string target;  // Of its custom call.
    Arithmetic cost;
  };

  std::vector<Program> programs;  // The user's own, that were compiled.
  std::vector<size_t> calls;      // Of those, in order.
  Holding outside_programs;       // After a single op or a transfer.
  std::vector<Kernel> kernels;
  std::string refusal;  // Why it could not be rehearsed.
  RehearsalEnd end = RehearsalEnd::kScriptEnded;
};

}  // namespace xla_doctor
