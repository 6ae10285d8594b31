#!/bin/sh
# Usage: link_to_old_runtime.sh TOOL_PREFIX OLD_LIBRARIES FOLDER
#
# Fills FOLDER so that a new g++ with `-L FOLDER` makes files that need only the old libstdc++.so.6
# and libgcc_s.so.1. Functions that those lack, such as std::filesystem's, are linked statically.
# Exceptions, locales, streams and error categories stay in the shared library, so a process has one
# of each, whichever compiler built its other parts.
set -eu
tools=$1 old=$2 folder=$3
mkdir -p "$folder"
cd "$folder"

# What the shared library has is taken from there, even if its neighbour in the archive is needed.
"${tools}nm" --dynamic --defined-only --without-symbol-versions "$old/libstdc++.so.6" |
  awk '$2 ~ /[TDBR]/ { print $3 }' >shared-symbols
"${tools}objcopy" --localize-symbols=shared-symbols \
  "$("${tools}g++" -print-file-name=libstdc++.a)" libstdc++_newer.a

# No member with variables may be copied. Those of these two only remember what the system can do.
"${tools}size" -A libstdc++_newer.a |
  awk '/\(ex / { member = $1 } /^\.t?(bss|data)/ && !/rel\.ro|DW\.ref/ && $2 > 0 { print member }' |
  sort -u | grep -vx -e futex.o -e floating_from_chars.o | xargs "${tools}ar" ds libstdc++_newer.a

echo "INPUT(\"$old/libstdc++.so.6\" -lstdc++_newer)" >libstdc++.so
echo "GROUP(\"$old/libgcc_s.so.1\" -lgcc)" >libgcc_s.so
