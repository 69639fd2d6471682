#include "commands/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "analysis/graph/dump_files.h"
#include "analysis/jobs/duplicates.h"
#include "analysis/log/log_reducer.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/statistics.h"
#include "commands/digest/digest.h"
#include "commands/graph_input.h"
#include "commands/profile_input.h"
#include "commands/progress.h"
#include "commands/recording_input.h"
#include "io/paths.h"
#include "io/unpack.h"
#include "readers/config/bench_result.h"
#include "readers/graph/graph_text.h"
#include "readers/log/log_reader.h"
#include "readers/log/tensorboard.h"
#include "readers/profile/pprof.h"

namespace xla_doctor {
namespace {

std::vector<SourceFacts> read_log_sources(PeekableStream& content, size_t threads, InputSummary& input) {
  LogReducer reducer(input.path);
  try {
    read_log(content, threads,
             {[&](const EventBatch& batch) { reducer.add(batch); },
              [&](const std::string& note) { input.note_loss(note); }});
  } catch (const InputError& error) {
    input.note_loss(error.what());
  }
  return reducer.finish(input);
}

void reduce_graphs(PeekableStream& content, const Chip* chip, InputSummary& input, InputFacts& job) {
  reduce_graph_text(content, chip, input, job, [&](PeekableStream& rest) {
    for (SourceFacts& facts : read_log_sources(rest, 1, input)) {
      if (facts.is_recognised()) job.sources.push_back(std::move(facts));
    }
  });
}

void reduce_log(PeekableStream& content, size_t threads, InputSummary& input, InputFacts& job) {
  input.kind = "log";
  std::vector<SourceFacts> sources = read_log_sources(content, threads, input);
  if (std::ranges::none_of(sources, &SourceFacts::is_recognised))
    input.notes.push_back(
        {Note::Kind::kUnrecognised, fmt::format("no {}XLA message, metric or step time was recognised",
                                                input.has_harmless_lines() ? "other " : "")});
  std::ranges::move(sources, std::back_inserter(job.sources));
}

void reduce_content(const std::string& path, PeekableStream& content, size_t threads, const Chip* chip,
                    InputFacts& job) {
  InputSummary input{.path = path};
  const std::string_view graph_kind = detect_graph_text(content.head());
  if (is_dump_by_product(path) || (graph_kind.empty() && contains(dump_key(path), "module_"))) {
    input.kind = "dump-extra";
  } else if (content.head().empty()) {
    input = {path, "empty", 0, {{.text = "it is empty"}}};
  } else if (is_digest(content.head())) {
    read_digests(content, input, job);
  } else if (is_bench_result(content.head())) {
    job.sources.push_back({.source = {.path = path}, .bench = read_bench_result(content)});
    input = {path, "bench", 0, {{Note::Kind::kRemark, "it is a result of bench, which diff compares with another"}}};
  } else if (is_recording_file(path, content.head())) {
    reduce_recording_file(content, input, job);
  } else if (is_tensorboard_events(content.head())) {
    reduce_log(content, threads, input, job);
    input.kind = "tensorboard";
  } else if (is_memory_profile(content.head())) {
    reduce_memory_profile(content, input, job);
  } else if (const ProfileFormat format = detect_profile(content.head()); format != ProfileFormat::kNone) {
    reduce_profile(content, format, input, job);
  } else if (is_binary(content.head())) {
    input = {path, "unknown", 0, {{.text = "it is binary data of no kind that xla-doctor reads"}}};
  } else if (!graph_kind.empty()) {
    input.kind = graph_kind;
    reduce_graphs(content, chip, input, job);
  } else {
    reduce_log(content, threads, input, job);
  }
  input.bytes = content.bytes_read();
  job.inputs.push_back(std::move(input));
}

InputFacts unreadable(const std::string& path, const std::string& problem) {
  return {.inputs = {{path, "unreadable", 0, {{.text = problem}}}}};
}

InputFacts reduce_file(const InputFile& file, const std::string& stdin_name, const Chip* chip, uint64_t total_bytes,
                       ProgressLine& progress) {
  // Each file gets the share of the CPUs that it has of the bytes; a pipe may be of any size.
  const double cpus = (file.bytes == 0 ? 1 : ratio(file.bytes, total_bytes)) * static_cast<double>(usable_cpu_count());
  if (!file.problem.empty()) return unreadable(file.path, file.problem);
  try {
    FileStream stream(file.path, progress.bytes_read());
    InputFacts facts = reduce_stream(file.path == "-" && !stdin_name.empty() ? stdin_name : file.path, stream,
                                     std::max<size_t>(1, std::lround(cpus)), chip);
    if (facts.inputs.size() == 1 && file.bytes > 0) facts.inputs.front().bytes = file.bytes;
    return facts;
  } catch (const InputError& error) {
    return unreadable(file.path, error.what());
  }
}

// For each trace, the index of the xplane of the same capture.
std::vector<std::optional<size_t>> xplane_twins(const std::vector<InputFile>& files) {
  const auto is_named = [&](size_t index, std::string_view kind) {
    return contains(last_part(files[index].path, '/'), kind);
  };
  std::map<std::string_view, size_t> xplanes;
  for (size_t index = 0; index < files.size(); ++index) {
    if (is_named(index, ".xplane.pb") && !is_named(index, ".trace.json"))
      xplanes[capture_stem(files[index].path)] = index;
  }
  std::vector<std::optional<size_t>> twins(files.size());
  for (size_t index = 0; index < files.size(); ++index) {
    const auto twin = xplanes.find(capture_stem(files[index].path));
    if (is_named(index, ".trace.json") && twin != xplanes.end()) twins[index] = twin->second;
  }
  return twins;
}

}  // namespace

InputFacts reduce_stream(const std::string& path, Stream& stream, size_t threads, const Chip* chip) {
  InputFacts job;
  unpack(path, stream,
         {[&](const std::string& name, PeekableStream& content) { reduce_content(name, content, threads, chip, job); },
          [&](const std::string& name, const std::string& problem) { job.merge(unreadable(name, problem)); }});
  return job;
}

InputFacts reduce_paths(const std::vector<std::string>& paths, const std::string& stdin_name, const Chip* chip) {
  const std::vector<InputFile> files = list_input_files(paths);
  uint64_t total_bytes = 0;
  for (const InputFile& file : files) total_bytes += file.bytes;
  const std::vector<std::optional<size_t>> twins = xplane_twins(files);
  std::vector<uint8_t> is_whole_xplane(files.size());
  InputFacts job;
  job.sources.reserve(files.size());
  job.inputs.reserve(files.size());
  ProgressLine progress(total_bytes);
  // In rounds, so that a pod's facts are not held twice.
  constexpr size_t kFilesPerRound = 2048;
  for (size_t first = 0, end = 0; first < files.size(); first = end) {
    end = std::min(first + kFilesPerRound, files.size());
    for (size_t index = first; index < end; ++index) end = std::max(end, twins[index].value_or(0) + 1);
    std::vector<InputFacts> parts(end - first);
    parallel_for(parts.size(), usable_cpu_count(), [&](size_t part) {
      const size_t index = first + part;
      if (twins[index]) return;
      parts[part] = reduce_file(files[index], stdin_name, chip, total_bytes, progress);
      const std::vector<InputSummary>& read = parts[part].inputs;
      is_whole_xplane[index] = read.size() == 1 && read.front().kind == "xplane" && read.front().is_whole() ? 1 : 0;
    });
    // A trace is the slower to read, and is needed only if its xplane turned out not to be whole.
    parallel_for(parts.size(), usable_cpu_count(), [&](size_t part) {
      const size_t index = first + part;
      if (!twins[index]) return;
      parts[part] = is_whole_xplane[*twins[index]] != 0
                        ? InputFacts{.inputs = {{files[index].path, "trace", files[index].bytes}}}
                        : reduce_file(files[index], stdin_name, chip, total_bytes, progress);
    });
    for (InputFacts& part : parts) job.merge(std::move(part));
  }
  return job;
}

}  // namespace xla_doctor
