// Compiles only if xla/call_frame.h agrees with the header that jaxlib ships.

#include <xla/ffi/api/c_api.h>

#include "../xla/call_frame.h"

namespace fattn::xla {

#define SAME_FIELD(ours, our_field, theirs, their_field)                                \
  static_assert(offsetof(ours, our_field) == offsetof(XLA_FFI_##theirs, their_field) && \
                sizeof(ours::our_field) == sizeof(XLA_FFI_##theirs::their_field))

SAME_FIELD(Version, minor_version, Api_Version, minor_version);
SAME_FIELD(Metadata, version, Metadata, api_version);
SAME_FIELD(Metadata, traits, Metadata, traits);
SAME_FIELD(MetadataExtension, base.type, Metadata_Extension, extension_base.type);
SAME_FIELD(MetadataExtension, metadata, Metadata_Extension, metadata);
SAME_FIELD(ErrorArguments, message, Error_Create_Args, message);
SAME_FIELD(ErrorArguments, code, Error_Create_Args, errc);
SAME_FIELD(Query<void*>, context, Stream_Get_Args, ctx);
SAME_FIELD(Query<void*>, answer, Stream_Get_Args, stream);
SAME_FIELD(Query<int32_t>, answer, DeviceOrdinal_Get_Args, device_ordinal);
SAME_FIELD(Api, version, Api, api_version);
SAME_FIELD(Api, create_error, Api, XLA_FFI_Error_Create);
SAME_FIELD(Api, get_stream, Api, XLA_FFI_Stream_Get);
SAME_FIELD(Api, get_device_ordinal, Api, XLA_FFI_DeviceOrdinal_Get);
SAME_FIELD(Buffer, data, Buffer, data);
SAME_FIELD(Buffers, size, Args, size);
SAME_FIELD(Buffers, buffers, Args, args);
SAME_FIELD(Buffers, buffers, Rets, rets);
SAME_FIELD(Scalar, value, Scalar, value);
SAME_FIELD(Attributes, scalars, Attrs, attrs);
SAME_FIELD(CallFrame, api, CallFrame, api);
SAME_FIELD(CallFrame, context, CallFrame, ctx);
SAME_FIELD(CallFrame, arguments, CallFrame, args);
SAME_FIELD(CallFrame, results, CallFrame, rets);
SAME_FIELD(CallFrame, attributes, CallFrame, attrs);
static_assert(XLA_FFI_API_MAJOR == 0);
static_assert(kMetadataExtension == XLA_FFI_Extension_Metadata);
static_assert(kInvalidArgument == XLA_FFI_Error_Code_INVALID_ARGUMENT);
static_assert(kCommandBufferCompatible == XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE);

}  // namespace fattn::xla
