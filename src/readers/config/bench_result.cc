#include "readers/config/bench_result.h"

#include <fmt/format.h>
#include <rapidjson/document.h>

#include "base/error.h"
#include "base/text.h"

namespace xla_doctor {
namespace {

// Enough for every device of the largest pods.
constexpr size_t kLargestResultBytes = size_t{64} << 20;

const rapidjson::Value& result_field(const rapidjson::Value& object, const char* key) {
  static const rapidjson::Value missing;
  return object.IsObject() && object.HasMember(key) ? object[key] : missing;
}

double result_number(const rapidjson::Value& object, const char* key) {
  const rapidjson::Value& value = result_field(object, key);
  if (!value.IsNumber()) throw InputError(fmt::format("this bench result has no {}", key));
  return value.GetDouble();
}

std::string result_text(const rapidjson::Value& object, const char* key) {
  const rapidjson::Value& value = result_field(object, key);
  return value.IsString() ? clipped(value.GetString(), 200) : "";
}

rapidjson::Value::ConstArray result_list(const rapidjson::Value& object, const char* key) {
  const rapidjson::Value& value = result_field(object, key);
  if (!value.IsArray()) throw InputError("this bench result is damaged or cut short");
  return value.GetArray();
}

}  // namespace

bool is_bench_result(std::string_view head) {
  head = trimmed(head.substr(0, 200));
  return head.starts_with('{') && contains(head, "\"schema_version\"") && contains(head, "\"rows\"");
}

std::vector<BenchTimes> read_bench_result(Stream& content) {
  const std::string text = read_whole(content, kLargestResultBytes, "refused: a bench result of over 64 MiB");
  rapidjson::Document document;
  document.Parse<rapidjson::kParseIterativeFlag>(text.data(), text.size());
  std::vector<BenchTimes> all;
  for (const rapidjson::Value& row : result_list(document, "rows")) {
    const std::string name = fmt::format("{} x {} x {} in {}", result_number(row, "m"), result_number(row, "k"),
                                         result_number(row, "n"), result_text(row, "dtype"));
    for (const rapidjson::Value& device : result_list(row, "devices")) {
      const std::string host = result_text(device, "host");
      all.push_back({name, result_text(device, "name") + (host.empty() ? "" : " on " + host),
                     result_number(device, "run_count"), result_number(device, "median_seconds"),
                     result_number(device, "p10_seconds"), result_number(device, "p90_seconds"),
                     result_text(device, "verdict") == "slow"});
    }
  }
  return all;
}

}  // namespace xla_doctor
