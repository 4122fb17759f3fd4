#!/bin/bash
# Fuzzes the parsers in tests/fuzz/parsers.cpp with libFuzzer, under ASan and UBSan: scripts/fuzz.sh [RUNS [NAME...]]
# Only their own files are built with Clang. The rest comes from the ordinary build, so run `make` first.
set -euo pipefail
cd "$(dirname "$0")/.."
out=build/fuzz
flags=(-std=c++20 -g1 -O0 -Isrc -Itests -D_GLIBCXX_ASSERTIONS "-fsanitize=fuzzer,address,undefined"
  -fno-sanitize-recover=all)
sources=(tests/fuzz/{fuzzer,parsers}.cpp src/eval/answers.cpp src/util/records.cpp src/llm/{template,wire}.cpp
  src/sources/{licence,list,source,spdx,version}.cpp src/spec/{reply,task_file}.cpp
  src/synth/{catalogue,code_template,placement,program,row_reader,sampler,shape,sizes,source}.cpp
  src/util/{encoding,loose_json,text}.cpp)

mkdir -p $out
objects=()
for source in "${sources[@]}"; do
  objects+=("$out/${source//\//-}.o")
  $(command -v ccache) clang++ "${flags[@]}" -c "$source" -o "${objects[-1]}"
done
clang++ "${flags[@]}" "${objects[@]}" build/libkettlecorn_{core,util}.a -larchive -lcurl -lcrypto -lsqlite3 -o $out/fuzzer

runs=${1:-100000}
shift || true
status=0
for name in ${*:-$($out/fuzzer)}; do
  $out/fuzzer "$out/$name" -runs="$runs" -timeout=60 -print_funcs=0 -artifact_prefix="$out/$name-" \
    2> "$out/$name.log" || status=1
  echo "$name: $(tail -n 1 "$out/$name.log")"
done
exit $status
