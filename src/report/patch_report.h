#pragma once

#include <string>

#include "diagnosis/patch_verdict.h"
#include "report/terminal.h"

namespace xla_doctor {

std::string to_text(const PatchVerdict& verdict, TerminalStyle style);
std::string to_markdown(const PatchVerdict& verdict);
std::string to_html(const PatchVerdict& verdict);
std::string to_json(const PatchVerdict& verdict);

}  // namespace xla_doctor
