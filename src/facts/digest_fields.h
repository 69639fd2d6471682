#pragma once

#include <type_traits>

#include "base/for_each_macro.h"
#include "facts/source_facts.h"

namespace xla_doctor {

// The keys under which a digest stores each struct's members. Each is bound to its member by name, so the order of
// declaration does not matter, and a list that lacks a member does not compile. Stored digests hold these keys: a
// member that is renamed needs a migration, and one that an older digest lacks keeps its default.
template <typename Struct>
struct DigestFields;

template <typename Struct>
inline constexpr bool kExtendsObservations =
    std::is_base_of_v<Observations, Struct> && !std::is_same_v<Observations, Struct>;

template <typename Struct>
void visit_base_fields(auto& visit) {
  if constexpr (kExtendsObservations<Struct>)
    DigestFields<std::conditional_t<kExtendsObservations<Struct>, Observations, Struct>>::for_each(visit);
}

#define XLA_DOCTOR_VISIT_FIELD(member) visit(#member, &Self::member);
#define XLA_DOCTOR_BLANK_FIELD(member) {},
#define XLA_DOCTOR_FIELDS(Struct, ...)                                                          \
  template <>                                                                                   \
  struct DigestFields<Struct> {                                                                 \
    using Self = Struct;                                                                        \
    template <typename Whole, typename... Base>                                                 \
    static constexpr bool kHasMore = requires {                                                 \
      Whole{Base{}..., XLA_DOCTOR_FOR_EACH(XLA_DOCTOR_BLANK_FIELD, __VA_ARGS__){}};             \
    };                                                                                          \
    static_assert(kExtendsObservations<Self> ? !kHasMore<Self, Observations> : !kHasMore<Self>, \
                  #Struct " has a member with no key");                                         \
    static void for_each(auto&& visit) {                                                        \
      visit_base_fields<Self>(visit);                                                           \
      XLA_DOCTOR_FOR_EACH(XLA_DOCTOR_VISIT_FIELD, __VA_ARGS__)                                  \
    }                                                                                           \
  }

XLA_DOCTOR_FIELDS(Timestamp, seconds, clock, whole_seconds);
XLA_DOCTOR_FIELDS(Shape, type, element_bits, stored_bits, memory_space, dimensions, minor_to_major, tiles);
XLA_DOCTOR_FIELDS(Figures, used, capacity, excess, requested, free, reservable, seconds, count, steps, cpus, percent,
                  rank, rate);
XLA_DOCTOR_FIELDS(BenchTimes, row, device, run_count, median_seconds, p10_seconds, p90_seconds, is_slow);
XLA_DOCTOR_FIELDS(Evidence, path, line, at_seconds, text, time);
XLA_DOCTOR_FIELDS(Site, file, line, function);
XLA_DOCTOR_FIELDS(StepPoint, step, steps, seconds, fastest_seconds, slowest_seconds);
XLA_DOCTOR_FIELDS(CompilePoint, at, count, seconds);
XLA_DOCTOR_FIELDS(DeviceTimeline, start_seconds, working, waiting);
XLA_DOCTOR_FIELDS(Incident, signal, name, figures, count, total_seconds, evidence, site, after_progress, survived,
                  is_uncaught, not_before, origin, origin_site, status, component, detail, is_inferred, retry_count,
                  retry_seconds);
XLA_DOCTOR_FIELDS(Incidents, all);
XLA_DOCTOR_FIELDS(Growth, rise, over);
XLA_DOCTOR_FIELDS(CompileCause, kind, argument, argument_is_named, before, after, axis, sizes, evidence, definition);
XLA_DOCTOR_FIELDS(Compiles, count, seconds, longest_seconds, trace_seconds, cache_misses, between_steps, steps_at_last,
                  executions, steps, growth, unfinished, is_builtin, basis, takes_many_arrays, span_seconds, span_steps,
                  cause, evidence, longest_evidence, site, library, points);
XLA_DOCTOR_FIELDS(Metric, is_counter, count, total, largest, total_per_second, count_per_second, evidence);
XLA_DOCTOR_FIELDS(Fallback, op, count, evidence);
XLA_DOCTOR_FIELDS(TensorPile, tensor_count, next_largest_count, is_pending, evidence, sites);
XLA_DOCTOR_FIELDS(LazyFacts, metrics, lists_counters, barriers, executions, execute_seconds, graph_nodes,
                  graph_evidence, tensors_by_step, executions_by_step, fallbacks, fallback_site, fallback_library_site,
                  pile);
XLA_DOCTOR_FIELDS(Allocation, bytes, unpadded_bytes, shape, op_name, label, site, evidence);
XLA_DOCTOR_FIELDS(MemoryReport, total_bytes, reserved_bytes, program_bytes, arguments_bytes, live_bytes, output_bytes,
                  shared_bytes, temporary_bytes, padded_bytes, unpadded_bytes, fragmentation_bytes, allocations,
                  optimizer, evidence, arguments_evidence, output_evidence, temporary_evidence);
XLA_DOCTOR_FIELDS(MemoryUse, peak_bytes, last_bytes, capacity_bytes, readings, growth_per_step_bytes, grown_bytes,
                  evidence, site);
XLA_DOCTOR_FIELDS(LiveGroup, site, count, bytes);
XLA_DOCTOR_FIELDS(MemoryFacts, hbm, kernel, use, live);
XLA_DOCTOR_FIELDS(LostTime, share, step_seconds, is_attributed, evidence, site, is_offload, callers, is_other_code,
                  is_prefetched, indexes_on_device, launches_single_ops, library, basis);
XLA_DOCTOR_FIELDS(DeviceReads, count, per_step, share, idle_share, step_seconds, cuts_graph, evidence, site,
                  library_site, is_branch);
XLA_DOCTOR_FIELDS(SingleOps, count, per_step, time, make_batches);
XLA_DOCTOR_FIELDS(HostFacts, input_wait, transfers, scan_tracing, dispatch, reads, single_ops);
XLA_DOCTOR_FIELDS(Sawtooth, period_steps, step_seconds, fast_seconds, queue_depth, sync_seconds, saw_full_queue,
                  evidence);
XLA_DOCTOR_FIELDS(Stall, period_steps, count, stall_seconds, lost_seconds, share, usual_seconds, activity,
                  could_be_dispatch, evidence, site, callers);
XLA_DOCTOR_FIELDS(Drop, at_step, before_seconds, after_seconds, lost_seconds, share, jittery, gradual, evidence);
XLA_DOCTOR_FIELDS(Swings, best_seconds, slow_seconds, lost_seconds, share, spell_count, period_steps, first_step,
                  last_step, is_at_start, evidence);
XLA_DOCTOR_FIELDS(TimingFacts, counts_epochs, counts_calls, is_relative, first_step, last_step, intervals, steps,
                  total_seconds, median_seconds, p10_seconds, p90_seconds, data_share, evidence, sawtooth, stall,
                  other_pause_seconds, first_evaluation_seconds, drop, swings, warm_up_seconds, warm_up_evidence,
                  points, basis);
XLA_DOCTOR_FIELDS(Wait, kind, dumps, seconds, evidence, site, callers, function, op_count, is_tracing, basis);
XLA_DOCTOR_FIELDS(LivenessFacts, progress_count, last_progress, last_was_enqueue, finished, polls, most_earlier_polls,
                  last_poll, polls_health, silent_seconds, waits);
XLA_DOCTOR_FIELDS(ServingFacts, busy_reports, tokens_per_second, crowded_reports, crowded_evidence, warm_up_seconds,
                  warm_up_evidence);
XLA_DOCTOR_FIELDS(TimeSplit, compute_seconds, overlapped_seconds, exposed_seconds, peer_wait_seconds, transfer_seconds,
                  idle_seconds);
XLA_DOCTOR_FIELDS(OpTotal, name, category, path, site, count, self_seconds, flops, bytes, first_at_seconds,
                  compute_share, memory_share);
XLA_DOCTOR_FIELDS(StepTimes, source, count, median_seconds, p10_seconds, p90_seconds);
XLA_DOCTOR_FIELDS(ProgramRuns, program, count, first_at_seconds, work_seconds, work_p25_seconds, work_p75_seconds,
                  wait_seconds, ops, flops);
XLA_DOCTOR_FIELDS(MeshAxis, name, size);
XLA_DOCTOR_FIELDS(DeviceGroup, members, size, device_count);
XLA_DOCTOR_FIELDS(LayerCost, layer, pass, seconds, flops, accessed_bytes, held_bytes, kernel_seconds);
XLA_DOCTOR_FIELDS(ExchangeCost, op, group, layer, exposed_seconds, hidden_seconds);
XLA_DOCTOR_FIELDS(LayerFacts, step_count, layers, exchanges, mesh);
XLA_DOCTOR_FIELDS(ProductSides, rows, columns, depth);
XLA_DOCTOR_FIELDS(OpCost, name, work, program, layer, primitive, is_backward, is_recomputed, site, evidence, array,
                  runs, measured_seconds, flops, operand_type, precision, bytes, weight_bytes, f32_activation_bytes,
                  score_bytes, is_inside_tile, collective, exchanged_bytes, group, exchanges_weights, members, sides,
                  kept_share, host_bytes);
XLA_DOCTOR_FIELDS(DeviceFacts, name, type, op_count, busy_seconds, window_seconds, split, steps, runs, flops,
                  peak_flops, peak_bytes_per_second, peak_memory_bytes, top_ops, top_collective, timeline, layers,
                  kernel_seconds, ops);
XLA_DOCTOR_FIELDS(IdleTime, activity, site, seconds, at_seconds);
XLA_DOCTOR_FIELDS(ProfileFacts, devices, idle_device, idle_causes, longest_gaps);
XLA_DOCTOR_FIELDS(TimePart, kind, cause, seconds, site);
XLA_DOCTOR_FIELDS(WallSplit, wall_seconds, step_function, step_count, step_seconds, parts);
XLA_DOCTOR_FIELDS(HookState, name, problem);
XLA_DOCTOR_FIELDS(Setting, name, value);
XLA_DOCTOR_FIELDS(UndonatedState, function, undonated_bytes, arguments, evidence, site);
XLA_DOCTOR_FIELDS(HostLoad, cpu_count, busy_cpu_count, runnable_count, peak_bytes, capacity_bytes, last_bytes,
                  available_bytes, growth_per_second_bytes, was_killed, output_line_count, cpu_evidence,
                  memory_evidence);
XLA_DOCTOR_FIELDS(WatchFacts, is_supervisor, began_at_seconds, rank, rank_count, has_ended, split, hooks, settings,
                  last_seen, undonated, load);
XLA_DOCTOR_FIELDS(UnrolledLoop, kind, trip_count, copies, instruction_count, share, is_chained, is_in_while, weight,
                  site, caller, evidence);
XLA_DOCTOR_FIELDS(Tally, name, count, bytes);
XLA_DOCTOR_FIELDS(LineTally, site, count);
XLA_DOCTOR_FIELDS(GraphArgument, name, shape);
XLA_DOCTOR_FIELDS(GraphSignature, structure, whole, arguments, literals);
XLA_DOCTOR_FIELDS(ArrayGroup, count, bytes, largest);
XLA_DOCTOR_FIELDS(ModuleMemory, basis, peak_bytes, constant_bytes, is_tiled, report, largest, live_bytes);
XLA_DOCTOR_FIELDS(ModuleFacts, name, dump, format, is_optimized, is_lazy, out_of_memory, device_count,
                  instruction_count, node_count, flops, has_unknown_trips, has_contraction, has_gradients, opcodes,
                  lines, collectives, whiles, loops, memory, constants, undonated, replicated, signature, barrier,
                  evidence, target, ops, portable_ops);
XLA_DOCTOR_FIELDS(GraphFacts, modules, device, capacity_bytes);
XLA_DOCTOR_FIELDS(Command, script, script_key, folder_key, is_stated, arguments_key);
XLA_DOCTOR_FIELDS(StepMark, step, line, time);
XLA_DOCTOR_FIELDS(StepRange, first, before_last, last);
XLA_DOCTOR_FIELDS(Course, command, version, rank, rank_count, has_start, first_line, began, ended, steps, is_restored,
                  restored_step, saved_step, steps_between_saves, prints_loss);
XLA_DOCTOR_FIELDS(Observations, software, wall_seconds, course, incidents, compiles, lazy, memory, host, timing,
                  liveness, serving);
XLA_DOCTOR_FIELDS(Source, path, host, process, attempt, capture, digest, named_host);
XLA_DOCTOR_FIELDS(SourceFacts, source, profile, watch, graphs, bench);
XLA_DOCTOR_FIELDS(Note, kind, text);
XLA_DOCTOR_FIELDS(Exchange, collective, axes, count, bytes);
XLA_DOCTOR_FIELDS(SavedPlan::Finding, id, severity, title);
XLA_DOCTOR_FIELDS(SavedPlan, device, fits, total_bytes, usable_bytes, step_seconds, step_flops, examples_per_second,
                  exchanges, findings);
XLA_DOCTOR_FIELDS(InputSummary, path, kind, bytes, notes, digest, plan);
XLA_DOCTOR_FIELDS(InputFacts, inputs, sources);

}  // namespace xla_doctor
