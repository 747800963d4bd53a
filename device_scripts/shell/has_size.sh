# Prints "yes" if any staged file has exactly $1 bytes.

stat -c %s "$home"/store/*/* 2>/dev/null | grep -qx "$1" && echo yes
exit 0
