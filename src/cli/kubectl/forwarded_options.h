#pragma once

#include "cli/recording/record_options.h"

namespace gputap::kube {

// The options of `gputap record` that make sense from afar. They are checked here, and sent on.
class ForwardedOptions {
 public:
  // `start` takes the flight recorder's in place of the triggers, and `why` only the way in.
  enum class For { kRecord, kStart, kWhy };
  void Declare(Options& options, For verb);
  // The end of the command line of `gputap node`.
  Result<std::vector<std::string>> Words();

  // For its standard input, after Words(): the probes, which are compiled and checked here.
  std::string_view input() const { return input_; }

  const RecordOptions& options() const { return arguments_.options; }
  const std::string& container() const { return container_; }

 private:
  RecordArguments arguments_;
  std::string container_, input_;
  std::vector<std::string> words_;
  bool flight_ = false;
};

}  // namespace gputap::kube
