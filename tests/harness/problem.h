#pragma once

#include <functional>
#include <map>
#include <vector>

#include "harness/case.h"

namespace fattn::harness {

// The first two indices of a row of a tensor with heads.
struct Place {
  int64_t batch, row;

  Index at(int64_t head, int64_t channel) const { return {batch, row, head, channel}; }
  Place operator+(int64_t rows) const { return {batch, row + rows}; }
};

// Where a sequence lies, by what the length and index tensors hold at the time.
struct Sequence {
  bool valid = false;  // as far as its lengths and its cache index go
  Place query_slot{}, key_slot{}, new_slot{};
  int query_slot_rows = 0, key_slot_rows = 0;
  int queries = 0, appended = 0;
  std::vector<Place> keys;  // the appended ones last. A page outside the pool is -1
  int rotary_base = 0;
};

// Where an element stands in its sequence.
struct Position {
  int sequence, row, head, channel;
};

// The tensors of a case, on the host. A test may change their contents: the oracle reads what they hold.
class Problem {
 public:
  explicit Problem(Case c);

  const Case& spec() const { return case_; }
  bool has(fattn_role role) const { return tensors_.contains(role); }
  Tensor& operator[](fattn_role role) { return tensors_.at(role); }
  const Tensor& operator[](fattn_role role) const { return tensors_.at(role); }
  std::map<fattn_role, Tensor>& tensors() { return tensors_; }

  int sequences() const { return static_cast<int>(case_.queries.size()); }
  float scale() const;
  Sequence sequence(int index) const;
  Desc descriptor() const;

  // Sets the rows in use of Q, K, V, K_NEW, V_NEW or DOUT.
  void fill(fattn_role role, const std::function<double(Position)>& value);
  void fill(fattn_role role, double value);
  void transform(fattn_role role, const std::function<double(Position, double)>& change);
  // Reads a tensor with heads, or the LSE. A loop over a long sequence should find it once.
  double get(fattn_role role, const Sequence& s, Position position) const;
  double get(fattn_role role, Position position) const {
    return get(role, sequence(position.sequence), position);
  }

  // The plan's bounds. They follow the case until they are changed.
  int64_t max_sequences = 0, max_query_length = 0, max_key_length = 0, max_tokens = 0;

 private:
  // The first two axes of one side's tensors.
  struct Side {
    int64_t batch, rows, longest;
    bool packed;
  };

  Tensor& add(fattn_role role, fattn_dtype dtype, const std::vector<int64_t>& shape, bool packed = false);
  void add_integers(fattn_role role, const std::vector<int>& values);
  Side add_side(std::vector<int> slots, bool packed, fattn_role starts);
  Side add_keys();
  void add_heads(const Side& queries, const Side& keys);
  void add_append();
  void add_score_terms(const Side& queries, const Side& keys);
  void add_training(const Side& queries, const Side& keys);
  void fill_heads();

  Case case_;
  std::map<fattn_role, Tensor> tensors_;
};

}  // namespace fattn::harness
