#include "readers/recording/rehearsal_reader.h"

#include <algorithm>
#include <map>

#include "readers/recording/fields.h"

namespace xla_doctor {
namespace {

Rehearsal::Argument argument_from(Fields fields) {
  Rehearsal::Argument argument;
  for (Fields sizes = fields.list(); sizes.has_more();) argument.dimensions.push_back(sizes.integer());
  argument.shards = std::max(1.0, fields.number());
  for (Fields axes = fields.list(); axes.has_more();) argument.copied_over.push_back(axes.text());
  argument.is_on_host = fields.flag();
  return argument;
}

Rehearsal::Program program_from(Fields& fields) {
  Rehearsal::Program program{fields.text(), fields.text(), std::max(1.0, fields.number())};
  for (Fields axes = fields.list(); axes.has_more();) {
    Fields axis = axes.list();
    program.mesh.push_back({axis.text(), std::max<int64_t>(1, axis.integer())});
  }
  for (Fields arguments = fields.list(); arguments.has_more();)
    program.arguments.push_back(argument_from(arguments.list()));
  for (Fields results = fields.list(); results.has_more();)
    program.results_on_host.push_back(static_cast<size_t>(results.integer()));
  program.others = {0, fields.text(), fields.integer()};
  return program;
}

Rehearsal::Kernel kernel_from(Fields& fields) {
  Rehearsal::Kernel kernel{fields.text(), fields.text()};
  kernel.cost.kernel_flops = fields.number();
  kernel.cost.may_skip = !fields.flag();
  kernel.cost.kernel_bytes = fields.number();
  kernel.cost.operand_type = fields.text();
  kernel.cost.kernel_sides = {fields.number(), fields.number(), fields.number()};
  return kernel;
}

void keep_larger(Rehearsal::Holding& most, Fields& fields) {
  const Rehearsal::Holding holding{fields.number(), fields.text(), fields.integer(), fields.number()};
  const double host_bytes = std::max(most.host_bytes, holding.host_bytes);
  if (holding.bytes >= most.bytes) most = holding;
  most.host_bytes = host_bytes;
}

RehearsalEnd end_named(std::string_view name) {
  using enum RehearsalEnd;
  return name == "checkpoint"    ? kCheckpoint
         : name == "no update"   ? kNoUpdate
         : name == "no gradient" ? kNoGradient
                                 : kEnoughSteps;
}

// One that is yet to be called will have as much beside it as its namesakes had.
void lend_holdings(std::vector<Rehearsal::Program>& programs) {
  std::map<std::string, double> most_by_name;
  for (const Rehearsal::Program& program : programs)
    most_by_name[program.name] = std::max(most_by_name[program.name], program.others.bytes);
  for (Rehearsal::Program& program : programs) {
    if (program.call_count == 0) program.others.bytes = most_by_name[program.name];
  }
}

}  // namespace

Rehearsal read_rehearsal(std::string_view events) {
  Rehearsal rehearsal;
  for (const std::string_view line : split(events, "\n")) {
    rapidjson::Document record;
    if (record.Parse<rapidjson::kParseIterativeFlag>(line.data(), line.size()).HasParseError()) continue;
    Fields fields(record);
    const std::string kind = fields.text();
    if (kind == "program") rehearsal.programs.push_back(program_from(fields));
    if (kind == "held") keep_larger(rehearsal.outside_programs, fields);
    if (kind == "kernel") rehearsal.kernels.push_back(kernel_from(fields));
    if (kind == "refused") rehearsal.refusal = fields.text();
    if (kind == "stopped") rehearsal.end = end_named(fields.text());
    if (kind != "call") continue;
    const auto program = std::ranges::find(rehearsal.programs, fields.text(), &Rehearsal::Program::graph_file);
    if (program == rehearsal.programs.end()) continue;
    ++program->call_count;
    rehearsal.calls.push_back(static_cast<size_t>(program - rehearsal.programs.begin()));
    keep_larger(program->others, fields);
  }
  lend_holdings(rehearsal.programs);
  return rehearsal;
}

}  // namespace xla_doctor
