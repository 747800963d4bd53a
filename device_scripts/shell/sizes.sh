# Prints the size of each staged file, or -1 where there is none, and marks it as used. Arguments: paths under $home.

used=
for path in "$@"; do
    stat -c %s "$home/$path" 2>/dev/null && used="$used $home/${path%/*}" || echo -1
done
[ -z "$used" ] || touch -c $used
