#!/usr/bin/env bash
# Finds a real Kueue for the tests. Prints its manager binary on one line, and the config/components folder of its
# source on the next. If either is missing, prints nothing and gives the reason on standard error.
set -euo pipefail

without_kueue() {
  echo "Running without Kueue: $1" >&2
  exit 0
}

# A variable that names the wrong thing is a mistake, and no reason to run fewer tests.
refuse() {
  echo "$1 Correct it, or unset it." >&2
  exit 1
}

binary=${KUEUE_BIN:-$(command -v kueue-manager || true)}
[[ -n $binary ]] || without_kueue "KUEUE_BIN is not set, and no kueue-manager is on the PATH."
[[ -f $binary && -x $binary ]] || refuse "KUEUE_BIN is $binary, which is not an executable file."
binary=$(realpath "$binary")

components=${KUEUE_CONFIG:-}
if [[ -z $components ]]; then
  folder=$(dirname "$binary")
  for candidate in "$folder/config/components" "$folder/../config/components"; do
    if [[ -d $candidate/crd/bases ]]; then
      components=$candidate
      break
    fi
  done
fi
[[ -n $components ]] || without_kueue "$binary was found, but not the CRDs and webhooks that go with it. \
Set KUEUE_CONFIG to the config/components folder of Kueue's source, or copy that to $folder/config/components."
[[ -d $components/crd/bases ]] || refuse "KUEUE_CONFIG is $components, which has no crd/bases."

echo "$binary"
realpath "$components"
