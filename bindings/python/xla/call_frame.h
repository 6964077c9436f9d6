// The part of XLA's foreign-function ABI that the handler uses. Its layout is the same in API versions 0.1 to
// 0.6; tests/test_jax.py compares it with the installed jaxlib's header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fattn::xla {

struct Extension {
  size_t struct_size;
  int type;
  Extension* next;
};

struct Version {
  size_t struct_size;
  Extension* extension;
  int major_version;
  int minor_version;
};

struct Metadata {
  size_t struct_size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct ErrorArguments {
  size_t struct_size;
  Extension* extension;
  const char* message;
  int code;
};

template <class Answer>
struct Query {
  size_t struct_size;
  Extension* extension;
  void* context;
  Answer answer;
};

struct Api {
  size_t struct_size;
  Extension* extension;
  Version version;
  const void* internal;
  void* (*create_error)(ErrorArguments*);
  void* unused_before_stream[3];
  void* (*get_stream)(Query<void*>*);
  void* unused_before_ordinal[12];
  void* (*get_device_ordinal)(Query<int32_t>*);
};

struct Buffer {
  size_t struct_size;
  Extension* extension;
  int dtype;
  void* data;
};

struct Buffers {
  size_t struct_size;
  Extension* extension;
  int64_t size;
  int* types;
  Buffer** buffers;
};

struct Scalar {
  int dtype;
  void* value;
};

struct Attributes {
  size_t struct_size;
  Extension* extension;
  int64_t size;
  int* types;
  void* names;
  Scalar** scalars;
};

struct CallFrame {
  size_t struct_size;
  Extension* extension;
  const Api* api;
  void* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

constexpr int kMetadataExtension = 1;
constexpr int kInvalidArgument = 3;
constexpr uint32_t kCommandBufferCompatible = 1;

}  // namespace fattn::xla
