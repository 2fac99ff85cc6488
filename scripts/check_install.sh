#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and from a git URL, and trains briefly.
#   scripts/check_install.sh python3.11 python3.12
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export TFDS_DATA_DIR=$scratch/data

for python in "${@:-python3}"; do
  "$python" -m venv --clear venv
  venv/bin/pip wheel -q --no-deps --wheel-dir wheel "git+file://$checkout"
  for package in wheel/*.whl "git+file://$checkout"; do
    venv/bin/pip install -q --no-compile "$package"
    venv/bin/python -m skeljax.train --config=configs/tefv.py --config.schedule.epochs=1
    venv/bin/skeljax predict --help >/dev/null
    echo "ok: $(venv/bin/python --version), $package"
    venv/bin/pip uninstall -q -y skeljax
    rm -r runs
  done
done
