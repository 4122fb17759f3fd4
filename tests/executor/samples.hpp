#pragma once

#include <array>
#include <string_view>

// Small kernels that between them use most operations.
namespace kettlecorn::executor::samples {

// out[pid * 16 + i] = x[pid * 16 + i] * 2, where that index is below n.
constexpr std::string_view kDouble = R"(#loc = loc("/src/double.py":3:0)
module {
  tt.func public @double(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32} loc("x"(#loc)), %out: !tt.ptr<f32>, %n: i32) attributes {noinline = false} {
    %two = arith.constant dense<2.000000e+00> : tensor<16xf32> loc(unknown)
    %c16 = arith.constant 16 : i32
    %pid = tt.get_program_id x : i32
    %0 = arith.muli %pid, %c16 : i32
    %1 = tt.splat %0 : i32 -> tensor<16xi32>
    %2 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
    %i = arith.addi %1, %2 : tensor<16xi32>
    %3 = tt.splat %n : i32 -> tensor<16xi32>
    %mask = arith.cmpi slt, %i, %3 : tensor<16xi32>
    %4 = tt.splat %x : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
    %5 = tt.addptr %4, %i : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
    %6 = tt.load %5, %mask evictionPolicy = evict_last : tensor<16x!tt.ptr<f32>> loc(#loc3)
    %7 = arith.mulf %6, %two : tensor<16xf32>
    %8 = tt.splat %out : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
    %9 = tt.addptr %8, %i : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
    tt.store %9, %7, %mask : tensor<16x!tt.ptr<f32>> loc("/src/double.py":7:4)
    tt.return
  } loc(#loc)
}
#loc1 = loc("/site-packages/triton/language/standard.py":90:1)
#loc2 = loc("/src/double.py":5:8)
#loc3 = loc("value"(callsite(#loc1 at #loc2)))
)";

constexpr std::string_view kTiles = R"(module {
  tt.func public @tiles(%x: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
    %zero = arith.constant dense<0.000000e+00> : tensor<16x16xf32>
    %c0 = arith.constant 0 : i32
    %c4 = arith.constant 4 : i32
    %c16 = arith.constant dense<16> : tensor<16x1xi32>
    %c5 = arith.constant dense<5> : tensor<16x16xi32>
    %i = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
    %0 = tt.expand_dims %i {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
    %1 = arith.muli %0, %c16 : tensor<16x1xi32>
    %2 = tt.broadcast %1 : tensor<16x1xi32> -> tensor<16x16xi32>
    %3 = tt.expand_dims %i {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
    %4 = tt.broadcast %3 : tensor<1x16xi32> -> tensor<16x16xi32>
    %at = arith.addi %2, %4 : tensor<16x16xi32>
    %rest = arith.remsi %at, %c5 : tensor<16x16xi32>
    %mask = arith.cmpi ne, %rest, %4 : tensor<16x16xi32>
    %5 = tt.splat %x : !tt.ptr<f16> -> tensor<16x16x!tt.ptr<f16>>
    %6 = tt.addptr %5, %at : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
    %r:2 = scf.for %k = %c0 to %n step %c4 iter_args(%p = %6, %sum = %zero) -> (tensor<16x16x!tt.ptr<f16>>, tensor<16x16xf32>) : i32 {
      %a = tt.load %p, %mask : tensor<16x16x!tt.ptr<f16>>
      %b = tt.trans %a {order = array<i32: 1, 0>} : tensor<16x16xf16> -> tensor<16x16xf16>
      %d = tt.dot %a, %b, %sum, inputPrecision = tf32 : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %q = tt.addptr %p, %rest : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
      scf.yield %q, %d : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xf32>
    }
    %s = "tt.scan"(%r#1) <{axis = 0 : i32, reverse = true}> ({
    ^bb0(%u: f32, %v: f32):
      %w = arith.maximumf %u, %v : f32
      tt.scan.return %w : f32
    }) : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %g = tt.gather %s[%rest] {axis = 1 : i32} : (tensor<16x16xf32>, tensor<16x16xi32>) -> tensor<16x16xf32>
    %j = tt.join %g, %s : tensor<16x16xf32> -> tensor<16x16x2xf32>
    %left, %right = tt.split %j : tensor<16x16x2xf32> -> tensor<16x16xf32>
    %e = tt.extern_elementwise %left {libname = "", pure = true, symbol = "__nv_tanhf"} : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %c = arith.select %mask, %e, %right : tensor<16x16xi1>, tensor<16x16xf32>
    %t = "tt.reduce"(%c) <{axis = 1 : i32}> ({
    ^bb0(%u: f32, %v: f32):
      %w = arith.addf %u, %v : f32
      tt.reduce.return %w : f32
    }) : (tensor<16x16xf32>) -> tensor<16xf32>
    %h = tt.histogram %i : tensor<16xi32> -> tensor<16xi32>
    %7 = tt.splat %out : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
    %8 = tt.addptr %7, %h : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
    %9 = tt.atomic_rmw fadd, acq_rel, gpu, %8, %t : (tensor<16x!tt.ptr<f32>>, tensor<16xf32>) -> tensor<16xf32>
    tt.return
  }
}
)";

constexpr std::string_view kControl = R"(module {
  tt.func public @control(%x: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %r:2 = scf.while (%a = %c0, %b = %c1) : (i32, i32) -> (i32, i32) {
      %go = arith.cmpi slt, %a, %n : i32
      scf.condition(%go) %a, %b : i32, i32
    } do {
    ^bb0(%c: i32, %d: i32):
      %e = arith.addi %c, %d : i32
      scf.yield %e, %c : i32, i32
    }
    %old = tt.atomic_cas acq_rel, gpu, %x, %c0, %r#1 : (!tt.ptr<i32>, i32, i32) -> i32
    %i = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
    %0 = tt.splat %x : !tt.ptr<i32> -> tensor<16x!tt.ptr<i32>>
    %1 = tt.addptr %0, %i : tensor<16x!tt.ptr<i32>>, tensor<16xi32>
    %2 = tt.load %1 : tensor<16x!tt.ptr<i32>>
    %m:2 = "tt.reduce"(%2, %i) <{axis = 0 : i32}> ({
    ^bb0(%a: i32, %ai: i32, %b: i32, %bi: i32):
      %more = arith.cmpi sgt, %a, %b : i32
      %w:2 = scf.if %more -> (i32, i32) {
        scf.yield %a, %ai : i32, i32
      } else {
        %q = tt.call @"halve"(%b, %old) : (i32, i32) -> i32
        scf.yield %q, %bi : i32, i32
      }
      tt.reduce.return %w#0, %w#1 : i32, i32
    }) : (tensor<16xi32>, tensor<16xi32>) -> (i32, i32)
    %fine = arith.cmpi sge, %m#1, %c0 : i32
    tt.assert %fine, "an \22index\22" : i1
    %3 = tt.ptr_to_int %x : !tt.ptr<i32> -> i64
    %4 = tt.int_to_ptr %3 : i64 -> !tt.ptr<i8>
    %5 = arith.trunci %m#0 : i32 to i8
    tt.store %4, %5 : !tt.ptr<i8>
    tt.return
  }
  tt.func private @halve(%v: i32, %by: i32) -> i32 {
    %same = arith.cmpi eq, %v, %by : i32
    cf.cond_br %same, ^bb2(%v : i32), ^bb1
  ^bb1:  // pred: ^bb0
    %0 = arith.divsi %v, %by : i32
    cf.br ^bb2(%0 : i32)
  ^bb2(%1: i32):
    tt.return %1 : i32
  }
}
)";

