#include "plan/attention_tensors.h"

#include <algorithm>

#include "base/error.h"
#include "plan/dropout.h"

namespace fattn {
namespace {

int window_side(int64_t size) {
  return size < 0 ? kUnbounded : static_cast<int>(std::min<int64_t>(size, kUnbounded));
}

MaskShape shape_of(const AttentionOptions& options) {
  return {.left = window_side(options.window_left),
          .right = options.causal ? 0 : window_side(options.window_right),
          .chunk = options.chunk > 0 ? Divisor::of(window_side(options.chunk)) : Divisor{},
          .top_left = options.top_left};
}

// Sizes were checked to fit.
int size_of(const fattn_tensor& tensor, int64_t axis) { return static_cast<int>(tensor.shape[axis]); }

}  // namespace

AttentionTensors::AttentionTensors(const AttentionProblem& problem, const Tensors& tensors)
    : problem_(problem), tensors_(tensors) {
  const AttentionOptions& options = problem.options;
  params_.heads = static_cast<int>(options.heads);
  params_.kv_heads = static_cast<int>(options.kv_heads);
  params_.head_dim = static_cast<int>(options.head_dim);
  params_.value_dim = static_cast<int>(options.value_dim);
  params_.group = Divisor::of(problem.group());
  params_.shape = shape_of(options);
  params_.scale = problem.scale;
  params_.softcap = options.softcap;
  params_.dropout = dropout_params(problem.descriptor.dropout, tensors);
  read_queries();
  read_keys();
  if (problem.appends()) read_append();
  read_score_tensors();
  if (problem.aligned)
    tensors.require_aligned({FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT, FATTN_K_NEW, FATTN_V_NEW});
}

View<1> AttentionTensors::per_sequence(fattn_role role) const {
  return tensors_.view(role, {sequence_axis()});
}

// Checks only the rank and the number of rows of `data`.
SequenceLayout AttentionTensors::read_layout(fattn_role data, fattn_role starts, int64_t max_length) const {
  const bool packed = tensors_.has(starts);
  const fattn_tensor& tensor = tensors_[data];
  require(tensor.rank == (packed ? 3 : 4), "{} has rank {}; {} {} it is ({}, heads, head size)",
          role_name(data), tensor.rank, packed ? "with" : "without", role_name(starts),
          packed ? "tokens" : "batch, length");
  const int rows = size_of(tensor, packed ? 0 : 1);
  const Bounds& bounds = problem_.bounds;
  const int64_t max_tokens =
      bounds.tokens > 0 ? bounds.tokens : std::min(bounds.sequences * max_length, kMaxTokens);
  const int64_t most = packed ? max_tokens : max_length;
  require(rows <= most, "{} has {} {}, past the plan's bound of {}", role_name(data), rows,
          packed ? "tokens" : "rows a sequence", most);
  return {.starts = tensors_.view(starts, {Axis{"sequences + 1", params_.sequences + int64_t{1}}}),
          .used = {},
          .rows = rows,
          .max_length = static_cast<int>(max_length)};
}

HeadView AttentionTensors::like_queries(fattn_role role, Axis channels, bool written) const {
  const bool packed = problem_.packed();
  const Axis axes[] = {sequence_axis().unless(packed),
                       {packed ? "tokens" : "queries", params_.queries.rows},
                       {"heads", params_.heads},
                       channels};
  return written ? tensors_.output(role, axes) : tensors_.view(role, axes);
}

HeadView AttentionTensors::like_keys(fattn_role role, Axis channels, bool written) const {
  const bool packed = tensors_.has(FATTN_CU_SEQLENS_K);
  const CacheLayout& cache = params_.cache;
  const Axis axes[] = {
      problem_.paged() ? Axis{"pages", cache.pages} : Axis{"sequences", cache.batch_rows}.unless(packed),
      problem_.paged() ? Axis{"page size", cache.page_size.value}
                       : Axis{packed ? "tokens" : "keys", params_.keys.rows},
      {"kv_heads", params_.kv_heads},
      channels};
  return written ? tensors_.output(role, axes) : tensors_.view(role, axes);
}

View<3> AttentionTensors::like_lse(fattn_role role, bool written) const {
  const bool packed = problem_.packed();
  const Axis axes[] = {sequence_axis().unless(packed),
                       {"heads", params_.heads},
                       {packed ? "tokens" : "queries", params_.queries.rows}};
  View<3> view = written ? tensors_.output(role, axes) : tensors_.view(role, axes);
  std::swap(view.strides[1], view.strides[2]);
  return view;
}

void AttentionTensors::read_queries() {
  const bool packed = problem_.packed();
  params_.sequences = packed ? size_of(tensors_[FATTN_CU_SEQLENS_Q], 0) - 1 : size_of(tensors_[FATTN_Q], 0);
  require(params_.sequences >= 0,
          "FATTN_CU_SEQLENS_Q is empty; it has one entry more than there are sequences");
  params_.queries = read_layout(FATTN_Q, FATTN_CU_SEQLENS_Q, problem_.bounds.query_length);
  require(params_.sequences <= problem_.bounds.sequences,
          "the call has {} sequences, past the plan's bound of {}", params_.sequences,
          problem_.bounds.sequences);
  require(int64_t{params_.queries.rows} * problem_.group() <= kMaxTokens,
          "FATTN_Q has {} rows for each of {} query heads a key head, past the limit of {} in all",
          params_.queries.rows, problem_.group(), kMaxTokens);
  params_.queries.used = per_sequence(FATTN_SEQUSED_Q);
  params_.q = like_queries(FATTN_Q, head_axis(), false);
  params_.out = like_queries(FATTN_OUT, value_axis(), true);
  params_.lse = like_lse(FATTN_LSE, true);
}

void AttentionTensors::read_keys() {
  CacheLayout& cache = params_.cache;
  const fattn_tensor& k = tensors_[FATTN_K];
  const fattn_tensor& indexed = problem_.paged() ? tensors_[FATTN_PAGE_TABLE] : k;
  cache.batch_rows = tensors_.has(FATTN_CACHE_BATCH_INDEX) ? size_of(indexed, 0) : params_.sequences;
  if (problem_.paged()) {
    cache.page_table =
        tensors_.view(FATTN_PAGE_TABLE, {Axis{"sequences", cache.batch_rows}, Axis::any("pages a sequence")});
    require(k.rank == 4 && k.shape[1] >= 1, "a paged FATTN_K is (pages, page size >= 1, kv_heads, head_dim)");
    cache.pages = size_of(k, 0);
    cache.page_size = Divisor::of(size_of(k, 1));
    params_.keys.rows = static_cast<int>(std::min(indexed.shape[1] * k.shape[1], kMaxTokens));
    params_.keys.max_length = static_cast<int>(problem_.bounds.key_length);
  } else {
    params_.keys = read_layout(FATTN_K, FATTN_CU_SEQLENS_K, problem_.bounds.key_length);
    // A cache may have spare rows.
    if (tensors_.has(FATTN_SEQUSED_K) && !params_.keys.starts)
      cache.batch_rows = std::max(cache.batch_rows, size_of(k, 0));
  }
  params_.keys.used = per_sequence(FATTN_SEQUSED_K);
  cache.batch_index = per_sequence(FATTN_CACHE_BATCH_INDEX);
  cache.leftpad = per_sequence(FATTN_CACHE_LEFTPAD);
  cache.edits = cache.batch_index || cache.leftpad || problem_.appends();
  params_.k = like_keys(FATTN_K, head_axis(), problem_.appends());
  params_.v = like_keys(FATTN_V, value_axis(), problem_.appends());
  const Axis descale_axes[] = {sequence_axis().or_one(), Axis{"kv_heads", params_.kv_heads}.or_one()};
  params_.key_descale = tensors_.view(FATTN_K_DESCALE, descale_axes);
  params_.value_descale = tensors_.view(FATTN_V_DESCALE, descale_axes);
}

void AttentionTensors::read_append() {
  CacheLayout& cache = params_.cache;
  cache.appended = read_layout(FATTN_K_NEW, FATTN_CU_SEQLENS_NEW, problem_.bounds.key_length);
  if (!tensors_.has(FATTN_ROTARY_COS)) return;
  const fattn_tensor& cos = tensors_[FATTN_ROTARY_COS];
  require(cos.rank == 2 && cos.shape[1] >= 1 && 2 * cos.shape[1] <= params_.head_dim,
          "FATTN_ROTARY_COS must be (positions, pairs) with 1 to {} pairs, half of head_dim",
          params_.head_dim / 2);
  cache.rotary_positions = size_of(cos, 0);
  cache.rotary_pairs = size_of(cos, 1);
  cache.rotary_offsets = tensors_.view(FATTN_ROTARY_OFFSETS, {sequence_axis().or_one()});
  const AttentionOptions& options = problem_.options;
  cache.rotary_queries_advance =
      options.causal || options.window_left >= 0 || options.window_right >= 0 || options.chunk > 0;
}

AppendParams AttentionTensors::append_params(char* rotated_queries) const {
  const CacheLayout& cache = params_.cache;
  const auto fresh = [&](fattn_role role, Axis channels) {
    return tensors_.view(
        role, {sequence_axis().unless(tensors_.has(FATTN_CU_SEQLENS_NEW)),
               Axis{"new keys", cache.appended.rows}, Axis{"kv_heads", params_.kv_heads}, channels});
  };
  const Axis table_axes[] = {{"positions", cache.rotary_positions}, {"pairs", cache.rotary_pairs}};
  AppendParams append{.attention = params_,
                      .new_k = fresh(FATTN_K_NEW, head_axis()),
                      .new_v = fresh(FATTN_V_NEW, value_axis()),
                      .rotated_q = {},
                      .cos = tensors_.view(FATTN_ROTARY_COS, table_axes),
                      .sin = tensors_.view(FATTN_ROTARY_SIN, table_axes)};
  if (cache.rotary_pairs > 0) {
    const i64 channel = dtype_size(problem_.types.input), head = channel * params_.head_dim,
              row = head * params_.heads;
    append.rotated_q = {rotated_queries,
                        {problem_.packed() ? 0 : row * params_.queries.rows, row, head, channel}};
  }
  return append;
}

BackwardParams AttentionTensors::backward_params() const {
  BackwardParams backward{.attention = params_,
                          .dout = like_queries(FATTN_DOUT, value_axis(), false),
                          .dq = like_queries(FATTN_DQ, head_axis(), true),
                          .dk = like_keys(FATTN_DK, head_axis(), true),
                          .dv = like_keys(FATTN_DV, value_axis(), true),
                          .dlse = like_lse(FATTN_DLSE, false),
                          .dbias = {},
                          .dbias_shape = {},
                          .dsinks = tensors_.output(FATTN_DSINKS, {Axis{"heads", params_.heads}})};
  if (tensors_.has(FATTN_DBIAS)) {
    const int64_t* shape = tensors_[FATTN_BIAS].shape;
    backward.dbias =
        tensors_.output(FATTN_DBIAS, {Axis{"sequences of FATTN_BIAS", shape[0]}, Axis{"its heads", shape[1]},
                                      Axis{"its queries", shape[2]}, Axis{"its keys", shape[3]}});
    std::copy_n(shape, 4, backward.dbias_shape);
  }
  if (problem_.aligned) tensors_.require_aligned({FATTN_DOUT, FATTN_DQ, FATTN_DK, FATTN_DV});
  return backward;
}

// Where lengths are known only on the device, any extent will do: the mask depends on positions alone.
DropoutMaskParams AttentionTensors::dropout_mask_params() const {
  if (!tensors_.has(FATTN_DROPOUT_MASK)) return {};
  const auto positions = [](const char* name, const SequenceLayout& layout, bool paged) {
    return layout.starts || layout.used || paged ? Axis::any(name) : Axis{name, layout.rows};
  };
  const View<4> mask =
      tensors_.output(FATTN_DROPOUT_MASK, {sequence_axis(), Axis{"heads", params_.heads},
                                           positions("queries", params_.queries, false),
                                           positions("keys", params_.keys, problem_.paged())});
  const fattn_tensor& tensor = tensors_[FATTN_DROPOUT_MASK];
  return {.dropout = params_.dropout,
          .mask = mask,
          .heads = params_.heads,
          .queries = size_of(tensor, 2),
          .keys = size_of(tensor, 3),
          .rows = tensor.shape[0] * tensor.shape[1] * tensor.shape[2]};
}

// Where lengths are known only on the device, the matrix's extents become bounds on them.
View<4> AttentionTensors::read_score_matrix(fattn_role role) {
  if (!tensors_.has(role)) return {};
  const bool ragged_keys = params_.keys.starts || params_.keys.used || problem_.paged();
  const View<4> view = tensors_.view(
      role, {sequence_axis().or_one(), Axis{"heads", params_.heads}.or_one(),
             problem_.packed() ? Axis::any("queries") : Axis{"queries", params_.queries.rows}.or_one(),
             ragged_keys ? Axis::any("keys") : Axis{"keys", params_.keys.rows}.or_one()});
  const auto limit = [](SequenceLayout& layout, int extent) {
    if (extent != 1) layout.max_length = std::min(layout.max_length, extent);
  };
  limit(params_.queries, size_of(tensors_[role], 2));
  limit(params_.keys, size_of(tensors_[role], 3));
  return view;
}

void AttentionTensors::read_score_tensors() {
  params_.bias = read_score_matrix(FATTN_BIAS);
  params_.mask = read_score_matrix(FATTN_MASK);
  const Axis heads{"heads", params_.heads};
  params_.sinks = tensors_.view(FATTN_SINKS, {heads});
  if (tensors_.has(FATTN_ALIBI_SLOPES)) {
    const bool shared = tensors_[FATTN_ALIBI_SLOPES].rank == 1;
    params_.alibi_slopes =
        tensors_.view(FATTN_ALIBI_SLOPES, {sequence_axis().or_one().unless(shared), heads});
  }
  if (!tensors_.has(FATTN_SEGMENT_IDS_Q)) return;
  params_.query_segments = tensors_.view(FATTN_SEGMENT_IDS_Q, {sequence_axis().unless(problem_.packed()),
                                                               Axis{"queries", params_.queries.rows}});
  const bool packed = tensors_.has(FATTN_CU_SEQLENS_K),
             cached = !packed && (params_.keys.used || problem_.paged());
  params_.key_segments = tensors_.view(
      FATTN_SEGMENT_IDS_K,
      {sequence_axis().unless(packed), cached ? Axis::any("keys") : Axis{"keys", params_.keys.rows}});
  if (cached)
    params_.keys.max_length = std::min(params_.keys.max_length, size_of(tensors_[FATTN_SEGMENT_IDS_K], 1));
}

}  // namespace fattn
