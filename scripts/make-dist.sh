#!/usr/bin/env bash
# Writes a source distribution of the committed tree, and a manylinux wheel built from it. Usage: PYTHON FOLDER
set -euo pipefail

python=$(realpath --no-symlinks "$1")
dist=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git clone --quiet . "$scratch/tree"
"$python" -m build --quiet --sdist --outdir "$dist" "$scratch/tree"
"$python" -m pip wheel --quiet --no-cache-dir --no-deps --wheel-dir "$scratch/wheels" "$dist"/xla_doctor-*.tar.gz
# The executable is static, so only the tag changes.
"$python" -m auditwheel repair --patcher none --wheel-dir "$dist" "$scratch"/wheels/*.whl
