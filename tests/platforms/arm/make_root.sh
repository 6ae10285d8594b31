#!/usr/bin/env bash
# make_root.sh FOLDER PACKAGE...
# Unpacks Debian's arm64 packages, and all that they need, into FOLDER. apt keeps its lists there too,
# so the machine's own packages stay as they are.
set -euo pipefail
root=$1
shift
mkdir -p "$root"/apt/{lists,archives}/partial
touch "$root/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
  -o APT::Sandbox::User="$(id -un)" -o Dir::State="$root/apt" -o Dir::Cache="$root/apt"
  -o Dir::State::status="$root/apt/status")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends "$@" >/dev/null
for package in "$root"/apt/archives/*.deb; do
  dpkg --extract "$package" "$root"
done
rm -r "$root/apt"
