#!/usr/bin/env bash
# Run ruff, mypy and import-linter. Arguments narrow the run to some packages, e.g. flowhand.modules.hand.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
status=0

folders=()
packages=()
for package in "$@"; do
    folder=${package//.//}
    folders+=("${folder/#flowhand\/modules/modules}")
done
for package in "${@:-flowhand}"; do packages+=(-p "$package"); done
ruff check "${folders[@]:-.}" || status=1
ruff format --check "${folders[@]:-.}" || status=1

# mypy and import-linter need the package laid out as it is installed.
staged=$(mktemp -d)
trap 'rm -rf "$staged"' EXIT
cp -Rp flowhand pyproject.toml "$staged"
cp -Rp modules graphs "$staged/flowhand"
cd "$staged"
mypy --cache-dir "$root/.mypy_cache/${1:-all}" "${packages[@]}" || status=1
if [ $# -eq 0 ]; then lint-imports --no-cache || status=1; fi
exit $status
