#!/usr/bin/env bash
# Runs the kernel tests on another build, in a copy of the checkout:
#   tests/other_builds.sh checked | scalar | arm | lowest [PYTEST ARGUMENTS]
# `lowest` runs every test, on the lowest version that pyproject.toml allows of each library.
set -euo pipefail
build=$1
shift
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cd "$(dirname "$0")/.."
git ls-files -z | xargs -0 cp --parents -t "$copy"
cd "$copy"
export PYTHONPATH=$copy
[ $# -gt 0 ] || [ "$build" = lowest ] || set -- tests/test_{planes,search,beams,mdr,relief,cooling,independence,quality}.py

case $build in
checked)
  PYEPI_CHECKED=1 CFLAGS="-fsanitize=address" LDFLAGS="-fsanitize=address" python setup.py -q build_ext -i
  LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 python -m pytest --capture=sys "$@"
  ;;
scalar)
  CFLAGS=-DPYEPI_ONE_LANE _PYTHON_HOST_PLATFORM=linux-generic python setup.py -q build_ext -i
  python -m pytest "$@"
  ;;
arm)
  # Needs Debian's gcc-aarch64-linux-gnu and qemu-user. Python for Arm is unpacked, not installed.
  apt=(-o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State="$copy/apt"
    -o Dir::State::status="$copy/apt/status" -o Dir::Cache="$copy/apt")
  mkdir -p apt/lists/partial apt/archives/partial root
  touch apt/status
  apt-get "${apt[@]}" -qq update
  apt-get "${apt[@]}" -qq install -y --download-only --no-install-recommends python3 libstdc++6
  for package in apt/archives/*.deb; do dpkg -x "$package" root; done
  version=$(readlink root/usr/bin/python3 | tr -dc 0-9.)
  pip install -q --target site --only-binary :all: --python-version "$version" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    chardet click hypothesis jinja2 lazy-loader matplotlib numpy pandas pytest rich scipy
  CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    _PYTHON_HOST_PLATFORM=linux-aarch64 python setup.py -q build_ext -i
  PYTHONPATH=$copy:$copy/site qemu-aarch64 -L root root/usr/bin/python3 -m pytest "$@"
  ;;
lowest)
  # Needs uv. The tools of the tests have no lower bounds, so they come after, at any version.
  uv venv -q --python "$(command -v python)" .venv
  . .venv/bin/activate
  extras=$(python -c 'import tomllib
extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]
print(*(f"--extra={name}" for name in extras if name not in ("test", "lint")))')
  uv pip install -q --resolution lowest-direct -r pyproject.toml $extras
  uv pip freeze | tee lowest.txt
  uv pip install -q --constraint lowest.txt -e ".[test]"
  python -m pytest "$@"
  ;;
*) exit 2 ;;
esac
