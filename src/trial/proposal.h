#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/remedies/kind.h"
#include "facts/evidence.h"
#include "model/witnessed_run.h"

namespace xla_doctor {

struct WantedRemedy {
  RemedyKind kind;
  std::vector<Site> sites;
  std::string advice;
};

// The user's project, with some rewrites made.
struct SourceVersion {
  std::string name;  // Empty for the original, until the rewriter has seen it.
  std::string patch;
  // For each file's own path, the one to show in its place.
  std::map<std::string, std::string> changed_files;
  std::map<std::string, std::string> staged_files;  // They count steps, and say what has run.
  std::vector<std::string> required_labels;
  std::vector<std::string> phase_labels;
  bool has_loop = false;
  std::string loop_headers;  // Only for someone else's patch, which may change them.
  Leeway leeway;
  bool reads_ahead = false;
  bool needs_every_trip = false;  // A trial must not skip to the last trips of its loop.
};

struct Proposal {
  WantedRemedy remedy;
  std::string refusal;  // If there is one, the rest is empty.
  std::string title;
  std::string place;
  std::vector<std::string> unchecked_places;  // Only a trial can clear them.
  std::string doubt;                          // Why it could not be shown to be safe, if it could not.
  SourceVersion version;
  // The version that it was made from, staged to note what the code that it changes does. All that were proposed
  // together have the same one.
  std::optional<SourceVersion> observed;
  std::string observed_as;  // Its label there.
};

}  // namespace xla_doctor
