#include "trial/trial.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <span>
#include <utility>

#include "base/secrets.h"
#include "base/text.h"
#include "trial/sandbox/copied_view.h"
#include "trial/sandbox/overlay_view.h"
#include "trial/sandbox/own_servers.h"

namespace xla_doctor {
namespace {

namespace fs = std::filesystem;

constexpr int kTrialPollMilliseconds = 50;

// The folder's path gets into JSON and graphs, each with its own escapes, and must be found there again.
fs::path plainly_named_temporary_folder() {
  std::error_code error;
  const std::string folder = fs::canonical(fs::temp_directory_path(error), error);
  const auto is_plain = [](char c) { return is_word_character(c) || contains("/.-+@", {&c, 1}); };
  return std::ranges::all_of(folder, is_plain) ? "" : "/tmp";
}

// The best first.
std::vector<Sandbox> sandboxes_for(const TrialOptions& options) {
  if (options.is_unsandboxed) return {{Sandbox::Kind::kNone}};
  std::vector<Sandbox> sandboxes;
  for (const bool has_own_users : {false, true}) {
    for (const bool has_own_pids : {true, false})
      sandboxes.push_back({Sandbox::Kind::kOverlay, {has_own_users, has_own_pids, !options.allows_network}});
  }
  const bool prefers_copy = options.has_accelerators && !make_up_for_locked_memory();
  sandboxes.insert(prefers_copy ? sandboxes.begin() + 2 : sandboxes.end(), {Sandbox::Kind::kCopy});
  return sandboxes;
}

std::string why_no_namespaces(const std::string& problem) {
  const auto reads = [](const char* setting, std::string_view value) {
    return trimmed(small_file_text(fs::path("/proc/sys") / setting)) == value;
  };
  const char* const cause = reads("user/max_user_namespaces", "0") ? "; the setting user.max_user_namespaces is 0"
                            : reads("kernel/unprivileged_userns_clone", "0")
                                ? "; the setting kernel.unprivileged_userns_clone is 0"
                            : reads("kernel/apparmor_restrict_unprivileged_userns", "1")
                                ? "; AppArmor forbids them, by kernel.apparmor_restrict_unprivileged_userns"
                            : contains(small_file_text("/proc/self/status"), "\nSeccomp:\t2")
                                ? "; a seccomp filter is in force, as in a container without --privileged"
                                : "";
  return problem + cause;
}

std::vector<std::string> last_lines_of(const fs::path& path) {
  constexpr std::streamoff kMostBytes = 1 << 16;
  constexpr size_t kMostLines = 20;
  std::ifstream file(path, std::ios::ate | std::ios::binary);
  file.seekg(std::max<std::streamoff>(0, file.tellg() - kMostBytes));
  const std::string text = mask_secrets(std::string(std::istreambuf_iterator<char>(file), {}));
  const std::vector<std::string_view> lines = split(trimmed(text), "\n");
  std::vector<std::string> last;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kMostLines))) {
    if (!trimmed(line).empty()) last.push_back(printable(clipped(line, 500)));
  }
  return last;
}

// In what the job and the probe have written, so that it names the user's own files.
void remove_from_paths(const fs::path& folder, const std::string& prefix) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (entry.depth() == 0 && name != "recording") entry.disable_recursion_pending();
    if (!is_one_of(name, {"output", "refused"}) && !ends_with_any(name, {".events", ".hlo", ".mlir"})) continue;
    const std::string text = whole_file_text(entry->path());
    if (contains(text, prefix)) std::ofstream(entry->path()) << fmt::format("{}", fmt::join(split(text, prefix), ""));
  }
}

}  // namespace

int wait_for_trials(const HeldSignals& signals) {
  const int signal = signals.wait(kTrialPollMilliseconds);
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT ? signal : 0;
}

void end_by(int signal) {
  ScratchFolder::remove_all();
  _exit(end_like(signal));
}

Trial::Trial(TrialOptions options) : options_(std::move(options)), folder_(plainly_named_temporary_folder()) {}

Trial::~Trial() {
  if (keeper_ != 0) end_keeper();
}

std::string Trial::setting_for_sandbox(JsonRequest setting) const {
  // Only mounts can show a file at another's path for every way of finding it.
  JsonRequest stand_ins;
  for (const auto& [path, stand_in] : options_.shown_files) {
    if (sandbox_ != Sandbox::Kind::kOverlay) stand_ins.text(path, stand_in);
  }
  setting.list("host_addresses");
  for (const std::string& address : host_addresses()) setting.add_text("host_addresses", address);
  return setting.text("folder", folder().string())
      .flag("shares_network", options_.allows_network || sandbox_ != Sandbox::Kind::kOverlay)
      .object("stand_ins", stand_ins)
      .text("project", fs::current_path().string())
      .text("copy", sandbox_ == Sandbox::Kind::kCopy ? CopiedView::root_in(folder()) : "")
      .written();
}

