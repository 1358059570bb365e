#!/usr/bin/env bash
# Build the site into _docs. Quarto comes from PATH, or else from conda-forge into .quarto-env.
set -euo pipefail
if command -v quarto >/dev/null; then
  nbdev-docs
elif command -v micromamba >/dev/null; then
  [ -x .quarto-env/bin/quarto ] || micromamba create --quiet --yes --prefix ./.quarto-env -c conda-forge quarto
  micromamba run --prefix ./.quarto-env nbdev-docs
else
  echo "The site needs Quarto (https://quarto.org) or micromamba on PATH." >&2
  exit 1
fi
# Quarto links jQuery and RequireJS from the network on every page with a table or a slider,
# and neither uses them.
find _docs -name '*.html' -exec perl -pi -e \
  's,<script src="https://cdn[^>]*></script>|<script[^>]*>define\(.jquery.*?</script>,,g' {} +
echo "Open _docs/index.html"
