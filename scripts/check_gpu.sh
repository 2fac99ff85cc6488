#!/usr/bin/env bash
# Every check that needs a GPU: parity, packing, the Fisher encoder, then the benchmark.
# It needs jax[cuda13], torch, scikit-learn, scikit-image, pytest and hypothesis, but no TensorFlow.
#   scripts/check_gpu.sh [OUTPUT_DIR [BENCHMARK_OPTION ...]]
set -euo pipefail
cd "$(dirname "$0")/.."
output=${1:-runs/gpu}
mkdir -p "$output"
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}

python -c 'import jax, sys; sys.exit(jax.default_backend() == "cpu" and "JAX sees no GPU.")'
JAX_DEFAULT_MATMUL_PRECISION=highest python -m pytest -q tests/models tests/fisher | tee "$output/tests.txt"
python scripts/benchmark.py --json="$output/benchmark.json" "${@:2}" | tee "$output/benchmark.txt"
