#!/usr/bin/env bash
# Installs the committed tree from a wheel built from its sdist, and from a git URL, and translates with each
# outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# With a cache of its own that holds only t5-small, the default model is known.
export DRAGOMAN_REGISTRY=none DRAGOMAN_CACHE=$work/cache

git clone --quiet "$checkout" clone
"${PYTHON:-python3}" -m venv env
env/bin/pip install --quiet build
env/bin/python -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; }
rm -rf clone

for source in dist/*.whl "git+file://$checkout"; do
  env/bin/pip install --quiet --no-cache-dir "$source"
  env/bin/dragoman models get google-t5/t5-small
  translation=$(env/bin/dragoman translate "The house is wonderful.")
  echo "$source: $translation"
  test "$translation" = "Das Haus ist wunderbar."
  env/bin/dragoman attention "Good morning." -o page.html  # Needs the package's data files.
  env/bin/python -c "import importlib.util as u; assert not u.find_spec('torch'), 'torch was installed'"
  env/bin/pip uninstall --quiet --yes dragoman
done
