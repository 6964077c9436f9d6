#pragma once

#include <string>
#include <string_view>

namespace fattn {

// One kernel to compile. The generated source is no more than
//
//   #include "<header>"
//   namespace fattn {
//   struct Config { static constexpr int kThreads = <threads>; <constants> };
//   FATTN_KERNEL(<name>, <body><Config>)
//   }
//
// where the body is a struct with a `Params` type and a static `run(const Params&)`.
class KernelSource {
 public:
  KernelSource(std::string name, std::string header, std::string body, int threads);

  KernelSource& set(std::string_view constant, int value);
  KernelSource& set(std::string_view constant, bool value);
  KernelSource& set_type(std::string_view alias, std::string_view type);

  // A macro for the arch layer, which comes before Config.
  KernelSource& define(std::string_view macro, int value);

  // Dynamic shared memory, which the kernel gets from shared_memory<T, Config>().
  KernelSource& reserve_shared(int bytes);

  // Asks the compiler for few enough registers that this many workgroups fit on a compute unit.
  KernelSource& keep_resident(int workgroups);

  const std::string& name() const { return name_; }
  int threads() const { return threads_; }
  int shared_bytes() const { return shared_bytes_; }
  std::string text() const;

 private:
  std::string name_, header_, body_;
  std::string macros_, members_;
  int threads_;
  int shared_bytes_ = 0;
  int resident_ = 1;
};

}  // namespace fattn
