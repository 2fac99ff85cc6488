#!/usr/bin/env bash
# Every check that needs a GPU, in parts that are each stopped after ten minutes.
# It needs jax[cuda13], the extra `test` and torch, but no TensorFlow.
#   [PARTS="tests job"] scripts/check_gpu.sh [OUTPUT_DIR [BENCHMARK_OPTION ...]]
#
#   tests      parity, packing and the Fisher encoder
#   job        training, resuming, prediction and export, at default precision
#   benchmark  every row of scripts/benchmark.py, as a part each. Any other word is a regular
#              expression for some of the rows. The whole NTU-60 recipe gets twenty minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
output=${1:-runs/gpu}
mkdir -p "$output"
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
failed=()

# part NAME COMMAND ...
part() {
  echo "== $1"
  local seconds=580
  [[ $1 != *NTU* ]] || seconds=1200
  timeout --kill-after=10 $seconds "${@:2}" </dev/null 2>&1 | tee "$output/$1.txt" || failed+=("$1")
}

python -c 'import jax, sys; sys.exit(jax.default_backend() == "cpu" and "JAX sees no GPU.")'
read -ra parts <<<"${PARTS:-tests job benchmark}"
for name in "${parts[@]}"; do
  case $name in
    tests) part tests env JAX_DEFAULT_MATMUL_PRECISION=highest python -m pytest -q tests/models tests/fisher ;;
    job) part job python scripts/check_job.py ;;
    *)
      rows=$(python scripts/benchmark.py --list --only="${name#benchmark}" "${@:2}")
      [ -n "$rows" ] || { echo "There is no part or row $name." >&2; exit 2; }
      while read -r row; do
        file=benchmark-$(tr -cs 'A-Za-z0-9_\n' - <<<"$row")
        part "$file" python scripts/benchmark.py "${@:2}" --only="^$row\$" --json="$output/$file.json"
      done <<<"$rows"
      ;;
  esac
done
if [ ${#failed[@]} -gt 0 ]; then
  echo "Failed or out of time: ${failed[*]}" >&2
  exit 1
fi
