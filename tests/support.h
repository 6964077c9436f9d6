#pragma once

#include <catch2/catch_test_macros.hpp>
#include <functional>
#include <string>
#include <vector>

#include "harness/call.h"
#include "harness/number.h"

// Joins the harness to Catch2. docs/numerics.md lists the environment variables that steer the tests.

namespace fattn::harness {

// The device that FATTN_TEST_DEVICE names; by default the first GPU, else the CPU.
fattn_device* test_device();
int setting(const char* variable, int otherwise);

// Applies FATTN_TEST_PORTABLE and FATTN_TEST_CANDIDATE. Skips the test if the case has no such candidate.
Case configured(Case c);

void report(const Verdict& verdict);

// Runs a case and holds it to the oracle. `prepare` may change its tensors first; `inspect` sees the results.
using Visit = std::function<void(Problem&)>;
void check(const Case& c, const Visit& prepare = {}, const Visit& inspect = {});
// The same for a random case: see Call::pooled_verdict.
void check_drawn(const Case& c);

// Makes the weights uniform and every channel of key j hold j, so the output is the mean visible index.
void average_key_index(Problem& problem);

// Makes the mask, else the bias, hide all but about one score in a thousand.
void show_few_keys(Problem& problem);

std::vector<uint64_t> result_bits(const Case& c, fattn_role role);
void check_repeats(const Case& c, const std::vector<fattn_role>& roles, int runs);

// For calls whose arguments a test alters.
fattn_tensor& argument(std::vector<fattn_tensor>& tensors, fattn_role role);
fattn_status execute(const Call& call, const std::vector<fattn_tensor>& tensors);

// Checks every head and channel of a sequence's first rows against one value a row.
void check_rows(const Problem& problem, fattn_role role, int sequence, const std::vector<double>& values,
                double tolerance = 0);

// Checks that a call failed with `status` and a message that holds each of `words`.
void check_refusal(fattn_status actual, fattn_status status, const std::vector<std::string>& words);

}  // namespace fattn::harness
