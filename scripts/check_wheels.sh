#!/usr/bin/env bash
# Check the distributions. Takes a virtual environment that has the dependencies and uv.
set -euo pipefail
environment=$(cd "$1" && pwd)
uv=$environment/bin/uv
python=$environment/bin/python
export UV_SYSTEM_CERTS=1
cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

# uv builds the sdist, and the wheel from that, so this checks both.
"$uv" build --quiet --python "$python" --out-dir "$temp_directory"
"$uv" pip install --quiet --python "$python" --no-deps --target "$temp_directory/site" "$temp_directory"/*.whl
diff <(git ls-files hyperpersona_dgl cli migrations storage | sed 's|^hyperpersona_dgl/||' | sort) \
  <(cd "$temp_directory/site/hyperpersona_dgl" && find . -type f | sed 's|^\./||' | sort)
(cd "$temp_directory/site" && DGLBACKEND=pytorch "$python" -W error::SyntaxWarning -) <<'PYTHON'
import compileall
from pathlib import Path

import dgl
import torch

assert Path(dgl.__file__).resolve().is_relative_to(Path.cwd()), f"DGL was imported from {dgl.__file__}"
assert compileall.compile_dir("dgl", quiet=1), "DGL has a SyntaxWarning"
assert any(Path().glob("*.dist-info/licenses/build_backend/LICENSE.dgl")), "DGL's license is missing"
graph = dgl.graph(([0, 1], [2, 2]))
assert dgl.ops.copy_u_sum(graph, torch.tensor([1.0, 2.0, 0.0])).tolist() == [0.0, 0.0, 3.0]
PYTHON
echo "The wheel holds every tracked file of the package, and a DGL that runs."

# CI cannot run on these platforms, so check that the tested versions have wheels for them, and DGL's hashes.
export MACOSX_DEPLOYMENT_TARGET=14.0
for platform in aarch64-apple-darwin x86_64-pc-windows-msvc; do
  "$uv" pip compile --quiet --only-binary :all: pyproject.toml --constraints constraints.txt --extra dask \
    --python-version "$(cat .python-version)" --python-platform "$platform" >/dev/null
  "$uv" pip install --quiet --python "$python" --no-deps --require-hashes -r build_backend/dgl.txt \
    --python-version 3.11 --python-platform "$platform" --target "$temp_directory/$platform"
  echo "The wheels resolve for $platform."
done
