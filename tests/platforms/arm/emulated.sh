#!/usr/bin/env bash
# Runs a command for which aarch64 programs start like any other, under qemu.
# The rule for that is in a namespace of the command's own, which takes Linux 6.7. On an older kernel,
# install binfmt-support, which makes qemu-user-static's rule for the whole machine.
set -euo pipefail
rules=/proc/sys/fs/binfmt_misc
if [[ -e $rules/qemu-aarch64 ]]; then
  exec "$@"
fi
exec unshare --map-root-user --mount bash -ec "
  mount -t binfmt_misc none $rules
  cat /usr/lib/binfmt.d/qemu-aarch64.conf >$rules/register
  exec \"\$@\"" - "$@"
