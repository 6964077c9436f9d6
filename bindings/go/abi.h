// Code generated from include/fattn.h by tools/abi/update.py. DO NOT EDIT.
// clang-format off
#include <stddef.h>
#include <stdint.h>

extern void* fattn_go_symbols[52];

static inline int32_t abi_version_(void) { return ((int32_t (*)(void))fattn_go_symbols[0])(); }
static inline const char* version_(void) { return ((const char* (*)(void))fattn_go_symbols[1])(); }
static inline const char* last_error_(void) { return ((const char* (*)(void))fattn_go_symbols[2])(); }
static inline int32_t device_open_(const char* name, uintptr_t* device) { return ((int32_t (*)(const char* name, uintptr_t* device))fattn_go_symbols[3])(name, device); }
static inline int32_t device_open_target_(const char* target, uintptr_t* device) { return ((int32_t (*)(const char* target, uintptr_t* device))fattn_go_symbols[4])(target, device); }
static inline void device_close_(uintptr_t device) { ((void (*)(uintptr_t device))fattn_go_symbols[5])(device); }
static inline const char* device_name_(uintptr_t device) { return ((const char* (*)(uintptr_t device))fattn_go_symbols[6])(device); }
static inline const char* device_target_(uintptr_t device) { return ((const char* (*)(uintptr_t device))fattn_go_symbols[7])(device); }
static inline int32_t system_info_(const char** json) { return ((int32_t (*)(const char** json))fattn_go_symbols[8])(json); }
static inline int32_t add_compiler_folder_(const char* folder) { return ((int32_t (*)(const char* folder))fattn_go_symbols[9])(folder); }
static inline int32_t malloc_(uintptr_t device, size_t size, uintptr_t* pointer) { return ((int32_t (*)(uintptr_t device, size_t size, uintptr_t* pointer))fattn_go_symbols[10])(device, size, pointer); }
static inline int32_t free_(uintptr_t device, uintptr_t pointer) { return ((int32_t (*)(uintptr_t device, uintptr_t pointer))fattn_go_symbols[11])(device, pointer); }
static inline int32_t copy_to_device_(uintptr_t device, uintptr_t to, uintptr_t from, size_t size, uintptr_t stream) { return ((int32_t (*)(uintptr_t device, uintptr_t to, uintptr_t from, size_t size, uintptr_t stream))fattn_go_symbols[12])(device, to, from, size, stream); }
static inline int32_t copy_to_host_(uintptr_t device, uintptr_t to, uintptr_t from, size_t size, uintptr_t stream) { return ((int32_t (*)(uintptr_t device, uintptr_t to, uintptr_t from, size_t size, uintptr_t stream))fattn_go_symbols[13])(device, to, from, size, stream); }
static inline int32_t stream_create_(uintptr_t device, uintptr_t* stream) { return ((int32_t (*)(uintptr_t device, uintptr_t* stream))fattn_go_symbols[14])(device, stream); }
static inline int32_t stream_destroy_(uintptr_t device, uintptr_t stream) { return ((int32_t (*)(uintptr_t device, uintptr_t stream))fattn_go_symbols[15])(device, stream); }
static inline int32_t stream_synchronize_(uintptr_t device, uintptr_t stream) { return ((int32_t (*)(uintptr_t device, uintptr_t stream))fattn_go_symbols[16])(device, stream); }
static inline void desc_destroy_(uintptr_t desc) { ((void (*)(uintptr_t desc))fattn_go_symbols[17])(desc); }
static inline int32_t desc_set_tensor_(uintptr_t desc, int32_t role, int32_t dtype) { return ((int32_t (*)(uintptr_t desc, int32_t role, int32_t dtype))fattn_go_symbols[18])(desc, role, dtype); }
static inline int32_t desc_set_aligned_(uintptr_t desc, int aligned) { return ((int32_t (*)(uintptr_t desc, int aligned))fattn_go_symbols[19])(desc, aligned); }
static inline int32_t desc_set_backward_(uintptr_t desc, int backward) { return ((int32_t (*)(uintptr_t desc, int backward))fattn_go_symbols[20])(desc, backward); }
static inline int32_t desc_set_deterministic_(uintptr_t desc, int deterministic) { return ((int32_t (*)(uintptr_t desc, int deterministic))fattn_go_symbols[21])(desc, deterministic); }
static inline int32_t desc_set_dropout_(uintptr_t desc, float p) { return ((int32_t (*)(uintptr_t desc, float p))fattn_go_symbols[22])(desc, p); }
static inline int32_t desc_set_rotary_interleaved_(uintptr_t desc, int interleaved) { return ((int32_t (*)(uintptr_t desc, int interleaved))fattn_go_symbols[23])(desc, interleaved); }
static inline int32_t desc_set_portable_(uintptr_t desc, int portable) { return ((int32_t (*)(uintptr_t desc, int portable))fattn_go_symbols[24])(desc, portable); }
static inline int32_t desc_set_candidate_(uintptr_t desc, int32_t candidate) { return ((int32_t (*)(uintptr_t desc, int32_t candidate))fattn_go_symbols[25])(desc, candidate); }
static inline int32_t attention_create_(int32_t dtype, int64_t heads, int64_t kv_heads, int64_t head_dim, uintptr_t* desc) { return ((int32_t (*)(int32_t dtype, int64_t heads, int64_t kv_heads, int64_t head_dim, uintptr_t* desc))fattn_go_symbols[26])(dtype, heads, kv_heads, head_dim, desc); }
static inline int32_t attention_set_bounds_(uintptr_t desc, int64_t max_sequences, int64_t max_query_length, int64_t max_key_length, int64_t max_tokens) { return ((int32_t (*)(uintptr_t desc, int64_t max_sequences, int64_t max_query_length, int64_t max_key_length, int64_t max_tokens))fattn_go_symbols[27])(desc, max_sequences, max_query_length, max_key_length, max_tokens); }
static inline int32_t attention_set_value_dim_(uintptr_t desc, int64_t value_dim) { return ((int32_t (*)(uintptr_t desc, int64_t value_dim))fattn_go_symbols[28])(desc, value_dim); }
static inline int32_t attention_set_scale_(uintptr_t desc, float scale) { return ((int32_t (*)(uintptr_t desc, float scale))fattn_go_symbols[29])(desc, scale); }
static inline int32_t attention_set_causal_(uintptr_t desc, int causal) { return ((int32_t (*)(uintptr_t desc, int causal))fattn_go_symbols[30])(desc, causal); }
static inline int32_t attention_set_top_left_(uintptr_t desc, int top_left) { return ((int32_t (*)(uintptr_t desc, int top_left))fattn_go_symbols[31])(desc, top_left); }
static inline int32_t attention_set_window_(uintptr_t desc, int64_t left, int64_t right) { return ((int32_t (*)(uintptr_t desc, int64_t left, int64_t right))fattn_go_symbols[32])(desc, left, right); }
static inline int32_t attention_set_chunk_(uintptr_t desc, int64_t size) { return ((int32_t (*)(uintptr_t desc, int64_t size))fattn_go_symbols[33])(desc, size); }
static inline int32_t attention_set_softcap_(uintptr_t desc, float cap) { return ((int32_t (*)(uintptr_t desc, float cap))fattn_go_symbols[34])(desc, cap); }
static inline int32_t attention_set_splits_(uintptr_t desc, int32_t splits) { return ((int32_t (*)(uintptr_t desc, int32_t splits))fattn_go_symbols[35])(desc, splits); }
static inline int32_t attention_set_batch_invariant_(uintptr_t desc, int invariant) { return ((int32_t (*)(uintptr_t desc, int invariant))fattn_go_symbols[36])(desc, invariant); }
static inline int32_t merge_create_(int32_t dtype, int64_t value_dim, uintptr_t* desc) { return ((int32_t (*)(int32_t dtype, int64_t value_dim, uintptr_t* desc))fattn_go_symbols[37])(dtype, value_dim, desc); }
static inline int32_t layer_norm_create_(int32_t dtype, int64_t hidden_size, uintptr_t* desc) { return ((int32_t (*)(int32_t dtype, int64_t hidden_size, uintptr_t* desc))fattn_go_symbols[38])(dtype, hidden_size, desc); }
static inline int32_t rms_norm_create_(int32_t dtype, int64_t hidden_size, uintptr_t* desc) { return ((int32_t (*)(int32_t dtype, int64_t hidden_size, uintptr_t* desc))fattn_go_symbols[39])(dtype, hidden_size, desc); }
static inline int32_t norm_set_epsilon_(uintptr_t desc, float epsilon) { return ((int32_t (*)(uintptr_t desc, float epsilon))fattn_go_symbols[40])(desc, epsilon); }
static inline int32_t norm_set_zero_centered_(uintptr_t desc, int zero_centered) { return ((int32_t (*)(uintptr_t desc, int zero_centered))fattn_go_symbols[41])(desc, zero_centered); }
static inline int32_t rotary_create_(int32_t dtype, int64_t head_dim, uintptr_t* desc) { return ((int32_t (*)(int32_t dtype, int64_t head_dim, uintptr_t* desc))fattn_go_symbols[42])(dtype, head_dim, desc); }
static inline int32_t rotary_set_conjugate_(uintptr_t desc, int conjugate) { return ((int32_t (*)(uintptr_t desc, int conjugate))fattn_go_symbols[43])(desc, conjugate); }
static inline int32_t supported_(uintptr_t device, uintptr_t desc) { return ((int32_t (*)(uintptr_t device, uintptr_t desc))fattn_go_symbols[44])(device, desc); }
static inline int32_t plan_create_(uintptr_t device, uintptr_t desc, uintptr_t* plan) { return ((int32_t (*)(uintptr_t device, uintptr_t desc, uintptr_t* plan))fattn_go_symbols[45])(device, desc, plan); }
static inline void plan_destroy_(uintptr_t plan) { ((void (*)(uintptr_t plan))fattn_go_symbols[46])(plan); }
static inline const char* plan_describe_(uintptr_t plan) { return ((const char* (*)(uintptr_t plan))fattn_go_symbols[47])(plan); }
static inline size_t plan_workspace_size_(uintptr_t plan) { return ((size_t (*)(uintptr_t plan))fattn_go_symbols[48])(plan); }
static inline size_t plan_backward_workspace_size_(uintptr_t plan) { return ((size_t (*)(uintptr_t plan))fattn_go_symbols[49])(plan); }
static inline int32_t execute_(uintptr_t plan, const void* tensors, size_t tensor_count, uintptr_t workspace, size_t workspace_size, uintptr_t stream) { return ((int32_t (*)(uintptr_t plan, const void* tensors, size_t tensor_count, uintptr_t workspace, size_t workspace_size, uintptr_t stream))fattn_go_symbols[50])(plan, tensors, tensor_count, workspace, workspace_size, stream); }
static inline int32_t execute_backward_(uintptr_t plan, const void* tensors, size_t tensor_count, uintptr_t workspace, size_t workspace_size, uintptr_t stream) { return ((int32_t (*)(uintptr_t plan, const void* tensors, size_t tensor_count, uintptr_t workspace, size_t workspace_size, uintptr_t stream))fattn_go_symbols[51])(plan, tensors, tensor_count, workspace, workspace_size, stream); }
