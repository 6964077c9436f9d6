// Code objects and launches.

#include <cstring>

#include "hip/runtime.h"

namespace fattn::sim::hip {

struct Module {
  Module(std::span<const u8> file, int device) : object(file), device(device) {}

  CodeObject object;
  int device;
};

struct Function {
  std::weak_ptr<Module> module;
  const Kernel* kernel;
};

namespace {

auto& modules = *new Handles<Module, kInvalidHandle>;
auto& functions = *new Handles<Function, kInvalidHandle>;

// `extra` is {1, buffer, 2, &size, 3}, in that order.
std::vector<u8> pack_arguments(const Kernel& kernel, void** parameters, void** extra) {
  require(parameters == nullptr || extra == nullptr);
  if (extra != nullptr) {
    const auto marker = [&](int index) { return reinterpret_cast<u64>(extra[index]); };
    require(marker(0) == 1 && marker(2) == 2 && marker(4) == 3);
    const auto* buffer = static_cast<const u8*>(extra[1]);
    return {buffer, buffer + *static_cast<const size_t*>(extra[3])};
  }
  std::vector<u8> packed(kernel.argument_bytes);
  for (const Argument& argument : kernel.arguments) {
    if (argument.hidden()) continue;
    require(parameters != nullptr && *parameters != nullptr);
    std::memcpy(&packed[argument.offset], *parameters++, argument.size);
  }
  return packed;
}

// Returns the seconds that events report for it.
double execute(Runtime& runtime, Launch launch, int device) {
  for (const auto& [address, allocation] : runtime.allocations) {
    if (allocation.device == device || allocation.device < 0)
      launch.memory.push_back(allocation.mapping->region());
  }
  runtime.options.checks = Options::from_environment().checks;  // a test may change them as it goes
  const double seconds = runtime.clock.run(launch, runtime.devices[device].card(), runtime.options);
  ++runtime.options.seed;
  return seconds;
}

}  // namespace

Error hipModuleLoadData(Module** handle, const void* image) {
  return call([&](Runtime& runtime) {
    require(handle != nullptr && image != nullptr);
    std::shared_ptr<Module> module;
    try {
      module = std::make_shared<Module>(
          std::span(static_cast<const u8*>(image), CodeObject::file_size(image)), current_device());
    } catch (const Fault&) {
      throw Refusal{kInvalidImage};
    }
    require(module->object.runs_on(runtime.devices[module->device].arch), kNoBinaryForGpu);
    *handle = modules.add(module);
  });
}

Error hipModuleUnload(Module* module) {
  return call([&](Runtime& runtime) {
    runtime.forbid_during_capture();
    runtime.synchronize_device(modules[module]->device);
    runtime.clock.forget();
    modules.remove(module);
  });
}

Error hipModuleGetFunction(Function** function, Module* handle, const char* name) {
  return call([&](Runtime&) {
    require(function != nullptr && name != nullptr);
    const std::shared_ptr<Module>& module = modules[handle];
    // The real runtime aborts too.
    if (module->device != current_device()) {
      fail("hipModuleGetFunction under device {}, but the module was loaded on device {}", current_device(),
           module->device);
    }
    const Kernel* kernel = module->object.find(name);
    require(kernel != nullptr, kNotFound);
    *function = functions.add(std::make_shared<Function>(Function{module, kernel}));
  });
}

Error hipModuleLaunchKernel(Function* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds_bytes,
                            Stream* stream, void** parameters, void** extra) {
  return call([&](Runtime& runtime) {
    const Function& function = *functions[handle];
    const std::shared_ptr<Module> module = function.module.lock();
    require(module && module->device == runtime.stream(stream)->device, kInvalidHandle);
    const Launch launch{.kernel = function.kernel,
                        .grid = {grid_x, grid_y, grid_z},
                        .block = {block_x, block_y, block_z},
                        .dynamic_lds_bytes = lds_bytes,
                        .arguments = pack_arguments(*function.kernel, parameters, extra)};
    require(launch.workgroups() > 0 || runtime.hip_major < 7, kInvalidConfiguration);
    require(launch.threads() <= launch.kernel->max_threads || launch.threads() > 1024, kLaunchFailure);
    require(!launch_problem(launch));
    runtime.submit(stream, [&runtime, launch, owner = function.module, device = module->device] {
      if (owner.expired()) fail("a graph launches a kernel whose module has been unloaded");
      return execute(runtime, launch, device);
    });
  });
}

}  // namespace fattn::sim::hip
