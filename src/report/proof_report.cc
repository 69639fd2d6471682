#include "report/proof_report.h"

#include <fmt/format.h>
#include <utility>

#include "base/statistics.h"
#include "base/text.h"
#include "base/units.h"
#include "report/plan_report.h"

namespace xla_doctor {
namespace {

Table costs_table(const Proof& proof) {
  using enum Column::Unit;
  Table table{"costs",
              "mean of two runs each",
              {{"figure", ""},
               {"", "figure"},
               {"before", "", kNumber},
               {"before_noise", "", kNumber},
               {"after", "", kNumber},
               {"after_noise", "", kNumber},
               {"", "before"},
               {"", "after"}}};
  const auto add = [&](std::string key, std::string name, Spread Costs::*figure, std::string (*format)(double)) {
    const Spread before = proof.before.*figure;
    const Spread after = proof.after.*figure;
    const auto words = [&](const Spread& one) {
      return format(one.mean) + (one.noise > 0 ? " ± " + format(one.noise) : "");
    };
    if (before.mean <= 0) return;
    table.rows.push_back({std::move(key), std::move(name), before.mean, before.noise, after.mean, after.noise,
                          words(before), words(after)});
  };
  add("seconds", "all steps, with compiles", &Costs::seconds, format_seconds);
  add("compile_seconds", "compiling", &Costs::compile_seconds, format_seconds);
  add("step_seconds", "a step, without compiles", &Costs::step_seconds, format_seconds);
  add("program_bytes", "largest program's memory", &Costs::program_bytes, format_bytes);
  return table;
}

}  // namespace

std::string memory_phrase(const PlannedMemory& memory) {
  const double usable = memory.slice.usable_bytes();
  return fmt::format("{} of {} on {}, and it {}", format_bytes(memory.after_bytes), format_bytes(usable),
                     memory.slice.name(),
                     memory.outlook_after() == Outlook::kNotEnough ? "does not fit" : name_of(memory.outlook_after()));
}

std::string as_proof_page(Summary summary) {
  const std::vector<Table> tables = std::exchange(summary.tables, {});
  return "## xla-doctor fix\n\n" + to_markdown(summary) + "\n" + to_markdown(Summary{.tables = tables});
}

std::string gain_phrase(const Proof& proof) {
  return fmt::format("{} {} instead of {}, {:.1f} times as fast",
                     proof.step_count > 1 ? counted(proof.step_count, "step") + " take" : "the job takes",
                     format_seconds(proof.after.seconds.mean), format_seconds(proof.before.seconds.mean),
                     ratio(proof.before.seconds.mean, proof.after.seconds.mean));
}

void add_proof(const Proof& proof, ProofContext context, Summary& summary) {
  const Agreement& agreement = proof.agreement;
  summary.figures.insert(summary.figures.end(), {{"step_count", proof.step_count},
                                                 {"compared_array_count", agreement.array_count},
                                                 {"largest_difference", agreement.largest_difference},
                                                 {"own_spread", agreement.own_spread}});
  summary.flags.emplace_back("whole_job", proof.is_whole_job);
  std::vector<std::string>& lines = summary.lines;
  if (context.is_timed) summary.tables.push_back(costs_table(proof));
  if (agreement.verdict == Agreement::Verdict::kCannotVerify) {
    lines.push_back("results: cannot verify, since " + agreement.reason);
  } else if (agreement.verdict != Agreement::Verdict::kDiffers) {
    lines.push_back(
        fmt::format("results: {} and {} {}{}; the original's two runs {}", counted(agreement.array_count, "array"),
                    counted(agreement.other_count, "other value"),
                    agreement.largest_difference > 0
                        ? fmt::format("differ by at most {:.1e} of their size", agreement.largest_difference)
                        : "are equal",
                    agreement.verdict == Agreement::Verdict::kDrifts ? ", as rounding grows late in the trial" : "",
                    agreement.own_spread > 0 ? fmt::format("differ by {:.1e}", agreement.own_spread) : "are equal"));
    if (agreement.sensitive_count > 0) {
      lines.back() += fmt::format(
          ". Apart from those, {} of them differ as they do in the original when it rounds "
          "otherwise",
          format_count(agreement.sensitive_count));
    }
  }
  if (proof.pays_off_at_step && context.is_timed) {
    summary.figures.emplace_back("pays_off_at_step", *proof.pays_off_at_step);
    if (proof.step_count > 1) lines.push_back("it pays off from step " + format_count(*proof.pays_off_at_step));
  }
  lines.push_back(fmt::format("trials: {}{} on {}, {}",
                              proof.is_whole_job ? "the whole job" : "the first " + counted(proof.step_count, "step"),
                              proof.reaches_end && !proof.is_whole_job ? " and the job's end" : "", proof.device,
                              context.has_cache ? "the patched one with its cache filled by an earlier run"
                                                : "with an empty compile cache; with a full one, compiles cost less"));
  if (!proof.unreached_phases.empty()) lines.push_back("never reached: " + listed(proof.unreached_phases, 6));
}

void add_basis(const std::optional<Proof>& proof, const std::optional<PlannedMemory>& memory, bool has_patch,
               Summary& summary) {
  const bool is_verified = proof && proof->agreement.verdict < Agreement::Verdict::kDiffers;
  summary.flags.emplace_back("results_verified", is_verified);
  if (memory) {
    summary.figures.insert(summary.figures.end(), {{"before_bytes", memory->before_bytes},
                                                   {"total_bytes", memory->after_bytes},
                                                   {"usable_bytes", memory->slice.usable_bytes()}});
    summary.flags.emplace_back("fits", memory->outlook_after() != Outlook::kNotEnough);
    if (has_patch && !proof)
      summary.lines.emplace_back(
          "results unverified: the totals are plan's estimates, and no step was computed. --small-args runs a small "
          "configuration of both versions and compares them");
  }
}

}  // namespace xla_doctor
