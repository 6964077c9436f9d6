#pragma once

// wgmma names each accumulator register, and asm operand lists cannot be computed. These spell them for a
// `strip` of 1 to 16 tiles. The accumulators are operands 6 and up, so that the others keep their numbers.

// clang-format off
#define FATTN_TILE(t) \
  "+f"(strip[t][0]), "+f"(strip[t][1]), "+f"(strip[t][2]), "+f"(strip[t][3]), \
  "+f"(strip[t][4]), "+f"(strip[t][5]), "+f"(strip[t][6]), "+f"(strip[t][7])

#define FATTN_SUMS_1 "%6, %7, %8, %9, %10, %11, %12, %13"
#define FATTN_SUMS_2 FATTN_SUMS_1 ", %14, %15, %16, %17, %18, %19, %20, %21"
#define FATTN_SUMS_3 FATTN_SUMS_2 ", %22, %23, %24, %25, %26, %27, %28, %29"
#define FATTN_SUMS_4 FATTN_SUMS_3 ", %30, %31, %32, %33, %34, %35, %36, %37"
#define FATTN_SUMS_5 FATTN_SUMS_4 ", %38, %39, %40, %41, %42, %43, %44, %45"
#define FATTN_SUMS_6 FATTN_SUMS_5 ", %46, %47, %48, %49, %50, %51, %52, %53"
#define FATTN_SUMS_7 FATTN_SUMS_6 ", %54, %55, %56, %57, %58, %59, %60, %61"
#define FATTN_SUMS_8 FATTN_SUMS_7 ", %62, %63, %64, %65, %66, %67, %68, %69"
#define FATTN_SUMS_9 FATTN_SUMS_8 ", %70, %71, %72, %73, %74, %75, %76, %77"
#define FATTN_SUMS_10 FATTN_SUMS_9 ", %78, %79, %80, %81, %82, %83, %84, %85"
#define FATTN_SUMS_11 FATTN_SUMS_10 ", %86, %87, %88, %89, %90, %91, %92, %93"
#define FATTN_SUMS_12 FATTN_SUMS_11 ", %94, %95, %96, %97, %98, %99, %100, %101"
#define FATTN_SUMS_13 FATTN_SUMS_12 ", %102, %103, %104, %105, %106, %107, %108, %109"
#define FATTN_SUMS_14 FATTN_SUMS_13 ", %110, %111, %112, %113, %114, %115, %116, %117"
#define FATTN_SUMS_15 FATTN_SUMS_14 ", %118, %119, %120, %121, %122, %123, %124, %125"
#define FATTN_SUMS_16 FATTN_SUMS_15 ", %126, %127, %128, %129, %130, %131, %132, %133"

#define FATTN_TILES_1 FATTN_TILE(0)
#define FATTN_TILES_2 FATTN_TILES_1, FATTN_TILE(1)
#define FATTN_TILES_3 FATTN_TILES_2, FATTN_TILE(2)
#define FATTN_TILES_4 FATTN_TILES_3, FATTN_TILE(3)
#define FATTN_TILES_5 FATTN_TILES_4, FATTN_TILE(4)
#define FATTN_TILES_6 FATTN_TILES_5, FATTN_TILE(5)
#define FATTN_TILES_7 FATTN_TILES_6, FATTN_TILE(6)
#define FATTN_TILES_8 FATTN_TILES_7, FATTN_TILE(7)
#define FATTN_TILES_9 FATTN_TILES_8, FATTN_TILE(8)
#define FATTN_TILES_10 FATTN_TILES_9, FATTN_TILE(9)
#define FATTN_TILES_11 FATTN_TILES_10, FATTN_TILE(10)
#define FATTN_TILES_12 FATTN_TILES_11, FATTN_TILE(11)
#define FATTN_TILES_13 FATTN_TILES_12, FATTN_TILE(12)
#define FATTN_TILES_14 FATTN_TILES_13, FATTN_TILE(13)
#define FATTN_TILES_15 FATTN_TILES_14, FATTN_TILE(14)
#define FATTN_TILES_16 FATTN_TILES_15, FATTN_TILE(15)

// X(tiles, columns)
#define FATTN_EACH_WIDTH(X) \
  X(1, 16) X(2, 32) X(3, 48) X(4, 64) X(5, 80) X(6, 96) X(7, 112) X(8, 128) \
  X(9, 144) X(10, 160) X(11, 176) X(12, 192) X(13, 208) X(14, 224) X(15, 240) X(16, 256)
// clang-format on
