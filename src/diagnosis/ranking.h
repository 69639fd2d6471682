#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "diagnosis/finding.h"

namespace xla_doctor {

// What ended or stopped the job comes first; then by severity, time lost, confidence and id.
bool ranks_before(const Finding& one, const Finding& other);

// Makes one finding of those with the same id and subject, which lists all their hosts.
class MergedFindings {
 public:
  void add(Finding finding);
  std::vector<Finding> ranked() &&;

 private:
  std::map<std::pair<std::string, std::string>, size_t> positions_;
  std::vector<Finding> all_;
};

}  // namespace xla_doctor
