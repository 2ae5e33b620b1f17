#!/usr/bin/env bash
# Sourced by the scripts that take long. They share one clock, which the first of them starts.
export E2E_STARTED=${E2E_STARTED:-$EPOCHSECONDS}

# step TEXT: say what happens next, after the minutes and seconds that have passed.
step() {
  local elapsed=$((EPOCHSECONDS - E2E_STARTED))
  printf '[%3d:%02d] %s\n' $((elapsed / 60)) $((elapsed % 60)) "$1" >&2
}