void Trial::start(const JsonRequest& setting, Variables variables) {
  variables.insert({{"JAX_ENABLE_COMPILATION_CACHE", "false"}, {"PYTHONUNBUFFERED", "1"}});
  const TrialLimits limits(options_.time_limit_seconds, options_.memory_limit_bytes, folder());
  memory_limit_bytes_ = limits.memory_bytes();
  std::map<Sandbox::Kind, std::string> problems;
  for (const Sandbox& sandbox : sandboxes_for(options_)) {
    sandbox_ = sandbox.kind;
    variables["XLA_DOCTOR_TRIAL"] = setting_for_sandbox(setting);
    const std::optional<std::string> problem =
        start_in(sandbox, {options_, folder(), variables, limits, host_addresses()});
    if (!problem) return;
    problems[sandbox.kind] = printable(*problem);
  }
  if (options_.is_unsandboxed) throw UsageError("cannot start a trial: " + problems[Sandbox::Kind::kNone]);
  throw ScriptError(fmt::format(
      "a sandbox is needed, since the script could change or delete your files, and this machine allows neither kind. "
      "Accept that risk with --no-sandbox\n"
      "  namespaces: {}\n  Landlock, which Linux has had since 5.13: {}",
      why_no_namespaces(problems[Sandbox::Kind::kOverlay]), problems[Sandbox::Kind::kCopy]));
}

std::optional<std::string> Trial::start_in(const Sandbox& sandbox, const Launch& launch) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot start a process");
  line_ = Descriptor(ends[0]);
  std::string problem;
  try {
    const Descriptor keepers_end(ends[1]);
    keeper_ = sandbox.kind == Sandbox::Kind::kOverlay ? fork_into(sandbox.namespaces) : checked(fork(), "forking");
    if (keeper_ == 0) {
      close(line_.number());
      keep_trial(launch, sandbox, keepers_end.number());
    }
    if (sandbox.namespaces.has_own_users) map_users_into(keeper_);
    send(line_.number(), "", 1, MSG_NOSIGNAL);
  } catch (const std::system_error& error) {
    problem = error.what();
  }
  if (problem.empty()) {
    problem.resize(1000);
    problem.resize(static_cast<size_t>(std::max<ssize_t>(0, recv(line_.number(), problem.data(), problem.size(), 0))));
  }
  if (problem.empty()) return std::nullopt;
  if (keeper_ != 0) {
    kill(keeper_, SIGKILL);
    waitpid(std::exchange(keeper_, 0), nullptr, 0);
  }
  return problem;
}

int Trial::end_keeper() const {
  send(line_.number(), "", 1, MSG_NOSIGNAL);
  int status = -1;
  waitpid(keeper_, &status, 0);
  return status;
}

void Trial::finish(int keeper_status) {
  keeper_ = 0;
  if (sandbox_ != Sandbox::Kind::kNone) {
    remove_from_paths(
        folder(), sandbox_ == Sandbox::Kind::kCopy ? CopiedView::root_in(folder()) : std::string(OverlayView::kDisk));
  }
  const bool is_known =
      WIFEXITED(keeper_status) && WEXITSTATUS(keeper_status) <= static_cast<int>(TrialEnding::Kind::kStopped);
  ending_ = {.kind = is_known ? static_cast<TrialEnding::Kind>(WEXITSTATUS(keeper_status)) : TrialEnding::Kind::kFailed,
             .time_limit_seconds = options_.time_limit_seconds,
             .memory_limit_bytes = memory_limit_bytes_,
             .had_network = options_.allows_network || options_.is_unsandboxed,
             .had_only_its_folder = sandbox_ == Sandbox::Kind::kCopy,
             .last_lines = last_lines_of(folder() / "output")};
  const std::string refused = whole_file_text(folder() / "refused");
  for (const std::string_view path : split(refused, std::string(1, '\0'))) {
    if (!path.empty()) ending_->refused_paths.push_back(printable(path));
  }
}

const std::optional<TrialEnding>& Trial::poll() {
  int status = -1;
  if (keeper_ != 0 && waitpid(keeper_, &status, WNOHANG) != 0) finish(status);
  return ending_;
}

const TrialEnding& Trial::stop() {
  if (keeper_ != 0) finish(end_keeper());
  return ending_.value();
}

const TrialEnding& Trial::run(const JsonRequest& setting, Variables variables) {
  const HeldSignals signals;
  start(setting, std::move(variables));
  while (!poll()) {
    const int signal = wait_for_trials(signals);
    if (signal == 0) continue;
    stop();
    end_by(signal);
  }
  signals.restore();
  return *ending_;
}

std::string Trial::events() const { return whole_file_text(folder() / "trial.events"); }

}  // namespace xla_doctor