constexpr std::string_view kHinted = R"(
module {
  tt.func public @hinted(%x: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32) {
    %zero = arith.constant 0 : i32
    %positive = arith.cmpi sgt, %n, %zero : i32
    llvm.intr.assume %positive : i1
    %0 = tt.make_range {end = 256 : i32, start = 0 : i32} : tensor<256xi32>
    %1 = tt.splat %zero {tt.constancy = dense<4> : tensor<1xi32>} : i32 -> tensor<256xi32>
    %2 = arith.xori %0, %1 {tt.contiguity = dense<8> : tensor<1xi32>, tt.divisibility = dense<8> : tensor<1xi32>} : tensor<256xi32>
    %3 = tt.splat %x : !tt.ptr<f16> -> tensor<256x!tt.ptr<f16>>
    %4 = tt.addptr %3, %2 : tensor<256x!tt.ptr<f16>>, tensor<256xi32>
    %5 = tt.load %4 : tensor<256x!tt.ptr<f16>>
    %6 = tt.elementwise_inline_asm "{ .reg .b16 l, h; mov.b32 {l, h}, $1; setp.lt.s16 p, l, 0x7; @p neg.s16 h, h; mov.b32 t, {l, h}; prmt.b32 t, t, $1, 0x7654; max.f16x2 $0, t, $1; }" {constraints = "=r,r", packed_element = 2 : i32, pure = true} %5 : tensor<256xf16> -> tensor<256xf16>
    gpu.barrier
    tt.store %4, %6 : tensor<256x!tt.ptr<f16>>
    tt.return
  }
}
)";

constexpr std::array kAll{kDouble, kTiles, kControl, kHinted};

}  // namespace kettlecorn::executor::samples
