# shellcheck shell=bash
# The timing model against AITER's published table: every median error must be within a tenth.

if [[ -n ${FATTN_AITER_DIR:-} && -n ${FATTN_AITER_PUBLISHED_DIR:-} ]]; then
  check "timing model's calibration" build/fattn-model-aiter calibrate "$FATTN_AITER_PUBLISHED_DIR" "$FATTN_AITER_DIR"
else
  skip "timing model's calibration" \
    "FATTN_AITER_DIR and FATTN_AITER_PUBLISHED_DIR do not name checkouts of ROCm/aiter (docs/timing-model.md)"
fi
