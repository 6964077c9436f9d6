#pragma once

#include <string>

#include "fattn.h"

namespace fattn::harness {

inline std::string name_of(fattn_role role) {
  switch (role) {
    case FATTN_Q: return "Q";
    case FATTN_K: return "K";
    case FATTN_V: return "V";
    case FATTN_OUT: return "OUT";
    case FATTN_LSE: return "LSE";
    case FATTN_BIAS: return "BIAS";
    case FATTN_MASK: return "MASK";
    case FATTN_K_NEW: return "K_NEW";
    case FATTN_V_NEW: return "V_NEW";
    case FATTN_DOUT: return "DOUT";
    case FATTN_DQ: return "DQ";
    case FATTN_DK: return "DK";
    case FATTN_DV: return "DV";
    case FATTN_DBIAS: return "DBIAS";
    case FATTN_DSINKS: return "DSINKS";
    case FATTN_X: return "X";
    case FATTN_OUT1: return "OUT1";
    case FATTN_RESIDUAL_OUT: return "RESIDUAL_OUT";
    case FATTN_DX: return "DX";
    case FATTN_DX1: return "DX1";
    case FATTN_DRESIDUAL: return "DRESIDUAL";
    case FATTN_DWEIGHT: return "DWEIGHT";
    case FATTN_DWEIGHT1: return "DWEIGHT1";
    case FATTN_DBIAS1: return "DBIAS1";
    default: return "role " + std::to_string(role);
  }
}

inline bool is_gradient(fattn_role role) { return role >= FATTN_DOUT && role <= FATTN_DSINKS; }

inline bool is_result(fattn_role role) {
  return role == FATTN_OUT || role == FATTN_LSE || role == FATTN_DROPOUT_MASK ||
         (is_gradient(role) && role != FATTN_DOUT && role != FATTN_DLSE);
}

}  // namespace fattn::harness
